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
from fedphm.rul.forecast_table import FleetForecast, latest_rows
from fedphm.rul.models.base import RulModel
from fedphm.rul.models.evidence import Evidence
from fedphm.rul.preprocessing.scaling import ScaledFleet
from fedphm.task import TrainedModel
from fedphm.types import Array

EARLY = 0.2
"""Time scales from the start of a life, during which an engine counts as healthy."""
_MEMORY = 0.05  # of a sensor's present level, in time scales
_FEWEST_HEALTHY, _MOST_HEALTHY = 20, 20_000  # rows
_IF_NORMAL = np.array([[-1.645], [0], [1.645]])  # the 5th, 50th and 95th percentile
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
    """Some of the usable rows, among them each life's last."""
    level: Array
    drift: Array
    """From the life's early level, or from the federation's average if its record starts later."""
    beyond_noise: Array
    """(lives, sensors) whether the latest drift is."""

    @classmethod
    def of(cls, model: RulModel, fleet: ScaledFleet, kept: Array | None = None) -> Self:
        """At the rows of the mask `kept`, or at all. Every row of `fleet` is usable."""
        at = np.arange(len(fleet.cycle)) if kept is None else np.flatnonzero(kept)
        few, early = (
            fleet if kept is None else fleet.thin(kept),
            fleet.cycle <= EARLY * model.time_scale,
        )
        count = np.add.reduceat(early, fleet.first, dtype=float)[:, None]
        healthy = np.add.reduceat(fleet.sensors * early[:, None], fleet.first) / count.clip(1)
        level, rows = fleet.average(fleet.sensors, _MEMORY * model.time_scale, at)
        drift = (level - few.by_row(healthy)) * ~early[at, None]

        steps = np.empty_like(fleet.sensors)
        np.subtract(fleet.sensors[1:], fleet.sensors[:-1], out=steps[1:])
        steps[fleet.first] = 0
        squares = np.add.reduceat(np.square(steps, out=steps), fleet.first)
        noise = squares / (2 * (fleet.lengths - 1).clip(1))[:, None]
        share = 1 / (2 * rows[few.last, None] - 1) + (count > 0) / count.clip(1)
        return cls(few, level, drift, drift[few.last] ** 2 > _BY_CHANCE**2 * noise * share)


def own_units(model: RulModel, fleet: ScaledFleet) -> Array:
    """(lives, sensors) what a z-score of 1 is, over the regimes that each life has flown in."""
    scales, lives = model.scaling.sensors.scale, len(fleet.units)
    flown = np.bincount(fleet.life * len(scales) + fleet.regime, minlength=lives * len(scales))
    return np.asarray(flown.reshape(lives, -1) @ scales / fleet.lengths[:, None])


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
    return np.where(enough, found, _IF_NORMAL)


def find_drivers(
    trained: TrainedModel, made: FleetForecast, names: Mapping[str, str]
) -> list[list[Driver]]:
    """For each engine of `made`'s fleet, at its present life's last usable row, costliest first.

    `names` are the airline's own for the sensors.
    """
    model, raw, scaled = trained.model, made.fleet, made.scaled
    sensors = [names.get(sensor, sensor) for sensor in model.config.sensors]
    present = raw.life[latest_rows(raw)]
    wanted = scaled.usable & np.isin(raw.life, present)
    if not wanted.any():
        return [[] for _ in present]
    if not wanted.all():
        raw, scaled = raw.thin(wanted), scaled.thin(wanted)

    from_end, stride = scaled.by_row(scaled.lengths) - scaled.seen, -(-scaled.lengths // _ROWS)
    kept = (from_end < _ROWS) | ((scaled.seen - 1) % scaled.by_row(stride) == 0)
    trends = Trends.of(model, scaled, kept)
    moved = trends.drift[trends.fleet.last] * own_units(model, scaled)
    costs = _costs(trained, trends, trends.beyond_noise & _reporting(model, raw))
    found = {
        unit: [
            Driver(sensors[at], float(signed(shift[at])), round(float(cost[at]), 1))
            for at in np.argsort(-cost, kind="stable")[:_MOST_DRIVERS]
            if cost[at] > _LEAST_COST * model.horizon
        ]
        for unit, cost, shift in zip(scaled.units, costs, moved, strict=True)
    }
    return [found.get(unit, []) for unit in made.fleet.units[present]]


def drivers_text(drivers: Sequence[Driver]) -> str:
    return "; ".join(map(str, drivers))


def _reporting(model: RulModel, fleet: Fleet) -> Array:
    """(lives, sensors) whether most of the recent readings are real.

    A dead sensor is filled in from the others, and is no reason of its own.
    """
    present = ~np.isnan(fleet.sensors)
    if present.all():
        return np.asarray(present[fleet.last])
    return np.asarray(fleet.average(present, _MEMORY * model.time_scale, fleet.last)[0] > 0.5)


def _costs(trained: TrainedModel, trends: Trends, suspects: Array) -> Array:
    """(lives, sensors), and 0 outside the mask `suspects`."""
    costs, (life, sensor) = np.zeros(suspects.shape), np.nonzero(suspects)
    if not len(life):
        return costs
    # Each of these lives as it is, and then once more for each of its suspects, put back.
    moving, model = np.unique(life), trained.model
    copies = np.r_[moving, life]
    trial, drift = (
        replace(trends.fleet, sensors=each).take(copies)
        for each in (trends.fleet.sensors, trends.drift)
    )
    rows = np.arange(trial.first[len(moving)], len(trial.cycle))
    restored = rows, np.repeat(sensor, trial.lengths[len(moving) :])
    trial.sensors[restored] -= drift.sensors[restored]
    # The network's own: a history with one sensor put back may be unlike any real one.
    left = model.forecast(Evidence.of(model, trial, trial.last), trained.network, {}).network_mean
    costs[life, sensor] = left[len(moving) :] - left[np.searchsorted(moving, life)]
    return costs
