"""Values that are suspect on sight, and the robust statistics that they are judged by."""

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array

SAMPLE = 4096
"""Rows that statistics are taken from, so that their cost does not grow with the fleet."""
FEWEST = 5
"""Readings below which nothing can be said of what is usual."""
HUGE = 8
"""Times a column's usual size."""

# What loggers write for "no reading": rows of nines, and the limits of 16 and 32 bits.
# They are compared in single precision, in which a file may have stored them.
_NINES = [10.0**digits - less for digits in range(3, 10) for less in (1, 0.75, 0.1, 0.01)]
_LIMITS = [32767, 65535, 2**31 - 1, 2**32 - 1]
_NEVER_READ = [*(-nines for nines in _NINES), -32767, -32768, -(2**31), *_LIMITS]
_UNMISTAKABLE = np.sort(np.array(_NEVER_READ, np.float32))
_CODES = np.sort(np.array([*_NEVER_READ, *_NINES, 0, -1, -99, -99.9], np.float32))


def is_code(values: Array) -> Array:
    """Whether each is a common placeholder, which a real reading may happen to equal."""
    return _among(values, _CODES)


def is_unmistakable(values: Array) -> Array:
    return _among(values, _UNMISTAKABLE)


def _among(values: Array, codes: Array) -> Array:
    single = values.astype(np.float32)
    return np.asarray(codes.take(np.searchsorted(codes, single), mode="clip") == single)


def sample_rows(rows: int) -> Array:
    if rows <= SAMPLE:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, SAMPLE, replace=False))


def quantiles(values: Array, *shares: float) -> Array:
    """(shares, columns), ignoring NaN. Ranks round inwards, so a tail always loses its extreme."""
    ranks = np.outer(shares, np.maximum(np.isfinite(values).sum(axis=0) - 1, 0))
    inwards = np.where(np.array(shares)[:, None] < 0.5, np.ceil(ranks), np.floor(ranks))
    return np.take_along_axis(np.sort(values, axis=0), inwards.astype(int), axis=0)


def median(values: Array) -> Array:
    return np.asarray(quantiles(values, 0.5)[0])


def usual_size(values: Array) -> Array:
    """(columns,) the magnitude of an ordinary reading, though a quarter of them be absurd."""
    return np.asarray(quantiles(np.where(is_code(values), np.nan, np.abs(values)), 0.75)[0])


def resolution(values: Array) -> Array:
    """(columns,) the last decimal place that the readings use."""
    step = np.zeros(values.shape[1])
    for places in range(6, -1, -1):
        shifted = values * 10**places
        step[~(np.abs(shifted - np.rint(shifted)) > 1e-3).any(axis=0)] = 10.0**-places
    return step


def carry_forward(fleet: Fleet, values: Array) -> Array:
    """`values` (rows, columns) with each NaN replaced by the life's last reading, if it has one."""
    filled, missing = values.copy("F"), np.isnan(values)
    for column in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
        gaps = np.flatnonzero(missing[:, column])
        latest = fleet.latest(~missing[:, column], gaps)
        filled[gaps, column] = np.where(latest < 0, np.nan, values[latest, column])
    return filled
