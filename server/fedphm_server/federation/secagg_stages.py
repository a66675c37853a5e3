"""One run of Flower's SecAgg+ workflow, taken a stage at a time.

Each stage of the workflow sends its messages through a grid and waits. Here it is called twice:
once to learn what it would send, and once with the replies.
"""

from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
from flwr.app import ConfigRecord, Context, Message
from flwr.common import FitIns, FitRes, Parameters, parameters_to_ndarrays
from flwr.server import LegacyContext
from flwr.server.strategy import FedAvg
from flwr.server.workflow import SecAggPlusWorkflow
from flwr.serverapp import Grid

from fedphm.config import FEWEST_SECURE_NODES
from fedphm.protocol import fixed_point
from fedphm.types import Array
from fedphm_server.hosting.flower import SECAGG_RECORD, SecAggState, legacy_state

# A node shares its secrets with this many neighbours, itself included. Flower's secret sharing
# costs the square of it.
_MOST_SHARES = 9
_ROUNDING = 1e-3  # how far from a whole number the workflow's arithmetic may leave a total


class _SendingError(Exception):
    """Stops a stage at the point where it would send its messages."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self.messages = messages


class Aggregation(FedAvg):
    """It is also the legacy strategy, which the workflow asks for its nodes and gives the total."""

    def __init__(self, nodes: Iterable[int]) -> None:
        super().__init__()
        self.nodes = list(nodes)
        shares = min(len(self.nodes), _MOST_SHARES)
        workflow = SecAggPlusWorkflow(
            num_shares=shares if len(self.nodes) > shares else 1.0,
            reconstruction_threshold=max(FEWEST_SECURE_NODES, shares // 2 + 1),
            max_weight=1.0,
            clipping_range=float(fixed_point.CLIPPING_RANGE),
            quantization_range=fixed_point.QUANTIZATION_RANGE,
            modulus_range=fixed_point.MODULUS,
        )
        self._stages = [
            workflow.setup_stage,
            workflow.share_keys_stage,
            workflow.collect_masked_vectors_stage,
            workflow.unmask_stage,
        ]
        self._context = LegacyContext(Context(0, 0, {}, legacy_state(), {}), strategy=self)
        self._state = SecAggState()
        self.total: Array | None = None
        """Of the nodes' digits, after the last stage, if the masks cancelled."""

    def instructions(self) -> dict[int, ConfigRecord]:
        """What the next stage asks of each node."""

        def stop(messages: Iterable[Message], timeout: None) -> None:
            raise _SendingError(messages)

        try:
            self._call(stop)
        except _SendingError as sending:
            return {
                message.metadata.dst_node_id: message.content.config_records[SECAGG_RECORD]
                for message in sending.messages
            }
        return {}

    def advance(self, replies: Iterable[Message]) -> bool:
        """Complete the next stage. False if the protocol cannot go on."""
        try:
            return self._call(lambda messages, timeout: list(replies))
        except KeyError, ValueError, TypeError, IndexError:  # a node's malformed keys or shares
            return False
        finally:
            del self._stages[0]

    def _call(self, send_and_receive: Callable[..., object]) -> bool:
        grid = cast(Grid, SimpleNamespace(send_and_receive=send_and_receive))
        return self._stages[0](grid, self._context, self._state)

    def configure_fit(self, server_round: int, parameters: Parameters, client_manager: Any) -> Any:
        return [(SimpleNamespace(node_id=node), FitIns(parameters, {})) for node in self.nodes]

    def aggregate_fit(
        self, server_round: int, results: list[tuple[Any, FitRes]], failures: Any
    ) -> tuple[None, dict[str, Any]]:
        (mean,) = parameters_to_ndarrays(results[0][1].parameters)
        total = mean * len(results)
        # Honest digits add up to whole numbers in range. Anything else is a mask left on.
        in_range = np.abs(total).max() <= fixed_point.CLIPPING_RANGE * len(results)
        if in_range and np.abs(total - np.rint(total)).max() < _ROUNDING:
            self.total = np.rint(total)
        return None, {}
