"""What a network's outputs mean: the targets and loss that train them, and their distribution."""

import math
from dataclasses import dataclass
from typing import ClassVar, cast

import numpy as np
lazy import torch
lazy from torch import Tensor
lazy from torch.nn.functional import softplus

from fedphm.rul.data.fleet import Fleet
from fedphm.rul.models.constants import RulConstants
from fedphm.rul.models.distribution import LOGISTIC_STD, Logistic, link
from fedphm.rul.preprocessing.scaling import ZScore
from fedphm.types import Array

_PAST_THE_CAP = 1.2  # caps up to which a life counts, so that a forecast at the cap is not an edge
_EMPHASIS = 0.5  # power of the scale that weights a row (Seitzer et al., 2022), or sure rows rule
_LINEAR = 1e7  # a shift so large that the link changes nothing


@dataclass(frozen=True)
class MeanHead:
    """One output: the mean of the capped life left, as a z-score."""

    label: ZScore
    cap: int | None
    horizon: float
    constants: RulConstants
    states_mean: ClassVar[bool] = True

    @property
    def counts_to(self) -> float:
        """The life beyond which the network knows only that it is long."""
        return self.cap or math.inf

    def targets(self, fleet: Fleet) -> tuple[Array, Array]:
        labels, exact = fleet.labels(self.cap)
        return self.label.apply(labels), exact

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """RMSE. A label that is only a lower bound costs nothing once the forecast is above it."""
        # What needs no gradient is in NumPy, which is quicker on a small batch.
        columns = targets.numpy().T[..., None]
        label, exact, trains = columns[0], columns[1], columns[2:]
        error = outputs - torch.from_numpy(label)
        counted = np.maximum(exact, error.detach().numpy() < 0) * trains / len(label) ** 0.5
        return cast("Tensor", torch.linalg.vector_norm(error * torch.from_numpy(counted)))

    def median(self, outputs: Array) -> Array:
        """(rows,) in cycles, from (members, rows, outputs)."""
        return self.label.undo(outputs[..., 0].mean(axis=0))

    def distribution(self, median: Array, outputs: Array, elapsed: Array) -> Logistic:
        """All of its width comes from calibration."""
        scale = np.full(len(median), self.constants.usual_scale * self.horizon)
        return Logistic(median.clip(0, self.cap), scale, _LINEAR * self.horizon, elapsed)

    def disagreement(self, outputs: Array) -> Array:
        """(rows,) what the members' differences add to a calibrated scale."""
        return np.zeros(outputs.shape[1])


class LogisticHead(MeanHead):
    """Two outputs: the location and the scale of a logistic on the linked life left."""

    states_mean = False

    @property
    def counts_to(self) -> float:
        return _PAST_THE_CAP * super().counts_to

    def targets(self, fleet: Fleet) -> tuple[Array, Array]:
        labels, exact = fleet.labels(None)
        linked = link(np.minimum(labels, self.counts_to) / self.horizon, self.constants.shift)
        return (linked - self.constants.linked[0]) / self.constants.linked[1], exact & (
            labels < self.counts_to
        )

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The censored negative log-likelihood, summed so that no member affects another."""
        label, exact, trains = targets[:, 0], targets[:, 1], targets[:, 2:].T
        location, width = outputs.view(-1, len(label), 2).unbind(dim=2)
        scale = softplus(width - 1) + self.constants.least_scale
        residual = (label - location) / scale
        unlikely = softplus(residual) + exact * (softplus(-residual) + scale.log())
        return (unlikely * scale.detach() ** _EMPHASIS * trains).sum() / len(label)

    def median(self, outputs: Array) -> Array:
        linked = (
            outputs[..., 0].mean(axis=0) * self.constants.linked[1] + self.constants.linked[0]
        ) / self.constants.shift
        return np.asarray(self.horizon * self.constants.shift * np.expm1(linked.clip(-20, 20)))

    def distribution(self, median: Array, outputs: Array, elapsed: Array) -> Logistic:
        scale = (np.logaddexp(0, outputs[..., 1] - 1) + self.constants.least_scale).mean(axis=0)
        shift = self.constants.shift * self.horizon
        return Logistic(
            link(median, shift), scale * self.constants.linked[1] * self.horizon, shift, elapsed
        )

    def disagreement(self, outputs: Array) -> Array:
        spread = outputs[..., 0].std(axis=0) * self.constants.linked[1] * self.horizon
        return np.asarray(spread / LOGISTIC_STD)
