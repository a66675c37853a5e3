"""Small networks on each engine's trends, each trained without a different fold of engines."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from fedphm.learning.model import NodeData
from fedphm.protocol.moments import Moments, moment_schema, moment_sums
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.models.base import RulModel, Width
from fedphm.rul.models.examples import FleetExamples
from fedphm.rul.models.trend.augmentation import augment
from fedphm.rul.models.trend.features import feature_count, trend_features
from fedphm.rul.models.trend.slow_features import PairProducts, pool_mixtures, wear_signals
from fedphm.rul.preprocessing.scaling import Scores
from fedphm.types import Array, Arrays, nest

if TYPE_CHECKING:
    from torch import Tensor, nn

    from fedphm.learning.network import Network


@dataclass(frozen=True)
class FeatureMoments(Query[NodeData[Fleet]]):
    """Of the features that training will see. No mean is large beside its spread."""

    stats: Arrays
    pivot: Array

    def schema(self) -> Schema:
        return moment_schema(self.pivot)

    def answer(self, node: NodeData[Fleet]) -> Arrays:
        model, fleet = (
            node.model.with_stats(self.stats),
            augment(node.records, node.rng("features")),
        )
        features = model.features(fleet, model.scaling.scores(fleet))
        return moment_sums(features, None, self.pivot, node.min_rows)


class Trend(RulModel):
    name = "trend"
    defaults: ClassVar = {"cap": 125, "rounds": 80, "local_epochs": 10, "local_steps": 20} | {
        "batch_size": 256,
        "lr": 0.005,
        "weight_decay": 0.02,
        "server_momentum": 0.7,
    }
    queries = (*RulModel.queries, PairProducts, FeatureMoments)

    class Constants(RulModel.Constants):
        members: Width = 5
        hidden: tuple[Width, ...] = (48, 48)
        memories: tuple[float, ...] = (0.03, 0.09, 0.25, 0.7, 2.0)
        """Of the exponential averages, in caps."""
        baseline: float = 0.2
        """Caps from the start of a history."""
        oldest: float = 4
        """Standard deviations of the training cycles: an older engine counts as that old."""

    def pool_stats(self, pool: Pool) -> Arrays:
        stats = self.stats | super().pool_stats(pool)
        stats["mixtures"] = pool_mixtures(pool, stats)
        zero = np.zeros((1, self.with_stats(stats).width))
        moments = Moments.from_sums(pool(FeatureMoments(stats, zero)), zero)
        return stats | nest("trend", {"mean": moments.mean[0], "scale": moments.scale[0]})

    @property
    def width(self) -> int:
        return feature_count(self.stats["mixtures"].shape[-1], self.constants.memories)

    def features(self, fleet: Fleet, scores: Scores) -> Array:
        signals, fixed = wear_signals(scores, self.stats["mixtures"]), self.constants
        oldest = float(self.scaling.cycle.undo(fixed.oldest))
        return trend_features(
            fleet, signals, scores.usable, self.config.cap, oldest, fixed.memories, fixed.baseline
        )

    def inputs(self, fleet: Fleet, scores: Scores) -> Array:
        features = self.features(fleet, scores)
        features -= self.stats["trend/mean"].astype(np.float32)
        features /= self.stats["trend/scale"].astype(np.float32)
        return features.clip(-self.constants.far, self.constants.far, out=features)

    def module(self) -> "nn.Module":
        from fedphm.learning.network import Perceptrons

        widths = (self.width, *self.constants.hidden, 1)
        return Perceptrons(widths, "silu", self.config.seed, self.constants.members)

    def examples(self, node: NodeData[Fleet]) -> FleetExamples:
        return _FoldExamples(self, node)

    def loss(self, outputs: "Tensor", targets: "Tensor") -> "Tensor":
        """Squared error, summed over members so that none affects another's steps."""
        return (self.errors(outputs, targets) * targets[:, 2:].T).square().sum()


class _FoldExamples(FleetExamples):
    """Every engine is in a fold, so each both trains the model and validates it."""

    def deal(self, places: Array) -> Array:
        # From a fold of its own, or small nodes would all withhold engines from the same members.
        members = self.model.constants.members
        return np.asarray((places + self.node.rng("folds").integers(members)) % members)

    def trained_on(self) -> Fleet:
        return self.fleet

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        fleet, cap = augment(self.fleet, rng), self.model.config.label_cap
        labels, exact = fleet.labels(cap)
        if cap:  # the cap is itself a lower bound, which spares the network learning a kink
            exact = exact & (labels < cap)
        members = np.arange(self.model.constants.members)
        return self.encode(
            fleet, labels, exact, fleet.by_row(self.folds[fleet.units, None] != members)
        )

    def withheld_outputs(self, fleet: Fleet, inputs: Array, network: "Network") -> Array:
        outputs, folds = np.empty(len(inputs)), fleet.by_row(self.folds[fleet.units])
        for fold in range(self.model.constants.members):
            outputs[folds == fold] = network.infer(inputs[folds == fold], member=fold).ravel()
        return outputs
