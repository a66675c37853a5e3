"""From the nodes' updates to the next global weights, on Flower's strategies."""

from dataclasses import dataclass

import numpy as np
from flwr.app import Array as FlowerArray
from flwr.app import ArrayRecord, Message, MessageType, MetricRecord, RecordDict
from flwr.serverapp.strategy import FedAvg, FedMedian, FedProx, FedTrimmedAvg, MultiKrum, Strategy

from fedphm.config import RunConfig
from fedphm.protocol.postprocessors import Clip, postprocess
from fedphm.types import Array, Arrays
from fedphm_server.exchange import Collected

# In multiples of the median update's length. A large node takes more steps and so moves further,
# so an update is first shortened, and left out only when its node's size cannot explain it.
CLIP_AT = 3
REJECT_AT = 30


@dataclass(frozen=True)
class Update:
    step: Array
    aggregation_weight: float
    length: float
    """Before any clipping."""
    clipped: bool


def single_updates(collected: Collected) -> tuple[dict[str, Update], dict[str, str]]:
    """The updates to combine, and the reason for leaving out each of the others."""
    shares = {
        name: float(reply.arrays["aggregation_weight"]) for name, reply in collected.replies.items()
    }
    steps = {
        name: reply.arrays["update"].astype(np.float64) / shares[name]
        for name, reply in collected.replies.items()
    }
    lengths = {name: float(np.linalg.norm(step)) for name, step in steps.items()}
    rows = {name: float(reply.arrays["rows"]) for name, reply in collected.replies.items()}
    if not (moving := sorted((name for name in lengths if lengths[name]), key=lengths.__getitem__)):
        median, usual_rows = 1.0, 1.0
    else:
        cumulative = np.cumsum([shares[name] for name in moving])
        middle = moving[int(np.searchsorted(cumulative, cumulative[-1] / 2))]
        median, usual_rows = lengths[middle], max(rows[middle], 1)

    updates, rejected = {}, {}
    for name, length in lengths.items():
        if length > REJECT_AT * median * max(1, rows[name] / usual_rows):
            rejected[name] = f"its update is over {REJECT_AT} times the median length"
        else:
            step = postprocess(steps[name], [clip := Clip(length=CLIP_AT * median)])
            updates[name] = Update(step, shares[name], length, length > clip.length)
    return updates, rejected


def combine(config: RunConfig, round_number: int, updates: dict[str, Update], bad: int) -> Array:
    """Combine `updates` by the run's strategy. Of them, `bad` may be hostile."""
    replies = [
        Message(
            RecordDict(
                {
                    "arrays": ArrayRecord({"step": FlowerArray(update.step)}),
                    "metrics": MetricRecord({"num-examples": update.aggregation_weight}),
                }
            ),
            dst_node_id=1,
            message_type=MessageType.TRAIN,
        )
        for update in updates.values()
    ]
    arrays, _ = _strategy(config, len(replies), bad).aggregate_train(round_number, replies)
    assert arrays is not None
    return arrays["step"].numpy()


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
