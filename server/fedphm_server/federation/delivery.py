"""Handing a finished run's model to the nodes. It needs no quorum, no masks and no data."""

import logging
import time
from collections.abc import Callable

import numpy as np
from flwr.serverapp import Grid

from fedphm.errors import FederationError
from fedphm.io.model_file import MODEL_FILE
from fedphm.views.text import duration_text
from fedphm_server.checkpoint import Checkpoint
from fedphm_server.federation.attendance import Session, sessions
from fedphm_server.federation.exchange import Absence, ask
from fedphm_server.federation.waiting import STRAGGLER_WAIT
from fedphm_server.run_folder import RunFolder

log = logging.getLogger(__name__)

_PAUSE = 0.1  # seconds between looks for a node that has connected


class Delivery:
    def __init__(self, grid: Grid, checkpoint: Checkpoint, folder: RunFolder) -> None:
        self._grid, self._checkpoint = grid, checkpoint
        model = np.frombuffer((folder.path / MODEL_FILE).read_bytes(), np.uint8)
        self._request = checkpoint.request("deliver", {"model": model})
        self._tried: set[Session] = set()
        missed = checkpoint.missed
        self.owed = set(checkpoint.fingerprints if missed is None else missed)

    def offer(self, *, only_owed: bool = False) -> set[str]:
        """Send the model once to each connection. Returns the nodes that took it."""
        online, refused = sessions(self._grid), self._checkpoint.refused
        new = {
            session: name
            for session, name in online.items()
            if session not in self._tried
            and (name in self.owed if only_owed else name not in refused)
        }
        self._tried = (self._tried | new.keys()) & online.keys()
        requests = {session.node: self._request for session in new}
        outcomes = ask(self._grid, requests, self._checkpoint.config.round_timeout) if new else {}
        reached = set()
        for session, name in new.items():
            if isinstance(outcome := outcomes[session.node], Absence):
                log.warning("%s did not take the model: %s", name or "a node", outcome.reason)
            else:
                reached.add(name or outcome.name)
        self.owed -= reached
        return reached

    def repeat(self, revoked: Callable[[], set[str]]) -> None:
        """For a finished run that is resumed: wait for those that missed it, and serve anyone."""
        wait, missed = self._checkpoint.config.wait, self.owed - revoked()
        awaited, patience = set(missed or self._checkpoint.fingerprints), min(wait, STRAGGLER_WAIT)
        seconds = wait if missed else patience
        words = duration_text(seconds), ", ".join(sorted(awaited))
        log.info("the run is finished; waiting up to %s to send its model to %s", *words)
        deadline = time.monotonic() + seconds
        while (awaited := awaited - revoked()) and time.monotonic() < deadline:
            if reached := self.offer():
                log.info("sent the model to %s", ", ".join(sorted(reached)))
            if reached & awaited:
                awaited, deadline = awaited - reached, time.monotonic() + patience
            time.sleep(_PAUSE)
        if awaited and awaited == missed:
            raise FederationError(f"the model did not reach {', '.join(sorted(awaited))}")
        self.report_missed(revoked())

    def report_missed(self, revoked: set[str]) -> None:
        if missed := sorted(self.owed - revoked):
            log.warning("the model did not reach %s; --resume sends it again", ", ".join(missed))


def abandon(grid: Grid, checkpoint: Checkpoint) -> None:
    """Tell whoever is there that no model will come, so that they remove their snapshots."""
    requests = dict.fromkeys((each.node for each in sessions(grid)), checkpoint.request("abandon"))
    ask(grid, requests, min(checkpoint.config.round_timeout, STRAGGLER_WAIT))
