"""The model of Rosero, Silva and Ribeiro (2020)."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from fedphm.protocol.queries import Pool
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.models.base import RulModel, Width
from fedphm.rul.models.kalman import kalman_gains, smooth
from fedphm.rul.preprocessing.scaling import Scores
from fedphm.types import Array, Arrays

if TYPE_CHECKING:
    from torch import nn


class Mlp(RulModel):
    """The 18-10-1 on each row alone, and a Kalman filter along each history."""

    name = "mlp"
    defaults: ClassVar = {
        "cap": 130,
        "rounds": 20,
        "local_epochs": 10,
        "batch_size": 1024,
        "lr": 0.05,
    }
    smooths = True

    class Constants(RulModel.Constants):
        hidden: tuple[Width, ...] = (10,)

    def pool_stats(self, pool: Pool) -> Arrays:
        return super().pool_stats(pool) | {"gains": kalman_gains()}

    def inputs(self, fleet: Fleet, scores: Scores) -> Array:
        settings, cycle = self.scaling.settings, self.scaling.cycle
        others = np.column_stack([settings.apply(fleet.settings), cycle.apply(fleet.cycle)])
        far = self.constants.far
        return np.hstack([scores.sensors, others.clip(-far, far)], dtype=np.float32)

    def module(self) -> "nn.Module":
        from fedphm.learning.network import Perceptrons

        inputs = len(self.config.sensors) + len(self.config.settings) + 1
        return Perceptrons((inputs, *self.constants.hidden, 1), "sigmoid", self.config.seed)

    def smooth(self, fleet: Fleet, raw: Array) -> Array:
        return smooth(fleet, raw, self.stats["gains"], healthy=self.config.label_cap)
