"""Finding the mixture of wear signals that is most alike in all engines when they fail.

It is Fisher's discriminant, with the scatter taken at failure alone. Such a health index falls to
zero at failure, so its slope tells the time left even where few engines have failed.
"""

from dataclasses import dataclass

import numpy as np

from fedphm.learning.model import NodeData
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema, per_row
from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array, Arrays

_AT_THE_END = 0.02  # time scales before a failure
_SMOOTHING = 0.03  # time scales
_BOUND = 1e5  # on a signal, whose noise is 1
_NOISE = 0.02  # about the variance that smoothing leaves of that


@dataclass(frozen=True)
class FailureProducts(Query[NodeData[Fleet]]):
    """Of the smoothed signals with a 1 appended: at failures, and over the later part of lives."""

    stats: Arrays

    def schema(self) -> Schema:
        width = self.stats["mixtures"].shape[-1] + 1
        return {"products": per_row(2, width, width, low=-(_BOUND**2), high=_BOUND**2)}

    def answer(self, node: NodeData[Fleet]) -> Arrays:
        model = node.model.with_stats(self.stats)
        fleet = model.rebased(model.wear(model.usable(node.records)), self.stats["mixtures"][0, -1])
        signals, _ = fleet.average(fleet.sensors, _SMOOTHING * model.time_scale)
        values, (left, exact) = (
            np.c_[signals.clip(-_BOUND, _BOUND), np.ones(len(signals))],
            fleet.labels(None),
        )
        nearest = np.sort(left[exact])[: node.min_rows].max(initial=_AT_THE_END * model.time_scale)
        parts = values[exact & (left <= nearest)], values[left < model.time_scale]
        return {
            "products": np.array([part.T @ part * (len(part) >= node.min_rows) for part in parts])
        }


def pool_health_index(pool: Pool, stats: Arrays) -> Array:
    """The `mixtures` anew: first the health index, and then what the others add to it."""
    products = pool(FailureProducts(stats))["products"]
    products = products / np.maximum(products[:, -1:, -1:], 1)
    means = products[:, -1, :-1]
    (failed, usual), (at_failure, overall) = (
        means,
        products[:, :-1, :-1] - means[:, None] * means[..., None],
    )
    # With few failures for the signals, some mixture is alike in them all by chance.
    shrink = 0.05 + min((len(failed) / float(stats["counted/failures"])) ** 2 / 2, 10)
    at_failure = at_failure + np.diag(shrink * np.diag(at_failure) + _NOISE)
    direction = np.linalg.solve(at_failure, usual - failed)
    direction /= max(direction @ (usual - failed), 1e-12)

    mixtures = stats["mixtures"]
    health = mixtures @ direction
    health[:, -1] -= direction @ failed
    shared = overall @ direction / max(direction @ overall @ direction, 1e-12)
    replaced = np.argmax(direction**2 * np.diag(overall))
    others = np.delete(mixtures - health[..., None] * shared, replaced, axis=2)
    return np.concatenate([health[..., None], others], axis=2)
