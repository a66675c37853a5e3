"""Waiting for nodes to connect, in view of the log and the live page."""

import logging
import time
from collections.abc import Callable

from fedphm_server.run_state import RunState, Wait

log = logging.getLogger(__name__)

STRAGGLER_WAIT = 30  # seconds that a run with a quorum waits for a node that was here before
_REMINDER = 60  # seconds between lines that say who is awaited
# A pause between counts is a small share of the time waited so far.
_SHORTEST_PAUSE, _LONGEST_PAUSE, _PAUSE_SHARE = 0.005, 0.25, 0.02


def wait_for(
    state: RunState, count: Callable[[], int], wanted: int, fewest: int, seconds: float
) -> int:
    """Until `count` reaches `wanted`, or time is up. Returns the last count."""
    stage, until = state.stage, time.time() + seconds
    start = reminded = time.monotonic()
    while (present := count()) < wanted and (now := time.monotonic()) - start < seconds:
        state.stage, state.waiting = "waiting", Wait(present, wanted, fewest, until)
        if now - reminded > _REMINDER:
            reminded = now
            log.info("still waiting; online: %s", ", ".join(state.online) or "none")
        time.sleep(min(_LONGEST_PAUSE, _SHORTEST_PAUSE + _PAUSE_SHARE * (now - start)))
    state.stage, state.waiting = stage, None
    state.waited += time.monotonic() - start
    return present
