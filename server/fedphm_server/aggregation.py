"""From the nodes' updates to the next global weights, on Flower's strategies."""

import numpy as np
from flwr.app import Array as FlowerArray
from flwr.app import ArrayRecord, Message, MessageType, MetricRecord, RecordDict
from flwr.serverapp.strategy import FedAvg, FedMedian, FedProx, FedTrimmedAvg, MultiKrum, Strategy

from fedphm.config import RunConfig
from fedphm.types import Array, Arrays
from fedphm_server.federation.exchange import Collected


def combine_updates(config: RunConfig, round_number: int, collected: Collected) -> Array:
    """By the run's strategy. A weighted mean needs only totals, which is all that masks leave."""
    if not collected.replies:
        return np.asarray(collected.totals["update"] / collected.totals["aggregation_weight"])
    replies = [_for_flower(reply.arrays) for reply in collected.replies.values()]
    strategy = _strategy(config, len(replies), config.tolerated)
    arrays, _ = strategy.aggregate_train(round_number, replies)
    assert arrays is not None
    return arrays["step"].numpy()


def single_update(sums: Arrays) -> Array:
    return np.asarray(sums["update"].astype(np.float64) / sums["aggregation_weight"])


def _for_flower(sums: Arrays) -> Message:
    arrays = ArrayRecord({"step": FlowerArray(single_update(sums))})
    metrics = MetricRecord({"num-examples": float(sums["aggregation_weight"])})
    content = RecordDict({"arrays": arrays, "metrics": metrics})
    return Message(content, dst_node_id=1, message_type=MessageType.TRAIN)


def _strategy(config: RunConfig, nodes: int, bad: int) -> Strategy:
    match config.strategy:
        case "fedavg":
            return FedAvg()
        case "fedprox":
            return FedProx(proximal_mu=config.mu)
        case "median":
            return FedMedian()
        case "trimmed-mean":
            # Flower trims int(beta × nodes) from each end, and the quarter absorbs rounding.
            return FedTrimmedAvg(beta=(bad + 0.25) / nodes)
        case "krum":
            return MultiKrum(num_malicious_nodes=bad, num_nodes_to_select=nodes - bad)


def advance(config: RunConfig, state: Arrays, step: Array) -> Arrays:
    """Apply the combined update, with server momentum (Hsu et al., 2019) if there is any."""
    velocity = config.server_momentum * state["velocity"] + step
    weights = state["weights"] + config.server_lr * velocity
    return {"weights": weights.astype(np.float32), "velocity": velocity.astype(np.float32)}
