"""Adding up replies under Flower's SecAgg+, so that the server sees only their total.

The protocol has four stages: set up keys, share them, collect masked sums, and unmask their total.
The first two do not depend on the request, so they ride along with the last two of the sum before.
A sum then costs two round trips, and still has keys of its own.
"""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import cast

import numpy as np
from flwr.app import Message, MessageType, RecordDict
from flwr.common import bytes_to_ndarray
from flwr.serverapp import Grid

from fedphm.errors import FederationError
from fedphm.protocol import fixed_point
from fedphm.protocol.messages import NEXT_KEYS, Request
from fedphm.protocol.sums import find_fault, schema_of_total
from fedphm.types import Array, Arrays
from fedphm_server.federation.attendance import Session, sessions
from fedphm_server.federation.exchange import Absence, Check, Collected, send
from fedphm_server.federation.secagg_stages import Aggregation
from fedphm_server.hosting.flower import MASKED_VECTORS, SECAGG_RECORD

_MALFORMED = Absence("its reply is malformed")


class SecureExchange:
    def __init__(self, grid: Grid, timeout: float) -> None:
        self._grid, self._timeout = grid, timeout
        self._keyed: tuple[set[Session], Aggregation] | None = None
        """The next sum's aggregation, and the connections that hold its keys."""
        self._dropped: dict[int, Absence] = {}

    def exchange(
        self, nodes: Mapping[int, str], needed: int, request: Request, check: Check | None
    ) -> Collected:
        """No total over fewer than `needed` nodes is unmasked."""
        remaining, left_out = dict(nodes), dict[str, Absence]()
        while len(remaining) >= needed:
            self._dropped = {}
            result = self._add_up(list(remaining), needed, request)
            left_out |= {remaining.pop(node): why for node, why in self._dropped.items()}
            if result:
                names = sorted(nodes[node] for node in result[0])
                totals = fixed_point.decode(result[1], request.expects)
                _check_total(totals, names, request, check)
                return Collected(names, totals, {n: left_out[n] for n in left_out.keys() - names})
            if not self._dropped:
                left_out |= dict.fromkeys(remaining.values(), Absence("the masks did not cancel"))
                return Collected([], {}, left_out)
        return Collected(sorted(remaining.values()), {}, left_out)

    def _add_up(
        self, nodes: list[int], needed: int, request: Request
    ) -> tuple[list[int], Array] | None:
        """Who contributed, and the total of their digits.

        SecAgg+ survives a node that drops out after sharing its keys. Before that, nothing has
        been masked or revealed, and the caller starts again without it.
        """
        connections = {session for session in sessions(self._grid) if session.node in nodes}
        keyed, self._keyed = self._keyed, None
        if keyed and keyed[0] == connections and set(keyed[1].nodes) == set(nodes):
            current = keyed[1]
        else:
            current = Aggregation(nodes)
            for _ in ("set up", "share"):
                if not _advance_keys(current, self._send(request, keys=current)):
                    return None

        following = Aggregation(nodes)
        masked = self._send(request, sums=current, keys=following, asking=True)
        for node in [node for node in masked if not _well_masked(masked[node], request)]:
            self._dropped[node] = _MALFORMED
            del masked[node]
        if len(masked) < needed or not current.advance(masked.values()):
            return None
        ahead = following if _advance_keys(following, masked) else None
        shares = self._send(request, sums=current, keys=ahead)
        if ahead and _advance_keys(ahead, shares):
            self._keyed = connections, ahead
        current.advance(shares.values())
        return None if current.total is None else (list(masked), current.total)

    def _send(
        self,
        request: Request,
        *,
        sums: Aggregation | None = None,
        keys: Aggregation | None = None,
        asking: bool = False,
    ) -> dict[int, Message]:
        """One round trip, for the next stage of `sums`, of `keys`, or of both."""
        parts = {SECAGG_RECORD: sums, NEXT_KEYS: keys}
        stages = {name: part.instructions() for name, part in parts.items() if part}
        main, question = next(iter(stages)), dict(request.to_content()) if asking else {}
        messages = [
            Message(
                RecordDict(question | {name: stages[name][node] for name in stages}),
                node,
                MessageType.TRAIN,
                group_id=str(request.round),
            )
            for node in stages[main]
        ]
        replies = {}
        for node, answer in send(self._grid, messages, self._timeout).items():
            if isinstance(answer, Absence):
                self._dropped[node] = answer
            elif main not in answer.content.config_records:
                self._dropped[node] = _MALFORMED
            else:
                replies[node] = answer
        return replies


def _advance_keys(aggregation: Aggregation, replies: Mapping[int, Message]) -> bool:
    """False unless every node has done its part."""
    parts = [copy(reply) for reply in replies.values() if NEXT_KEYS in reply.content.config_records]
    for part in parts:
        part.content = RecordDict({SECAGG_RECORD: part.content[NEXT_KEYS]})
    return len(parts) == len(aggregation.nodes) and aggregation.advance(parts)


def _well_masked(reply: Message, request: Request) -> bool:
    try:
        masked = cast(Iterable[bytes], reply.content.config_records[SECAGG_RECORD][MASKED_VECTORS])
        vectors = [bytes_to_ndarray(vector) for vector in masked]
    except KeyError, ValueError, TypeError, EOFError:
        return False
    expected = [(1,), (fixed_point.length(request.expects),)]
    return [v.shape for v in vectors] == expected and all(v.dtype == np.int64 for v in vectors)


def _check_total(totals: Arrays, names: list[str], request: Request, check: Check | None) -> None:
    """Asking again without each node in turn would find the culprit, and give away all the rest."""
    fault = find_fault(totals, schema_of_total(request.expects, len(names)))
    if fault := fault or (check and check(totals)):
        raise FederationError(
            f"the nodes' total is absurd, and is refused: {fault}. Masks hide which of "
            f"{', '.join(names)} is at fault; a new run with --no-secure-aggregation would name it"
        )
