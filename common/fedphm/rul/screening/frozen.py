"""Stretches in which a feed, or one sensor, repeats its last value instead of measuring."""

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.rul.screening.suspects import FEWEST, is_code, sample_rows
from fedphm.types import Array

_BY_CHANCE = 1e-9
_LIVELY, _SELDOM = 0.5, 0.25  # chances of a repeat, below which a feed or a sensor can be judged
_LOOK_BACK, _MANY_VALUES = 20, 8  # rows before a hold, and different values among them
_SHORT_HOLD, _LONG_HOLD = 4, 11  # repeats


def chance_of_repeat(fleet: Fleet) -> Array:
    """(sensors,) how often a new value is read again, which long frozen stretches barely sway."""
    rows, repeats = sample_rows(len(fleet.cycle) - 1), _repeats(fleet)
    fresh = ~repeats[rows] & np.isfinite(fleet.sensors[rows])
    return np.asarray(((fresh & repeats[rows + 1]).sum(axis=0) + 1) / (fresh.sum(axis=0) + 1))


def frozen_readings(fleet: Fleet, chance: Array) -> Array:
    """(rows, sensors) the repeats in each frozen stretch. Its first reading is real."""
    values, repeats = fleet.sensors, _repeats(fleet)
    frozen = np.zeros_like(repeats)
    feed = _frozen_feed(values, repeats, chance)
    frozen[feed] = repeats[feed]
    repeats[feed] = False
    four_times = repeats[3:] & repeats[2:-1] & repeats[1:-2] & repeats[:-3]
    for sensor in np.flatnonzero(four_times.any(axis=0) & (chance < _SELDOM)):
        frozen[_stuck(fleet, values[:, sensor], repeats[:, sensor]), sensor] = True
    return frozen


def _repeats(fleet: Fleet) -> Array:
    repeats = np.empty_like(fleet.sensors, bool)
    np.equal(fleet.sensors[1:], fleet.sensors[:-1], out=repeats[1:])
    repeats[fleet.first] = False
    return repeats


def _frozen_feed(values: Array, repeats: Array, chance: Array) -> Array:
    """The rows in which every sensor repeats, twice or more and for longer than chance allows."""
    rows = np.flatnonzero((repeats | np.isnan(values)).all(axis=1))
    lively = repeats[rows] & (chance < _LIVELY) & ~is_code(values[rows])
    enough = lively.sum(axis=1) >= 2  # one sensor may rest at a value of its own accord
    rows, surprise = rows[enough], lively[enough] @ -np.log(chance)
    run = np.cumsum(np.diff(rows, prepend=-2) > 1)
    frozen = (np.bincount(run) >= 2) & (np.bincount(run, surprise) > -np.log(_BY_CHANCE))
    return np.asarray(rows[frozen[run]])


def _stuck(fleet: Fleet, values: Array, repeats: Array) -> Array:
    """The rows in which one sensor holds a value, after taking many different ones."""
    start, stop = np.flatnonzero(np.diff(repeats, prepend=False, append=False)).reshape(-1, 2).T
    long = (stop - start >= _SHORT_HOLD) & ~is_code(values[start])
    start, stop = start[long], stop[long]

    first = fleet.first[np.searchsorted(fleet.last, start)]
    earlier = np.sort(values[np.maximum(start - np.arange(1, _LOOK_BACK + 1)[:, None], first)], 0)
    distinct = 1 + (np.diff(earlier, axis=0) > 0).sum(axis=0)
    never_repeated = (distinct == np.minimum(start - first, _LOOK_BACK)) & (distinct >= FEWEST)
    varied = never_repeated | (distinct >= _MANY_VALUES)
    stuck = (distinct == _LOOK_BACK) | ((stop - start >= _LONG_HOLD) & varied)

    start, lengths = start[stuck], (stop - start)[stuck]
    return np.asarray(
        np.repeat(start - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
    )
