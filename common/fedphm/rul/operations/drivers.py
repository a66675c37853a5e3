"""Why a forecast is short: which sensors have moved, and what each costs in life.

A sensor's cost is what the forecast gains when that sensor alone is put back to the engine's
healthy level. This asks only for forecasts, so it holds for any model.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fedphm.rul.data.fleet import Fleet
from fedphm.rul.models.base import RulModel
from fedphm.rul.models.evidence import Evidence
from fedphm.rul.operations.lives import batches
from fedphm.rul.preprocessing.scaling import ScaledFleet
from fedphm.task import TrainedModel
from fedphm.types import Array

EARLY = 0.2
"""Time scales from the start of a life, during which an engine counts as healthy."""
_MEMORY = 0.05  # of a sensor's present level, in time scales
_FEWEST_HEALTHY, _MOST_HEALTHY = 20, 20_000  # rows
_MOST_DRIVERS = 3
_BY_CHANCE = 3  # standard errors by which noise may move a level
_LEAST_COST = 0.005  # of the horizon
_ROWS = 24  # a forecast is made again from this many recent rows, and as many older ones


class Driver(NamedTuple):
    sensor: str
    moved: float
    """From its healthy level, corrected for conditions, in its own units."""
    cost: float
    """The life that the forecast would gain if it had not."""

    def __str__(self) -> str:
        return f"{self.sensor} {signed(self.moved)}"


def signed(value: float) -> str:
    """Three digits and a sign, never with an exponent."""
    return np.format_float_positional(value, 3, fractional=False, trim="-", sign=True)


@dataclass(frozen=True)
class Trends:
    """How each sensor has moved along each life. Arrays are (rows, sensors) z-scores."""

    fleet: ScaledFleet
    """The usable rows."""
    level: Array
    drift: Array
    """From the life's early level, or from the federation's average if its record starts later."""
    beyond_noise: Array
    """(lives, sensors) whether the latest drift is."""

    @classmethod
    def of(cls, model: RulModel, fleet: ScaledFleet) -> Self:
        fleet = fleet.thin(fleet.usable)
        early = fleet.cycle <= EARLY * model.time_scale
        count = np.add.reduceat(early, fleet.first, dtype=float)[:, None]
        healthy = np.add.reduceat(fleet.sensors * early[:, None], fleet.first) / count.clip(1)
        level, rows = fleet.average(fleet.sensors, _MEMORY * model.time_scale)
        drift = (level - fleet.by_row(healthy)) * ~early[:, None]

        steps = np.square(np.diff(fleet.sensors, axis=0, prepend=0)) * (fleet.seen > 1)[:, None]
        noise = np.add.reduceat(steps, fleet.first) / (2 * (fleet.lengths - 1).clip(1))[:, None]
        share = 1 / (2 * rows[fleet.last, None] - 1) + (count > 0) / count.clip(1)
        return cls(fleet, level, drift, drift[fleet.last] ** 2 > _BY_CHANCE**2 * noise * share)


def own_units(model: RulModel, fleet: ScaledFleet) -> Array:
    """(lives, sensors) what a z-score of 1 is, over the regimes that each life has flown in."""
    scales = model.scaling.sensors.scale[fleet.regime]
    return np.asarray(np.add.reduceat(scales, fleet.first) / fleet.lengths[:, None])


def healthy_range(model: RulModel, fleet: Fleet) -> Array:
    """(3, sensors) the 5th, 50th and 95th percentile of the z-scores early in the fleet's lives.

    A fleet with too few such rows gets those of the training data, as if they were normal.
    """
    early = np.flatnonzero(fleet.cycle <= EARLY * model.time_scale)
    scores = np.empty((0, fleet.sensors.shape[1]))
    if early.size:
        kept = np.zeros(len(fleet.cycle), bool)
        kept[early[:: len(early) // _MOST_HEALTHY + 1]] = True
        scaled = model.scaling.apply(fleet.thin(kept))
        scores = scaled.sensors[scaled.usable]
    found = pd.DataFrame(scores).quantile([0.05, 0.5, 0.95]).to_numpy()
    enough = (~np.isnan(scores)).sum(axis=0) >= _FEWEST_HEALTHY
    return np.where(enough, found, np.array([[-1.645], [0], [1.645]]))


def find_drivers(
    trained: TrainedModel, fleet: Fleet, lives: Array, names: Mapping[str, str]
) -> list[list[Driver]]:
    """For each of `lives` at its last usable row, the costliest first.

    `names` are the airline's own for the sensors.
    """
    model: RulModel = trained.model
    sensors = [names.get(sensor, sensor) for sensor in model.config.sensors]
    found: dict[int, list[Driver]] = {}
    for positions, part in batches(fleet, lives):
        scaled = model.scale(replace(part, units=positions))
        if not scaled.usable.any():
            continue
        trends = Trends.of(model, scaled)
        moved = trends.drift[trends.fleet.last] * own_units(model, trends.fleet)
        costs = _costs(trained, trends) * (trends.beyond_noise & _reporting(model, part, scaled))
        for life, cost, shift in zip(trends.fleet.units, costs, moved, strict=True):
            found[life] = [
                Driver(sensors[at], float(signed(shift[at])), round(float(cost[at]), 1))
                for at in np.argsort(-cost, kind="stable")[:_MOST_DRIVERS]
                if cost[at] > _LEAST_COST * model.horizon
            ]
    return [found.get(life, []) for life in lives]


def drivers_text(drivers: Sequence[Driver]) -> str:
    return "; ".join(map(str, drivers))


def _reporting(model: RulModel, raw: Fleet, scaled: ScaledFleet) -> Array:
    """(lives with a usable row, sensors) whether most of the recent readings are real.

    A dead sensor is filled in from the others, and is no reason of its own.
    """
    usable = raw.thin(scaled.usable)
    present = ~np.isnan(usable.sensors)
    if present.all():
        return np.asarray(present[usable.last])
    return np.asarray(usable.average(present, _MEMORY * model.time_scale)[0][usable.last] > 0.5)


def _costs(trained: TrainedModel, trends: Trends) -> Array:
    """(lives, sensors), and 0 where no sensor has moved."""
    model, fleet = trained.model, trends.fleet
    costs, moving = np.zeros(trends.beyond_noise.shape), np.asarray(trends.beyond_noise.any(axis=1))
    if not moving.any():
        return costs
    from_end, stride = fleet.by_row(fleet.lengths) - fleet.seen, -(-fleet.lengths // _ROWS)
    kept = (from_end < _ROWS) | ((fleet.seen - 1) % fleet.by_row(stride) == 0)
    kept &= fleet.by_row(moving)
    few, drift = fleet.thin(kept), trends.drift[kept]

    def life_left(scores: Array) -> Array:
        # The network's own: a history with one sensor put back may be unlike any real one.
        evidence = Evidence.of(model, replace(few, sensors=scores), few.last)
        return np.asarray(model.forecast(evidence, trained.network, {}).network_mean)

    as_it_is = life_left(few.sensors)
    for sensor in np.flatnonzero(trends.beyond_noise.any(axis=0)):
        restored = few.sensors.copy()
        restored[:, sensor] -= drift[:, sensor]
        costs[moving, sensor] = life_left(restored) - as_it_is
    return costs
