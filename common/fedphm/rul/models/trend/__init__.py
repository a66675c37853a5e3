"""Small networks on each engine's trends, each trained without a different fold of engines."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Literal, cast

import numpy as np

from fedphm.learning.model import NodeData
from fedphm.protocol.moments import Moments, moment_schema, moment_sums
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.models.base import RulModel
from fedphm.rul.models.constants import RulConstants, Width
from fedphm.rul.models.examples import FleetExamples
from fedphm.rul.models.trend.augmentation import augment
from fedphm.rul.models.trend.features import Features
from fedphm.rul.models.trend.health_index import FailureProducts, pool_health_index
from fedphm.rul.models.trend.slow_features import PairProducts, pool_mixtures, wear_signals
from fedphm.rul.preprocessing.scaling import ScaledFleet
from fedphm.types import Array, Arrays, nest

if TYPE_CHECKING:
    from torch import nn


_SAMPLE = 20_000  # rows of a node that standardize the features
_FIRST_MOMENTS = 0.025  # time scales, for a second baseline
_DENSE = 750  # rows a life, from which that baseline is more than noise
_FEW_UNITS = 10
_OTHERS = 0.35  # the weight that other signals start with beside the health index


@dataclass(frozen=True)
class FeatureMoments(Query[NodeData[Fleet]]):
    """Of the features that training will see. No mean is large beside its spread."""

    stats: Arrays
    pivot: Array

    def schema(self) -> Schema:
        return moment_schema(self.pivot)

    def answer(self, node: NodeData[Fleet]) -> Arrays:
        model = node.model.with_stats(self.stats)
        fleet = model.augmented(model.usable(node.records), node.rng("features"))
        features = model.features(
            fleet, np.arange(0, len(fleet.cycle), len(fleet.cycle) // _SAMPLE + 1)
        )
        return moment_sums(features, None, self.pivot, node.min_rows)


class Trend(RulModel):
    name = "trend"
    defaults: ClassVar = {"rounds": 120, "local_epochs": 10, "local_steps": 20} | {
        "batch_size": 256,
        "lr": 0.007,
        "weight_decay": 0.02,
        "server_momentum": 0.7,
    }
    queries = (*RulModel.queries, PairProducts, FailureProducts, FeatureMoments)

    class Constants(RulConstants):
        outputs: Literal[1, 2] = 2
        members: Width = 5
        hidden: tuple[Width, ...] = (48, 48)
        memories: tuple[float, ...] = (0.03, 0.09, 0.25, 0.7, 2.0)
        """Of the exponential averages, in time scales."""
        extrapolations: tuple[float, ...] = (0.03, 0.09, 0.25)
        """The memories of the lines through the health index."""
        longest: float = 4
        """Time scales that such a line may reach ahead."""
        baselines: tuple[float, ...] = (0.2,)
        """Time scales from the start of a history."""
        oldest: float = 4
        """Standard deviations of the training cycles: an older engine counts as that old."""

    def pool_stats(self, pool: Pool) -> Arrays:
        stats = super().pool_stats(pool)
        stats["relative"] = np.array(stats["counted/units"] < _FEW_UNITS)
        stats["mixtures"] = pool_mixtures(pool, stats)
        stats["mixtures"] = pool_health_index(pool, stats)
        if stats["counted/rows"] > _DENSE * stats["counted/lives"]:
            stats["constants/baselines"] = np.array([*self.constants.baselines, _FIRST_MOMENTS])
        model = self.with_stats(stats)
        zero, signals = np.zeros((1, model.width)), stats["mixtures"].shape[-1]
        moments = Moments.from_sums(pool(FeatureMoments(stats, zero)), zero)
        scale = moments.scale[0]
        scale[: signals * len(model.constants.memories + model.constants.baselines)].reshape(
            -1, signals
        )[:, 1:] /= _OTHERS
        return stats | nest("trend", {"mean": moments.mean[0], "scale": scale})

    @property
    def width(self) -> int:
        """How many features there are."""
        fixed, stats = self.constants, self.stats
        wear = stats["mixtures"].shape[-1] * len(fixed.memories + fixed.baselines) + 2 * len(
            fixed.extrapolations
        )
        return int(wear + 5 + 2 * stats["usage/duty"].sum() + 2 * stats["usage/maintained"])

    def rebased(self, fleet: ScaledFleet) -> ScaledFleet:
        """Few units cannot show what a level means, so then only change since the start counts."""
        if not self.stats["relative"]:
            return fleet
        every = Features(fleet, np.arange(len(fleet.cycle)), self.time_scale)
        return replace(
            fleet,
            sensors=fleet.sensors - every.baseline(fleet.sensors, self.constants.baselines[0]),
        )

    def augmented(self, fleet: ScaledFleet, rng: np.random.Generator) -> ScaledFleet:
        table = self.life_table
        return augment(fleet, rng, unseen=float(table.survival(np.zeros(()), table.oldest)))

    def features(self, fleet: ScaledFleet, at: Array) -> Array:
        signals, fixed = wear_signals(self.rebased(fleet), self.stats["mixtures"]), self.constants
        features, recent = Features(fleet, at, self.time_scale), fixed.memories[1]
        parts = [
            features.wear(signals, fixed.memories, fixed.baselines),
            features.record(float(self.scaling.cycle.undo(fixed.oldest)), recent),
            *(
                features.extrapolation(signals[:, 0], memory, fixed.longest)
                for memory in fixed.extrapolations
            ),
        ]
        if self.stats["usage/duty"].any():
            parts.append(features.duty(self.stats["usage/duty"], recent))
        if self.stats["usage/maintained"]:
            parts.append(features.maintenance())
        return np.hstack(parts, dtype=np.float32)

    def inputs(self, fleet: ScaledFleet, at: Array) -> Array:
        features = self.features(fleet, at)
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
        """Only as many rows as the round will train on."""
        fleet, config = cast(Trend, self.model).augmented(self.training, rng), self.model.config
        rows = rng.permutation(len(fleet.cycle))[: config.local_steps * config.batch_size or None]
        return self.encode(fleet, rows)
