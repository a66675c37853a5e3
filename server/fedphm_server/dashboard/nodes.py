"""How each node is doing, from the round records and the roster."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from fedphm.views.text import natural_key
from fedphm_server.run_state import REVOKED, NodeRound, RoundRecord, RunState

Roster = Callable[[], Mapping[str, str]]
"""Each member's state at this moment: invited, expired, enrolled, online or revoked."""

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


class NodeHistory:
    """The rounds that each node took part in, and those that it missed."""

    def __init__(self) -> None:
        self._rounds, self._missed = Counter[str](), Counter[str]()
        self._gaps: dict[str, _Gap] = {}
        self._latest: RoundRecord | None = None

    def count(self, record: RoundRecord) -> None:
        self._latest = record
        self._rounds.update(record.participants)
        for name, reason in record.left_out.items():
            self._missed[name] += 1
            gap = self._gaps.get(name)
            first = gap.first if gap and gap.last == record.round - 1 else record.round
            self._gaps[name] = _Gap(first, record.round, reason)

    def nodes(self, state: RunState, roster: Mapping[str, str]) -> list[NodeStatus]:
        """Those that need attention come first."""
        names = {*self._rounds, *self._missed, *state.left_out}
        if not state.ended or not self._latest:
            names |= {name for name, membership in roster.items() if membership != "revoked"}
        nodes = [self._node(name, state, roster.get(name)) for name in names]
        return sorted(nodes, key=lambda node: (node.well, natural_key(node.name)))

    def _node(self, name: str, run: RunState, membership: str | None) -> NodeStatus:
        rounds, latest = self._rounds[name], self._latest
        recorded = latest.left_out.get(name) if latest else None
        reason = run.left_out.get(name) or recorded
        note = str(gap) if (gap := self._gaps.get(name)) else ""
        if reason and reason != recorded:
            note = reason  # newer than any record
        if membership == "revoked" or (reason == REVOKED and not membership):
            state = "revoked"
        elif run.ended and latest:  # nodes leave when a run ends, so only the records can tell
            state = "left out" if reason or not rounds else "took part"
        elif membership == "online":
            state = "left out" if reason else "online"
        elif rounds or reason:
            state = "offline"
        else:
            state, note = "awaited", _UNSEEN.get(membership or "", "")
        part = latest.nodes.get(name) if latest else None
        online = membership == "online"
        return NodeStatus(name, state, online, note, rounds, self._missed[name], part)
