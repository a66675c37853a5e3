"""The networks that train side by side, and what each of them is kept from seeing.

Five voters each leave out one fold of every node's recordings. Their mean is the model, and each
validates on its own fold. Probes each leave out a whole level, and so show what an unseen level
looks like. Every member has a logit for each level, and one ordinal output that estimates it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field
lazy import torch
lazy from torch import Tensor, nn

from fedphm.gear.config import GearConfig
from fedphm.gear.data.recordings import Recordings
from fedphm.gear.evaluation.metrics import VALIDATION_SCHEMA, validation_metrics
from fedphm.gear.models.examples import GearExamples
from fedphm.gear.models.thresholds import THRESHOLD_QUERIES, calibrate
from fedphm.gear.preprocessing.pooled_stats import (
    ColumnMoments,
    ColumnProducts,
    FeatureNames,
    Outline,
    pool_scaling,
)
from fedphm.gear.preprocessing.scaling import Scaling
from fedphm.learning.model import Examples, Model, NodeData
from fedphm.protocol.queries import Pool
from fedphm.types import Array, Arrays, Metrics, unnest
lazy from fedphm.learning.network import Network, Perceptrons

_ORDINAL_WEIGHT = 0.3


@dataclass(frozen=True)
class Ensemble(Model):
    config: GearConfig
    name = "mlp"
    defaults: ClassVar = {"rounds": 40, "local_epochs": 1, "batch_size": 128, "lr": 0.01} | {
        "weight_decay": 0.4,
        "server_momentum": 0.6,
    }
    queries = (Outline, FeatureNames, ColumnMoments, ColumnProducts, *THRESHOLD_QUERIES)
    validation_schema = VALIDATION_SCHEMA

    class Constants(Model.Constants):
        voters: int = Field(5, ge=2, le=32)
        most_probes: int = 3
        clip: float = 5
        """Standard deviations at which a compressed feature is cut off."""
        condition_step: float = 0.03
        """Speeds or torques within about this share of each other are one condition."""

    def pool_stats(self, pool: Pool) -> Arrays:
        return pool_scaling(pool, self.config, self.stats)

    def module(self) -> nn.Module:
        inputs, width = self.scaling.whitener.shape[1], self.config.width
        widths = (inputs, width, width, len(self.levels) + 1)
        return Perceptrons(widths, "silu", self.config.seed, self.members)

    def examples(self, node: NodeData[Recordings]) -> Examples:
        return GearExamples(self, node)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Cross-entropy plus the ordinal error, summed so that no member affects another."""
        members, _, count = outputs.shape
        shares, ordinal, trains_on = targets.split_with_sizes([count - 1, 1, members], dim=1)
        logits, estimate = outputs.split_with_sizes([count - 1, 1], dim=2)
        entropy = -(logits.log_softmax(dim=2) * shares).sum(dim=2)
        error = (estimate - ordinal).square().squeeze(2)
        return ((entropy + _ORDINAL_WEIGHT * error) * trains_on.T).sum() / len(targets)

    def validation_metrics(self, sums: Arrays) -> Metrics | None:
        return validation_metrics(sums)

    def error(self, validation: Metrics) -> float:
        return float(validation["log_loss"])

    def calibrate(self, pool: Pool, weights: Array) -> Arrays:
        return calibrate(pool, self, weights)

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling(**unnest("scaling", self.stats), clip=self.stats["constants/clip"])

    @cached_property
    def levels(self) -> Array:
        return np.array(self.config.levels)

    @cached_property
    def seen(self) -> Array:
        return np.asarray(self.levels[self.stats["seen"]])

    @cached_property
    def probed(self) -> Array:
        """(probes,) the level that each leaves out: spread above the lowest, up to the highest."""
        count = min(self.constants.most_probes, len(self.seen) - 1) if len(self.seen) > 2 else 0
        return np.asarray(self.seen[np.linspace(len(self.seen) - 1, 1, count).round().astype(int)])

    @property
    def members(self) -> int:
        return int(self.constants.voters) + len(self.probed)

    def trains_on(self, level: Array, fold: Array) -> Array:
        """(members, recordings)"""
        return np.vstack(
            [fold != np.arange(self.constants.voters)[:, None], level != self.probed[:, None]]
        )

    def targets(self, shares: Array, level: Array, trains_on: Array) -> Array:
        """What `loss` takes, from each example's (examples, levels) shares and its level."""
        ordinal = (level - self.seen.mean()) / self.seen.std()
        return np.column_stack([shares, ordinal, trains_on.T]).astype(np.float32)

    def outputs(
        self, recordings: Recordings, inputs: Array, network: Network
    ) -> tuple[Array, Array]:
        """Means over segments: (members, recordings, levels) probabilities, and the estimates."""
        outputs = network.infer(inputs)
        outputs[..., :-1] = torch.from_numpy(outputs[..., :-1]).softmax(dim=2).numpy()
        means = recordings.mean(outputs)
        return means[..., :-1], means[..., -1] * self.seen.std() + self.seen.mean()
