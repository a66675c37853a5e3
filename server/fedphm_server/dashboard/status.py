"""What the run's state means to an operator: how far the run is, and how each node is doing."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from statistics import fmean

from fedphm.views.text import natural_key
from fedphm_server.run_state import NodeRound, RoundRecord, RunState

Roster = Callable[[], Mapping[str, str]]
"""Each member's state at this moment: invited, expired, enrolled, online or revoked."""

_PACE_ROUNDS = 10  # the latest rounds, from which the time left is estimated
_WELL = ("online", "took part")
_UNSEEN = {
    "invited": "invited, but has not enrolled yet",
    "expired": "its invitation has expired",
    "enrolled": "enrolled, but not connected",
}


@dataclass(frozen=True)
class NodeStatus:
    name: str
    state: str
    online: bool
    note: str
    rounds: int
    missed: int
    latest: NodeRound | None
    """Its part in the latest round, if it had one that the server could see."""

    @property
    def well(self) -> bool:
        return self.state in _WELL


@dataclass(frozen=True)
class _Gap:
    """The latest rounds in a row that a node missed, and why it missed the last of them."""

    first: int
    last: int
    reason: str

    def __str__(self) -> str:
        rounds = f"rounds {self.first}–" if self.first < self.last else "round "
        return f"missed {rounds}{self.last}: {self.reason}"


class Status:
    """The run as of the last `refresh`, so that no view mixes two rounds."""

    def __init__(self, state: RunState, roster: Roster = dict) -> None:
        self._live, self._roster = state, roster
        self._counted, self.seconds = 0, 0.0
        self._rounds, self._missed = Counter[str](), Counter[str]()
        self._gaps: dict[str, _Gap] = {}
        self.refresh()

    def refresh(self) -> None:
        """Reads each record once, however long the run and however often this is called."""
        self.state = copy(self._live)
        for record in self.state.records[self._counted :]:
            self._counted += 1
            self.seconds += record.seconds
            self._rounds.update(record.participants)
            for name, reason in record.left_out.items():
                self._missed[name] += 1
                gap = self._gaps.get(name)
                first = gap.first if gap and gap.last == record.round - 1 else record.round
                self._gaps[name] = _Gap(first, record.round, reason)

    @property
    def latest(self) -> RoundRecord | None:
        return records[-1] if (records := self.state.records) else None

    @property
    def round(self) -> int:
        return latest.round if (latest := self.latest) else 0

    @property
    def simulated(self) -> bool:
        return self.state.simulated or bool(self.latest and self.latest.simulated)

    @property
    def settled(self) -> bool:
        """Nodes leave when a run ends, so from then on the records tell how each did."""
        return self.state.ended and bool(self.state.records)

    @property
    def seconds_left(self) -> int | None:
        state = self.state
        if state.stage != "training" or state.posted is None:
            return None
        pace = fmean(record.seconds for record in state.records[-_PACE_ROUNDS:])
        # A round's record is posted as the next round ends, so that one is done too.
        to_come = state.task.config.rounds - self.round - 1
        return max(1, round(to_come * pace - min(pace, time.time() - state.posted)))

    def nodes(self) -> list[NodeStatus]:
        """Those that need attention come first."""
        roster = self._roster()
        names = {name for name, state in roster.items() if state != "revoked"}
        if self.settled:
            names.clear()
        names |= {*self._rounds, *self._missed, *self.state.left_out}
        nodes = [self._node(name, roster.get(name)) for name in names]
        return sorted(nodes, key=lambda node: (node.well, natural_key(node.name)))

    def _node(self, name: str, membership: str | None) -> NodeStatus:
        rounds, latest, reason = self._rounds[name], self.latest, self.state.left_out.get(name)
        left_out = bool(reason or (latest and name in latest.left_out))
        note = str(gap) if (gap := self._gaps.get(name)) else ""
        if reason and not (gap and (gap.last, gap.reason) == (self.round, reason)):
            note = reason  # newer than any record
        if self.settled:
            state = "left out" if left_out or not rounds else "took part"
        elif membership == "online":
            state = "left out" if left_out else "online"
        elif membership == "revoked":
            state = "revoked"
        elif rounds or left_out:
            state = "offline"
        else:
            state, note = "awaited", _UNSEEN.get(membership or "", "")
        part = latest.nodes.get(name) if latest else None
        online = membership == "online"
        return NodeStatus(name, state, online, note, rounds, self._missed[name], part)
