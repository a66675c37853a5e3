"""The z-scores that every node and every prediction share."""

from dataclasses import dataclass, fields

import numpy as np

from fedphm.rul.fleet import Fleet
from fedphm.rul.regimes import nearest
from fedphm.sums import Array, Arrays, nest, unnest


@dataclass(frozen=True)
class Standard:
    mean: Array
    scale: Array

    def apply(self, values: Array) -> Array:
        return np.asarray((values - self.mean) / self.scale)

    def undo(self, scores: Array) -> Array:
        return np.asarray(scores * self.scale + self.mean)


@dataclass(frozen=True)
class Scaling:
    """Sensors are scaled within their regime; settings, cycle and label without regard to it."""

    settings: Standard
    cycle: Standard
    label: Standard
    regimes: Standard
    """(regimes, settings) each regime's centre and spread, in standardized settings."""
    sensors: Standard
    """(regimes, sensors)"""

    def to_stats(self) -> Arrays:
        return {
            name: array
            for part in fields(self)
            for name, array in nest(part.name, vars(getattr(self, part.name))).items()
        }

    @classmethod
    def from_stats(cls, stats: Arrays) -> "Scaling":
        return cls(*(Standard(**unnest(part.name, stats)) for part in fields(cls)))

    def regime_of(self, fleet: Fleet) -> Array:
        return nearest(self.settings.apply(fleet.settings), self.regimes.mean)

    def sensor_scores(self, fleet: Fleet) -> Array:
        """(rows, sensors). A missing reading takes the engine's last score, or else 0."""
        regime = self.regime_of(fleet)
        scores = (fleet.sensors - self.sensors.mean[regime]) / self.sensors.scale[regime]
        return np.nan_to_num(fleet.carry_forward(scores), copy=False)
