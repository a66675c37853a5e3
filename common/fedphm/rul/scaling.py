"""The z-scores that every node and every prediction share."""

from dataclasses import dataclass, fields

import numpy as np

from fedphm.rul.fleet import Fleet
from fedphm.rul.regimes import nearest
from fedphm.sums import Array, Arrays, nest, unnest

FAR = 10
"""Standard deviations beyond which a reading or an age is outside the training range."""
_REGIME_REACH = 6  # in the regime's own spread
_LEAST_REACH = 0.1  # in standard deviations of the setting over all regimes


@dataclass(frozen=True)
class Standard:
    mean: Array
    scale: Array

    def apply(self, values: Array) -> Array:
        return np.asarray((values - self.mean) / self.scale)

    def undo(self, scores: Array) -> Array:
        return np.asarray(scores * self.scale + self.mean)


@dataclass(frozen=True)
class Scores:
    """A fleet's rows, set against the training data."""

    regime: Array
    """(rows,) the nearest."""
    sensors: Array
    """(rows, sensors) within ±FAR. A missing reading takes the engine's last score, or else 0."""
    usable: Array
    """(rows,) whether the row lies in its regime and has any reading."""
    out_of_range: Array
    """(rows,) whether the row lies outside all regimes, or far from anything trained on."""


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

    def scores(self, fleet: Fleet) -> Scores:
        points = self.settings.apply(fleet.settings)
        regime = nearest(points, self.regimes.mean)
        reach = _REGIME_REACH * self.regimes.scale + _LEAST_REACH
        in_regime = (np.abs(points - self.regimes.mean[regime]) <= reach[regime]).all(axis=1)
        sensors = fleet.sensors - self.sensors.mean[regime]
        sensors /= self.sensors.scale[regime]
        far = (np.abs(sensors) > FAR).any(axis=1) | (self.cycle.apply(fleet.cycle) > FAR)
        usable = in_regime & ~np.isnan(sensors).all(axis=1)
        sensors = np.nan_to_num(fleet.carry_forward(sensors), copy=False)
        return Scores(regime, sensors.clip(-FAR, FAR, out=sensors), usable, far | ~in_regime)
