"""Small networks on each engine's trends, each trained without a different fold of engines."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from fedphm.learning.model import NodeData
from fedphm.protocol.moments import Moments, moment_schema, moment_sums
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.models.base import RulModel, Width
from fedphm.rul.models.examples import FleetExamples
from fedphm.rul.models.trend.augmentation import augment
from fedphm.rul.models.trend.features import (
    MAINTENANCE_FEATURES,
    duty_features,
    feature_count,
    maintenance_features,
    trend_features,
)
from fedphm.rul.models.trend.slow_features import PairProducts, pool_mixtures, wear_signals
from fedphm.rul.preprocessing.scaling import ScaledFleet
from fedphm.types import Array, Arrays, nest

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class FeatureMoments(Query[NodeData[Fleet]]):
    """Of the features that training will see. No mean is large beside its spread."""

    stats: Arrays
    pivot: Array

    def schema(self) -> Schema:
        return moment_schema(self.pivot)

    def answer(self, node: NodeData[Fleet]) -> Arrays:
        model = node.model.with_stats(self.stats)
        fleet = model.scale(node.records)
        features = model.features(augment(fleet.thin(fleet.usable), node.rng("features")))
        return moment_sums(features, None, self.pivot, node.min_rows)


class Trend(RulModel):
    name = "trend"
    defaults: ClassVar = {"rounds": 80, "local_epochs": 10, "local_steps": 20} | {
        "batch_size": 256,
        "lr": 0.005,
        "weight_decay": 0.02,
        "server_momentum": 0.7,
    }
    queries = (*RulModel.queries, PairProducts, FeatureMoments)

    class Constants(RulModel.Constants):
        outputs: Literal[1, 2] = 2
        members: Width = 5
        hidden: tuple[Width, ...] = (48, 48)
        memories: tuple[float, ...] = (0.03, 0.09, 0.25, 0.7, 2.0)
        """Of the exponential averages, in time scales."""
        baseline: float = 0.2
        """Time scales from the start of a history."""
        oldest: float = 4
        """Standard deviations of the training cycles: an older engine counts as that old."""

    def pool_stats(self, pool: Pool) -> Arrays:
        stats = super().pool_stats(pool)
        stats["mixtures"] = pool_mixtures(pool, stats)
        zero = np.zeros((1, self.with_stats(stats).width))
        moments = Moments.from_sums(pool(FeatureMoments(stats, zero)), zero)
        return stats | nest("trend", {"mean": moments.mean[0], "scale": moments.scale[0]})

    @property
    def width(self) -> int:
        usage = (
            2 * self.stats["usage/duty"].sum()
            + MAINTENANCE_FEATURES * self.stats["usage/maintained"]
        )
        return feature_count(self.stats["mixtures"].shape[-1], self.constants.memories) + int(usage)

    def features(self, fleet: ScaledFleet) -> Array:
        signals, fixed = wear_signals(fleet, self.stats["mixtures"]), self.constants
        oldest = float(self.scaling.cycle.undo(fixed.oldest))
        parts = [
            trend_features(fleet, signals, self.time_scale, oldest, fixed.memories, fixed.baseline)
        ]
        if self.stats["usage/duty"].any():
            parts.append(
                duty_features(fleet, self.stats["usage/duty"], fixed.memories[1] * self.time_scale)
            )
        if self.stats["usage/maintained"]:
            parts.append(maintenance_features(fleet))
        return np.hstack(parts, dtype=np.float32) if len(parts) > 1 else parts[0]

    def inputs(self, fleet: ScaledFleet) -> Array:
        features = self.features(fleet)
        features -= self.stats["trend/mean"].astype(np.float32)
        features /= self.stats["trend/scale"].astype(np.float32)
        return features.clip(-self.constants.far, self.constants.far, out=features)

    def module(self) -> "nn.Module":
        from fedphm.learning.network import Perceptrons

        widths = (self.width, *self.constants.hidden, self.constants.outputs)
        return Perceptrons(widths, "silu", self.config.seed, self.members)

    def examples(self, node: NodeData[Fleet]) -> FleetExamples:
        return _AugmentedExamples(self, node)


class _AugmentedExamples(FleetExamples):
    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        return self.encode(augment(self.training, rng))
