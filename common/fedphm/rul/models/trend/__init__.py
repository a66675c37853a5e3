"""Small networks on each engine's trends, each trained without a different fold of engines."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
lazy from torch import nn

from fedphm.learning.model import NodeData, no_sums
from fedphm.protocol.moments import Moments, moment_schema, moment_sums
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.models.base import RulModel
from fedphm.rul.models.constants import RulConstants, Width
from fedphm.rul.models.examples import FleetExamples
from fedphm.rul.models.trend.augmentation import gain_spreads, vary_records, vary_signals
from fedphm.rul.models.trend.features import Features
from fedphm.rul.models.trend.health_index import FailureProducts, pool_health_index
from fedphm.rul.models.trend.slow_features import PairProducts, pool_mixtures, wear_signals
from fedphm.rul.models.trend.wear import Wear
from fedphm.rul.preprocessing.scaling import ScaledFleet
from fedphm.types import Array, Arrays, nest
lazy from fedphm.learning.network import Perceptrons

_SAMPLE = 20_000  # rows of a node that standardize the features
_FIRST_MOMENTS = 0.025  # time scales, for a second baseline
_DENSE = 750  # rows a life, from which that baseline is more than noise
_DRAWN = 2  # rows for each one that is trained on, so that a round meets more engines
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
        wear = model.wear(model.usable(node.records))
        if len(wear.cycle) < node.min_rows:  # a draw repeats rows, which must not count twice
            return no_sums(self.schema())
        wear = model.varied(wear, node.rng("features"), min(len(wear.cycle), _SAMPLE))
        features = model.features(wear, np.arange(len(wear.cycle)))
        return moment_sums(features, None, self.pivot, node.min_rows)


class Trend(RulModel):
    name = "trend"
    defaults: ClassVar = {"rounds": 100, "local_epochs": 10, "local_steps": 20} | {
        "batch_size": 256,
        "lr": 0.007,
        "weight_decay": 0.04,
        "server_momentum": 0.7,
    }
    queries = (*RulModel.queries, PairProducts, FailureProducts, FeatureMoments)

    class Constants(RulConstants):
        outputs: Literal[1, 2] = 2
        members: Width = 10
        hidden: tuple[Width, ...] = (32, 32)
        memories: tuple[float, ...] = (0.03, 0.09, 0.25, 0.7, 2.0)
        """Of the exponential averages, in time scales."""
        extrapolations: tuple[float, ...] = (0.03, 0.09, 0.25)
        """The memories of the lines through the health index."""
        longest: float = 4
        """Time scales that such a line may reach ahead."""
        baselines: tuple[float, ...] = (0.2,)
        """Time scales from the start of a history."""
        gain_spreads: tuple[float, float] = (0, 0)
        """For `vary_signals`. Pooling sets them."""
        oldest: float = 4
        """Standard deviations of the training cycles: an older engine counts as that old."""

    def pool_stats(self, pool: Pool) -> Arrays:
        stats = super().pool_stats(pool)
        stats["relative"] = np.array(stats["counted/units"] < _FEW_UNITS)
        stats["mixtures"] = pool_mixtures(pool, stats)
        stats["mixtures"] = pool_health_index(pool, stats)
        if stats["counted/rows"] > _DENSE * stats["counted/lives"]:
            stats["constants/baselines"] = np.array([*self.constants.baselines, _FIRST_MOMENTS])
        signals, unseen = stats["mixtures"].shape[-1], self.with_stats(stats).life_table.unseen
        stats["constants/gain_spreads"] = gain_spreads(signals, stats["counted/failures"], unseen)
        model = self.with_stats(stats)
        zero = np.zeros((1, model.width))
        moments = Moments.from_sums(pool(FeatureMoments(stats, zero)), zero)
        scale = moments.scale[0]
        by_signal = scale[: model._wear_width].reshape(-1, signals)
        by_signal[:, 1:] /= _OTHERS
        return stats | nest("trend", {"mean": moments.mean[0], "scale": scale})

    @property
    def width(self) -> int:
        """How many features there are."""
        record, extrapolations = 5, 4 * len(self.constants.extrapolations)
        usage = 2 * self.stats["usage/duty"].sum() + 2 * self.stats["usage/maintained"]
        return int(self._wear_width + record + extrapolations + usage)

    @property
    def _wear_width(self) -> int:
        spans = self.constants.memories + self.constants.baselines
        return int(self.stats["mixtures"].shape[-1] * len(spans))

    def wear(self, fleet: ScaledFleet) -> Wear:
        signals = wear_signals(fleet, self.stats["mixtures"])
        return Wear.of(fleet, signals, fleet.settings[:, self.stats["usage/duty"]])

    def rebased(self, wear: Wear, start: Array | float = 0) -> Wear:
        """Few units cannot show what a level means, so then only change since the start counts."""
        if not self.stats["relative"]:
            return wear
        every = Features(wear, np.arange(len(wear.cycle)), self.time_scale)
        baseline = every.baseline(wear.sensors, self.constants.baselines[0])
        return replace(wear, sensors=wear.sensors - baseline + start)

    def varied(self, wear: Wear, rng: np.random.Generator, rows: int) -> Wear:
        """A fresh draw of about that many rows to train on."""
        lives = self.life_table
        wear = vary_records(wear.draw(rng, rows), rng, lives.typical_life, lives.unseen)
        return vary_signals(wear, rng, self.constants.gain_spreads)

    def features(self, wear: Wear, at: Array) -> Array:
        wear, fixed = self.rebased(wear, self.stats["mixtures"][0, -1]), self.constants
        features, recent = Features(wear, at, self.time_scale), fixed.memories[1]
        levels = features.wear(wear.sensors, fixed.memories, fixed.baselines)
        parts = [
            levels,
            features.record(float(self.scaling.cycle.undo(fixed.oldest)), recent),
            *(
                features.extrapolation(wear.sensors[:, 0], levels[:, 0], memory, fixed.longest)
                for memory in fixed.extrapolations
            ),
        ]
        if self.stats["usage/duty"].any():
            parts.append(features.duty(recent))
        if self.stats["usage/maintained"]:
            parts.append(features.maintenance())
        return np.hstack(parts, dtype=np.float32)

    def standardized(self, wear: Wear, at: Array) -> Array:
        features = self.features(wear, at)
        features -= self.stats["trend/mean"].astype(np.float32)
        features /= self.stats["trend/scale"].astype(np.float32)
        return features.clip(-self.constants.far, self.constants.far, out=features)

    def inputs(self, fleet: ScaledFleet, at: Array) -> Array:
        return self.standardized(self.wear(fleet), at)

    def module(self) -> nn.Module:
        widths = (self.width, *self.constants.hidden, self.constants.outputs)
        return Perceptrons(widths, "silu", self.config.seed, self.members)

    def examples(self, node: NodeData[Fleet]) -> FleetExamples:
        return _AugmentedExamples(self, node)


class _AugmentedExamples(FleetExamples):
    model: Trend

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Only as many rows as the round will train on."""
        config = self.model.config
        wanted = config.local_steps * config.batch_size or self.rows
        wear = self.model.varied(self._wear, rng, _DRAWN * wanted)
        rows = rng.permutation(len(wear.cycle))[:wanted]
        return self.model.standardized(wear, rows), self.targets(wear, rows)

    @cached_property
    def _wear(self) -> Wear:
        return self.model.wear(self.training)
