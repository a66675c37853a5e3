"""The z-scores that every node and every prediction share."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from fedphm.protocol.kmeans import nearest
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.preprocessing.conditions import Conditions
from fedphm.types import Array, Arrays, unnest


@dataclass(frozen=True)
class ZScore:
    mean: Array
    scale: Array

    def apply(self, values: Array) -> Array:
        return np.asarray((values - self.mean) / self.scale)

    def undo(self, scores: Array) -> Array:
        return np.asarray(scores * self.scale + self.mean)


@dataclass(frozen=True, kw_only=True)
class ScaledFleet(Fleet):
    """A fleet whose settings and sensors are z-scores, the sensors corrected for conditions."""

    of_rows = (*Fleet.of_rows, "regime", "usable", "out_of_range", "guessed")

    regime: Array
    """(rows,) the nearest."""
    usable: Array
    """(rows,) whether the row lies in its regime, and has enough readings to show wear."""
    out_of_range: Array
    """(rows,) whether the row lies outside all regimes, or far from anything trained on."""
    guessed: Array
    """(rows,) the largest variance among the scores that stand in for missing readings."""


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
    conditions: Conditions
    far: Array
    regime_reach: Array
    least_reach: Array

    @classmethod
    def from_stats(cls, stats: Arrays) -> Self:
        parts = ("settings", "cycle", "label", "regimes", "sensors")
        given: dict[str, Any] = {part: ZScore(**unnest(part, stats)) for part in parts}
        given |= {n: stats[f"constants/{n}"] for n in ("far", "regime_reach", "least_reach")}
        return cls(**given, conditions=Conditions(**unnest("conditions", stats)))

    def place(self, fleet: Fleet) -> tuple[Array, Array, Array]:
        """Each row's standardized settings, its nearest regime, and whether it lies within that."""
        points = self.settings.apply(fleet.settings)
        regime = nearest(points, self.regimes.mean)
        reach = self.regime_reach * self.regimes.scale + self.least_reach
        offsets = np.abs(points - _by_row(self.regimes.mean, regime, like=points))
        inside = (offsets <= _by_row(reach, regime, like=points)).all(axis=1)
        if self.conditions.phases.size:
            inside &= np.isin(fleet.phase, self.conditions.phases)
        return points, regime, inside

    def residuals(self, fleet: Fleet, points: Array, regime: Array) -> Array:
        """(rows, sensors) what the regime and the conditions leave of each reading."""
        left = _by_row(self.sensors.mean, regime, like=fleet.sensors)
        np.subtract(fleet.sensors, left, out=left)
        if self.conditions.coefficients.size:
            left -= self.conditions.effect(points, fleet.phase)
        return np.asarray(left)

    def apply(self, fleet: Fleet) -> ScaledFleet:
        """Missing readings stay NaN, and the others are within ±`far`."""
        points, regime, inside = self.place(fleet)
        scores = self.residuals(fleet, points, regime)
        scores /= _by_row(self.sensors.scale, regime, like=scores)
        far = ((scores > self.far) | (scores < -self.far)).any(axis=1)
        scores[far] = scores[far].clip(-self.far, self.far)
        far |= self.cycle.apply(fleet.cycle) > self.far
        scaled: dict[str, Any] = {
            "settings": points.clip(-self.far, self.far),
            "sensors": scores,
        }
        return ScaledFleet(
            **{each.name: getattr(fleet, each.name) for each in fields(Fleet)} | scaled,
            regime=regime,
            usable=inside & ~np.isnan(scores).all(axis=1),
            out_of_range=far | ~inside,
            guessed=np.zeros(len(regime)),
        )


def _by_row(of_regime: Array, regime: Array, *, like: Array) -> Array:
    """`of_regime[regime]`, laid out in memory as `like` is, since mixing layouts is slow."""
    if like.flags.c_contiguous:
        return of_regime.take(regime, axis=0)
    return np.asarray(of_regime.T.take(regime, axis=1, mode="clip").T)
