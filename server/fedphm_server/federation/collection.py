"""`collect`, through which every sum passes, and pooling that rests on one set of nodes."""

import logging
from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from flwr.serverapp import Grid

from fedphm.protocol.messages import Kind, Request
from fedphm.protocol.queries import Pool, Query, Vet
from fedphm.types import Arrays, nest
from fedphm_server.checkpoint import Checkpoint
from fedphm_server.federation.attendance import Attendance
from fedphm_server.federation.exchange import Absence, Check, Collected, plain_exchange
lazy from fedphm_server.federation.secagg import SecureExchange

log = logging.getLogger(__name__)


_ATTEMPTS = 3  # at one exchange, before the run gives it up
_CHANCES = 2  # how often one node may make the others pool again


class _LostError(Exception):
    """Nodes on which earlier answers rest have not answered this query."""

    def __init__(self, absences: dict[str, Absence]) -> None:
        self.absences = absences


class Federation:
    def __init__(self, grid: Grid, checkpoint: Checkpoint, attendance: Attendance) -> None:
        self._grid, self._checkpoint, self._attendance = grid, checkpoint, attendance
        self._config = checkpoint.config

    def collect(self, request: Request, check: Check | None = None) -> Collected:
        """Checked replies from a quorum of nodes."""
        needed = self._config.replies_needed
        for _ in range(_ATTEMPTS):
            collected = self._exchange(self._attendance.quorum(), needed, request, check=check)
            if len(collected.names) >= needed:
                return collected
        raise self._attendance.no_quorum(len(collected.names), collected.left_out)

    def pooling[T](self, kind: Kind, work: Callable[[Pool], T]) -> tuple[T, list[str]]:
        """What `work` makes of its queries, and the nodes that answered every one of them.

        A later query builds on earlier totals, so if a node is lost the work starts again.
        """
        attendance, losses, reasons = self._attendance, Counter[str](), dict[str, Absence]()
        while True:
            present = set(attendance.quorum().values())
            # Before training, one that has just dropped out may hold regimes that no other has.
            names = attendance.members if kind == "prepare" and not losses else present
            barred = {name: reasons[name] for name in losses if losses[name] >= _CHANCES}
            names = names - barred.keys()
            if len(names) < self._config.replies_needed:
                raise attendance.no_quorum(len(names), attendance.refusals | barred)
            try:
                return work(partial(self._pool, kind, names, barred)), sorted(names)
            except _LostError as lost:
                losses.update(lost.absences.keys())
                reasons |= lost.absences
                log.warning(
                    "pooling again, since the sums of %s are missing",
                    ", ".join(sorted(lost.absences)),
                )

    def _pool(
        self,
        kind: Kind,
        names: set[str],
        barred: dict[str, Absence],
        query: Query[Any],
        vet: Vet | None = None,
    ) -> Arrays:
        arguments, name = nest("arguments", query.arguments()), type(query).__name__
        request = self._checkpoint.request(kind, arguments, query=name, expects=query.schema())
        for _ in range(_ATTEMPTS):
            nodes = self._attendance.await_return(names)
            if lost := {n: why for n, why in self._attendance.absent(nodes).items() if n in names}:
                break
            # All or none: a total that lacked one node would give its sums away by difference.
            collected = self._exchange(nodes, len(names), request, vet=vet, barred=barred)
            if not (lost := {n: why for n, why in collected.left_out.items() if n in names}):
                return collected.totals
            if not all(absence.disconnected for absence in lost.values()):
                break
        raise _LostError(lost)

    def _exchange(
        self,
        nodes: dict[int, str],
        needed: int,
        request: Request,
        *,
        vet: Vet | None = None,
        check: Check | None = None,
        barred: dict[str, Absence] | None = None,
    ) -> Collected:
        if self._config.secure_aggregation:
            collected = self._secure.exchange(nodes, needed, request, check)
        else:
            timeout = self._config.round_timeout
            collected = plain_exchange(self._grid, nodes, request, timeout, vet, check)
        collected.left_out.update(self._attendance.absent(nodes) | (barred or {}))
        self._attendance.account_for(collected.left_out)
        return collected

    @cached_property
    def _secure(self) -> SecureExchange:
        return SecureExchange(self._grid, self._config.round_timeout)
