"""The z-scores that every node and every prediction share."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedphm.protocol.kmeans import nearest
from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array, Arrays, unnest


@dataclass(frozen=True)
class ZScore:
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
    """(rows, sensors) within ±`far`. A missing reading takes the engine's last score, or 0."""
    usable: Array
    """(rows,) whether the row lies in its regime and has any reading."""
    out_of_range: Array
    """(rows,) whether the row lies outside all regimes, or far from anything trained on."""


@dataclass(frozen=True)
class Scaling:
    """Sensors are scaled within their regime; settings, cycle and label without regard to it."""

    settings: ZScore
    cycle: ZScore
    label: ZScore
    regimes: ZScore
    """(regimes, settings) each regime's centre and spread, in standardized settings."""
    sensors: ZScore
    """(regimes, sensors)"""
    far: Array
    regime_reach: Array
    least_reach: Array

    @classmethod
    def from_stats(cls, stats: Arrays) -> Self:
        parts = ("settings", "cycle", "label", "regimes", "sensors")
        limits = (stats[f"constants/{name}"] for name in ("far", "regime_reach", "least_reach"))
        return cls(*(ZScore(**unnest(part, stats)) for part in parts), *limits)  # type: ignore[arg-type]

    def scores(self, fleet: Fleet) -> Scores:
        points = self.settings.apply(fleet.settings)
        regime = nearest(points, self.regimes.mean)
        reach = self.regime_reach * self.regimes.scale + self.least_reach
        in_regime = (np.abs(points - self.regimes.mean[regime]) <= reach[regime]).all(axis=1)
        sensors = fleet.sensors - self.sensors.mean[regime]
        sensors /= self.sensors.scale[regime]
        far = (np.abs(sensors) > self.far).any(axis=1) | (self.cycle.apply(fleet.cycle) > self.far)
        usable = in_regime & ~np.isnan(sensors).all(axis=1)
        sensors = np.nan_to_num(fleet.carry_forward(sensors), copy=False)
        return Scores(
            regime, sensors.clip(-self.far, self.far, out=sensors), usable, far | ~in_regime
        )
