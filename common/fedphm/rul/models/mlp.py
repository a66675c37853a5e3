"""The model of Rosero, Silva and Ribeiro (2020)."""

from typing import ClassVar

import numpy as np
lazy from torch import nn

from fedphm.protocol.queries import Pool
from fedphm.rul.models.base import RulModel
from fedphm.rul.models.constants import RulConstants, Width
from fedphm.rul.models.kalman import kalman_gains, smooth
from fedphm.rul.preprocessing.scaling import ScaledFleet
from fedphm.types import Array, Arrays
lazy from fedphm.learning.network import Perceptrons


class Mlp(RulModel):
    """The 18-10-1 on each row alone, and a Kalman filter along each history."""

    name = "mlp"
    defaults: ClassVar = {
        "rounds": 20,
        "local_epochs": 10,
        "batch_size": 1024,
        "lr": 0.05,
    }
    # Adam would scale each node's step by its own few engines, and such steps average badly.
    defaults_for_many: ClassVar = {
        "optimizer": "sgd",
        "lr": 0.7,
        "rounds": 100,
        "local_epochs": 3,
        "server_momentum": 0.9,
    }
    smooths = True
    benchmark_cap = 130

    class Constants(RulConstants):
        hidden: tuple[Width, ...] = (10,)
        filter_steps: float = 130
        """Of the Kalman filter in a time scale: the paper's gains are for its cap."""
        worn: float = 0.5
        """Share of a new engine's life left, below which a first forecast is not a new one's."""

    def pool_stats(self, pool: Pool) -> Arrays:
        return super().pool_stats(pool) | {"gains": kalman_gains()}

    def inputs(self, fleet: ScaledFleet, at: Array) -> Array:
        age = self.scaling.cycle.apply(fleet.cycle[at]).clip(
            -self.constants.far, self.constants.far
        )
        return np.hstack([fleet.sensors[at], fleet.settings[at], age[:, None]], dtype=np.float32)

    def module(self) -> nn.Module:
        inputs = len(self.config.sensors) + len(self.config.settings) + 1
        return Perceptrons((inputs, *self.constants.hidden, 1), "sigmoid", self.config.seed)

    def smooth(self, fleet: ScaledFleet, medians: Array) -> Array:
        new = self.cap and min(self.cap, self.life_table.typical_life)
        step = self.time_scale / self.constants.filter_steps
        return smooth(
            fleet, medians, self.stats["gains"], new, step, self.constants.worn * (new or 0)
        )
