"""Adding up replies under Flower's SecAgg+, so that the server sees only their total.

Flower drives the protocol through its legacy strategy interface, which this module adapts to.
"""

from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
from flwr.app import Context, Message, RecordDict
from flwr.common import FitIns, FitRes, Parameters, bytes_to_ndarray, parameters_to_ndarrays
from flwr.server import LegacyContext
from flwr.server.strategy import FedAvg
from flwr.server.workflow import SecAggPlusWorkflow
from flwr.serverapp import Grid

from fedphm.config import FEWEST_SECURE_NODES
from fedphm.errors import FederationError
from fedphm.protocol import fixed_point
from fedphm.protocol.messages import RECORD, Request
from fedphm.protocol.sums import find_fault, schema_of_total
from fedphm.types import Array, Arrays
from fedphm_server.federation.exchange import Absence, Check, Collected, send
from fedphm_server.hosting.flower import MASKED_VECTORS, SECAGG_RECORD, legacy_state

# A node shares its secrets with this many neighbours, itself included. Flower's secret sharing
# costs the square of it.
_MOST_SHARES = 9


class SecureExchange:
    def __init__(self, grid: Grid, timeout: float) -> None:
        self._grid, self._timeout = grid, timeout

    def exchange(
        self, nodes: Mapping[int, str], needed: int, request: Request, check: Check | None
    ) -> Collected:
        """No total over fewer than `needed` nodes is unmasked."""
        remaining, left_out = dict(nodes), dict[str, Absence]()
        # SecAgg+ survives a node that drops out after sharing its keys. Before that, nothing has
        # been masked or revealed, and the protocol starts again without it.
        while len(remaining) >= needed:
            attempt = _Attempt(self._grid, list(remaining), request, needed, self._timeout)
            total = attempt.run()
            left_out |= {remaining.pop(node): why for node, why in attempt.dropped.items()}
            if total is not None:
                names = sorted(nodes[node] for node in attempt.contributors)
                totals = _checked(fixed_point.decode(total, request.expects), names, request, check)
                return Collected(names, totals, {n: left_out[n] for n in left_out.keys() - names})
            if not attempt.dropped:
                left_out |= dict.fromkeys(remaining.values(), Absence("the masks did not cancel"))
                return Collected([], {}, left_out)
        return Collected(sorted(remaining.values()), {}, left_out)


def _checked(totals: Arrays, names: list[str], request: Request, check: Check | None) -> Arrays:
    """Asking again without each node in turn would find the culprit, and give away all the rest."""
    fault = find_fault(totals, schema_of_total(request.expects, len(names)))
    if fault := fault or (check and check(totals)):
        raise FederationError(
            f"the nodes' total is absurd, and is refused: {fault}. Masks hide which of "
            f"{', '.join(names)} is at fault; a new run with --no-secure-aggregation would name it"
        )
    return totals


class _StartAgainError(Exception):
    pass


class _Attempt(FedAvg):
    """One run of the workflow. It stands in for both the strategy and the grid that Flower uses."""

    def __init__(
        self, grid: Grid, nodes: list[int], request: Request, needed: int, timeout: float
    ) -> None:
        super().__init__()
        self._grid, self._nodes, self._request = grid, nodes, request
        self._needed, self._timeout = needed, timeout
        self._exchanges = 0
        self._total: Array | None = None
        self.contributors: list[int] = []
        self.dropped: dict[int, Absence] = {}

    def run(self) -> Array | None:
        shares = min(len(self._nodes), _MOST_SHARES)
        workflow = SecAggPlusWorkflow(
            num_shares=shares if len(self._nodes) > shares else 1.0,
            reconstruction_threshold=max(FEWEST_SECURE_NODES, shares // 2 + 1),
            max_weight=1.0,
            clipping_range=float(fixed_point.CLIPPING_RANGE),
            quantization_range=fixed_point.QUANTIZATION_RANGE,
            modulus_range=fixed_point.MODULUS,
        )
        state = legacy_state(self._request.round)
        context = LegacyContext(Context(0, 0, {}, state, {}), strategy=self)
        try:
            workflow(cast(Grid, self), context)
        except (_StartAgainError, KeyError, ValueError, TypeError, IndexError):
            return None  # all but the first come of a node's malformed keys or shares
        return self._total

    def send_and_receive(self, messages: Iterable[Message], timeout: None) -> list[Message]:
        self._exchanges += 1
        masking = self._exchanges == 3
        answers = []
        for node, answer in send(self._grid, messages, self._timeout).items():
            if isinstance(answer, Absence):
                self.dropped[node] = answer
            elif not self._well_formed(answer.content, masking):
                self.dropped[node] = Absence("its reply is malformed")
            else:
                answers.append(answer)
        if self.dropped and self._exchanges < 3:
            raise _StartAgainError
        if masking and len(answers) < self._needed:
            raise _StartAgainError  # never unmask a total that will not be used
        return answers

    def _well_formed(self, content: RecordDict, masking: bool) -> bool:
        try:
            record = content.config_records[SECAGG_RECORD]
            if not masking:
                return True
            vectors = [bytes_to_ndarray(v) for v in cast(list[bytes], record[MASKED_VECTORS])]
        except (KeyError, ValueError, TypeError, EOFError):
            return False
        expected = [(1,), (fixed_point.length(self._request.expects),)]
        return [v.shape for v in vectors] == expected and all(v.dtype == np.int64 for v in vectors)

    def configure_fit(self, server_round: int, parameters: Parameters, client_manager: Any) -> Any:
        instruction = FitIns(parameters, {RECORD: self._request.to_bytes()})
        return [(SimpleNamespace(node_id=node), instruction) for node in self._nodes]

    def aggregate_fit(
        self, server_round: int, results: list[tuple[Any, FitRes]], failures: Any
    ) -> tuple[None, dict[str, Any]]:
        self.contributors = [proxy.node_id for proxy, _ in results]
        (mean,) = parameters_to_ndarrays(results[0][1].parameters)
        total = mean * len(results)
        # Honest digits add up to whole numbers in range. Anything else is a mask left on.
        in_range = np.abs(total).max() <= fixed_point.CLIPPING_RANGE * len(results)
        if in_range and np.abs(total - np.rint(total)).max() < 1e-3:
            self._total = np.rint(total)
        return None, {}
