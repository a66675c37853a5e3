"""The trend model's features: where an engine's wear began, how it has moved since, and its use.

Every feature of a row rests on that row and earlier ones alone. Time is counted in cycles, not
rows, and in shares of a time scale, so that a fleet that lives ten times as long is treated alike.
Each function gives (at, features), for the rows `at`.
"""

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array

_LONGEST = 4  # time scales, for an extrapolation


def wear_features(fleet: Fleet, at: Array, signals: Array, memories: Array, first: float) -> Array:
    """Each signal's mean over the `first` cycles of the record, and its averages since.

    That baseline is only where the record begins. The network is told when that was and how much
    has been seen since, and is never led to take it for a healthy engine's.
    """
    early = fleet.cycle - fleet.by_row(fleet.cycle[fleet.first]) < first
    baseline, _ = fleet.thin(early).average(signals[early], np.inf, np.cumsum(early)[at] - 1)
    levels = [baseline, *(fleet.average(signals, memory, at)[0] for memory in memories)]
    # Each average less the one before it: differences are slopes, and far less alike than levels.
    return np.hstack([baseline, *np.diff(levels, axis=0)])


def record_features(
    fleet: Fleet, at: Array, time_scale: float, oldest: float, recent: float
) -> Array:
    """The engine's age, where its record starts, how long that is, and how dense of late."""
    cycle, start = fleet.cycle[at], fleet.cycle[fleet.first[fleet.life[at]]]
    spans = np.column_stack([cycle, start, cycle - start]).clip(0, oldest)
    _, rows = fleet.average(fleet.sensors[:, :0], recent, at)
    return np.column_stack([spans[:, 0] / time_scale, np.log1p(spans), np.log1p(rows)])


def extrapolations(
    fleet: Fleet, at: Array, health: Array, time_scale: float, memory: float
) -> Array:
    """The log of the time in which a line through the recent `health` would reach zero."""
    time = fleet.cycle / time_scale
    moments = np.array([health, time, health * time, time**2]).T
    level, when, product, square = fleet.average(moments, memory * time_scale, at)[0].T
    slope = (product - level * when) / (square - when**2 + 1e-3 * memory**2)
    now = level + slope * (time[at] - when)
    return np.asarray(np.log(0.1 + np.clip(now / np.maximum(-slope, 1e-3), 0, _LONGEST))[:, None])


def duty_features(fleet: Fleet, at: Array, settings: Array, recent: float) -> Array:
    """How the engine has been used, so far and of late: means of the settings in the mask."""
    return np.hstack(
        [fleet.average(fleet.settings[:, settings], m, at)[0] for m in (np.inf, recent)]
    )


def maintenance_features(fleet: Fleet, at: Array) -> Array:
    """How often the life has had maintenance, and how long ago, as far as its record shows."""
    latest = fleet.latest((fleet.seen == 1) | (np.diff(fleet.maintained, prepend=0) > 0))[at]
    return np.column_stack([fleet.maintained[at], fleet.cycle[at] - fleet.cycle[latest]])
