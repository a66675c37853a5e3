"""Placeholders and absurd readings of the sensors.

Being unusual never condemns a reading, since an engine about to fail is unusual too. It must also
be a known code, or a leap that no wear makes, or a spike that the next readings take back.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.rul.screening.conditions import UNUSUAL, Usual
from fedphm.rul.screening.suspects import FEWEST, HUGE, is_code, is_unmistakable, median, quantiles
from fedphm.types import Array

_SPIKE, _FAR = 3, 100  # widths of the usual readings
_LEAP = 20  # times the reading before
_WINDOW = 9  # rows on each side, whose median outvotes a burst of five
_WHEN_NEW = 20  # rows
_SHORT_RECORD = 30  # rows, below which the usual width is too uncertain to tell a spike
_LONG_RECORD = 1000


@dataclass(frozen=True)
class SensorNorms:
    usual: Usual
    rows: int
    """That they were learned from."""
    rests_at_zero: Array
    """(sensors,) whether a new engine often reads 0."""
    spikes: dict[int, Array]
    """By sensor, the residuals that the next readings took back, in order."""

    @classmethod
    def learn(cls, sample: Fleet, usual: Usual, residuals: Array) -> Self:
        when_new = np.minimum(sample.first + np.arange(_WHEN_NEW)[:, None], sample.last)
        rests = np.mean(sample.sensors[when_new.ravel()] == 0, axis=0) > 1 / 3
        columns = _columns(sample, usual, residuals, usual.unusual(residuals))
        spikes = {sensor: np.sort(column.residual[column.spikes]) for sensor, column in columns}
        return cls(usual, len(residuals), rests, spikes)

    def wild(self, fleet: Fleet, residuals: Array) -> Array:
        """(rows, sensors) whether each reading is wild."""
        unusual = self.usual.unusual(residuals)
        wild = np.zeros_like(unusual)
        for sensor, column in _columns(fleet, self.usual, residuals, unusual):
            rows, spikes = column.rows, column.spikes | column.last_spikes(self.spikes.get(sensor))
            spikes &= self.rows >= _SHORT_RECORD
            # Conditions that a long record has seldom met put most of a row off together.
            alone = (unusual[rows[spikes]].mean(axis=1) < 0.5) & (self.rows >= _LONG_RECORD)
            spikes[spikes] = alone | self.usual.basis.knows(fleet.settings[rows[spikes]])
            codes = column.placeholders(self.rests_at_zero[sensor])
            wild[rows, sensor] = codes | column.leaps() | spikes
        unjudged = np.isnan(self.usual.size)
        wild[:, unjudged] = is_unmistakable(fleet.sensors[:, unjudged])
        return wild


def _columns(
    fleet: Fleet, usual: Usual, residuals: Array, unusual: Array
) -> Iterator[tuple[int, _Column]]:
    for sensor in np.flatnonzero(unusual.any(axis=0)).tolist():
        rows = np.flatnonzero(unusual[:, sensor])
        yield sensor, _Column(fleet, usual, sensor, residuals[:, sensor], rows)


class _Column:
    """One sensor's unusual `rows`, each with the readings around it."""

    def __init__(
        self, fleet: Fleet, usual: Usual, sensor: int, residuals: Array, rows: Array
    ) -> None:
        self.fleet, self.values, self.rows = fleet, fleet.sensors[:, sensor], rows
        self.width, self.size = usual.width[sensor], usual.size[sensor]
        self.value, self.residual = self.values[rows], residuals[rows]
        self.is_code = is_code(self.value)
        self.before, self.after = self._around(residuals, -1), self._around(residuals, 1)

    def _around(self, series: Array, direction: int) -> Array:
        """(window, rows), nearest first. NaN at a code, or outside the history."""
        life = np.searchsorted(self.fleet.last, self.rows)
        at = self.rows + direction * np.arange(1, _WINDOW + 1)[:, None]
        inside = np.clip(at, self.fleet.first[life], self.fleet.last[life])
        read = (at == inside) & ~is_code(self.values[inside])
        return np.asarray(np.where(read, series[inside], np.nan))

    def placeholders(self, rests_at_zero: bool) -> Array:
        """Codes, unless the sensor is on its way to or from that value, or rests at zero."""
        adjacent = np.array([self.before[0], self.after[0]])
        share = adjacent / self.residual
        approached = (np.abs(adjacent) > UNUSUAL * self.width) & (share > 0.1) & (share < 2)
        at_rest = (self.value == 0) & rests_at_zero
        honest = (approached.any(axis=0) | at_rest) & ~is_unmistakable(self.value)
        return np.asarray(self.is_code & ~honest)

    def leaps(self) -> Array:
        """Runs of huge readings that begin in one bound, or end in one if they open a history."""
        huge = (np.abs(self.value) > HUGE * self.size) & ~self.is_code
        if not huge.any():
            return np.asarray(huge)
        rows, value = self.rows[huge], np.abs(self.value[huge])
        apart = (np.diff(rows) > 1) | np.isin(rows[1:], self.fleet.first)
        starts, ends = np.r_[True, apart], np.r_[apart, True]
        before, after = (
            median(np.abs(self._around(self.values, direction)[:3, huge])) for direction in (-1, 1)
        )
        opens = np.isnan(before[starts])
        beside = np.where(opens, after[ends], before[starts])
        edge = np.where(opens, value[ends], value[starts])
        leapt = (edge > _LEAP * beside) | ((edge > HUGE * beside) & (edge > _FAR * self.width))
        huge[huge] = leapt[np.cumsum(starts) - 1]
        return np.asarray(huge)

    @cached_property
    def spikes(self) -> Array:
        """Readings far beyond those on both sides, by the usual width and by the local one."""
        (low, before, high), (least, after, most) = self._sides
        calm = ~(np.abs(self.before) > UNUSUAL * self.width).any(axis=0)
        # A first reading has one side, and is a spike if the next is ordinary and not half way.
        alone = np.isnan(before) & (np.abs(self.after[0]) < UNUSUAL * self.width)
        before = np.where(alone, after, before)
        restless = 2 * np.fmin(high - low, most - least)
        width = np.maximum(self.width, np.maximum(restless, np.abs(before - after)))
        beyond = np.minimum(np.abs(self.residual - before), np.abs(self.residual - after))
        # A machine that is still starting up swings honestly, though not by half its reading.
        settled = calm | np.isfinite(self.before[-1]) | (beyond > self.size / 2)
        return np.asarray((beyond > _SPIKE * width) & settled & ~self.is_code)

    def last_spikes(self, seen: Array | None) -> Array | bool:
        """A last reading may be a true jump, unless the feed has often shown it as a spike."""
        if seen is None:
            return False
        (_, before, _), (_, after, _) = self._sides
        below, above = (np.searchsorted(seen, self.residual + s * 2 * self.width) for s in (-1, 1))
        jumped = np.isnan(after) & (np.abs(self.residual - before) > _SPIKE * self.width)
        return np.asarray(jumped & (above - below >= FEWEST))

    @cached_property
    def _sides(self) -> list[Array]:
        """The quartiles of the residuals before, and of those after."""
        return [quantiles(side, 0.25, 0.5, 0.75) for side in (self.before, self.after)]
