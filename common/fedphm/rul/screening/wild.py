"""Placeholders and absurd readings.

Being unusual never condemns a reading, since an engine about to fail is unusual too. It must also
be a known code, or a leap that no wear makes, or a spike that the next readings take back.
"""

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.rul.screening.conditions import Usual, usual_readings
from fedphm.rul.screening.suspects import FEWEST, HUGE, is_code, is_unmistakable, median, quantiles
from fedphm.types import Array

# In widths of the usual readings. If noise is normal, a width is 3.3 standard deviations.
_UNUSUAL = 1.5
_SPIKE = 3
_FAR = 100

_LEAP = 20  # times the reading before
_WINDOW = 9  # rows on each side, whose median outvotes a burst of five
_COMMON = 0.05
_SHORT_RECORD = 30  # rows, below which the usual width is too uncertain to tell a spike
_LONG_RECORD = 1000


def wild_sensors(fleet: Fleet, usual: Usual) -> Array:
    """(rows, sensors) whether each reading is wild."""
    wild = np.zeros(fleet.sensors.shape, bool)
    unusual = np.abs(usual.residuals) > (_UNUSUAL * usual.width).astype(np.float32)
    for sensor in np.flatnonzero(unusual.any(axis=0)).tolist():
        rows = np.flatnonzero(unusual[:, sensor])
        column = _Column(fleet, fleet.sensors[:, sensor], usual, sensor, rows)
        spikes = column.spikes() & (len(wild) >= _SHORT_RECORD)
        # Conditions that a long record has seldom met put most of a row off together.
        alone = (unusual[rows[spikes]].mean(axis=1) < 0.5) & (len(wild) >= _LONG_RECORD)
        spikes[spikes] = alone | usual.basis.knows(fleet.settings[rows[spikes]])
        wild[rows, sensor] = column.placeholders() | column.leaps() | spikes
    unjudged = np.isnan(usual.size)
    wild[:, unjudged] = is_unmistakable(fleet.sensors[:, unjudged])
    return wild


def wild_settings(fleet: Fleet) -> Array:
    """(rows, settings). A rare setting is real if the sensors answer it."""
    wild = np.zeros(fleet.settings.shape, bool)
    if not wild.size:
        return wild
    nothing = fleet.settings[:, :0]
    usual = usual_readings(nothing, fleet.settings)
    unusual = np.abs(usual.residuals) > _UNUSUAL * usual.width
    for setting in np.flatnonzero(unusual.any(axis=0)).tolist():
        rows = np.flatnonzero(unusual[:, setting])
        values = fleet.settings[rows, setting]
        odd = rows[is_code(values) | (np.abs(values) > HUGE * usual.size[setting])]
        wild[odd, setting] = len(odd) <= _COMMON * len(wild)
    if wild.any():
        rows, sensors = np.flatnonzero(wild.any(axis=1)), usual_readings(nothing, fleet.sensors)
        moved = np.abs(sensors.residuals[rows]) > _UNUSUAL * sensors.width
        wild[rows[(moved & ~is_code(fleet.sensors[rows])).mean(axis=1) >= 1 / 3]] = False
    return np.asarray(wild | ((unusual | np.isnan(usual.size)) & _unmistakable(fleet.settings)))


def _unmistakable(values: Array) -> Array:
    found = np.abs(values) >= 999
    found[found] = is_unmistakable(values[found])
    return np.asarray(found)


class _Column:
    """One sensor's unusual `rows`, each with the readings around it."""

    def __init__(self, fleet: Fleet, values: Array, usual: Usual, index: int, rows: Array) -> None:
        self.fleet, self.values, self.rows = fleet, values, rows
        self.residuals = usual.residuals[:, index]
        self.width, self.size = usual.width[index], usual.size[index]
        self.value, self.residual = values[rows], self.residuals[rows]
        self.before, self.after = self._around(self.residuals, -1), self._around(self.residuals, 1)

    def _around(self, series: Array, direction: int) -> Array:
        """(window, rows), nearest first. NaN at a code, or outside the history."""
        life = np.searchsorted(self.fleet.last, self.rows)
        at = self.rows + direction * np.arange(1, _WINDOW + 1)[:, None]
        inside = np.clip(at, self.fleet.first[life], self.fleet.last[life])
        return np.where((at == inside) & ~is_code(self.values[inside]), series[inside], np.nan)

    def placeholders(self) -> Array:
        """Codes, unless the sensor is on its way to or from that value, or rests at zero."""
        adjacent = np.array([self.before[0], self.after[0]])
        share = adjacent / self.residual
        approached = (np.abs(adjacent) > _UNUSUAL * self.width) & (share > 0.1) & (share < 2)
        when_new = self.values[
            np.minimum(self.fleet.first + np.arange(20)[:, None], self.fleet.last)
        ]
        at_rest = (self.value == 0) & (np.mean(when_new == 0) > 1 / 3)
        honest = (approached.any(axis=0) | at_rest) & ~is_unmistakable(self.value)
        return np.asarray(is_code(self.value) & ~honest)

    def leaps(self) -> Array:
        """Runs of huge readings that begin in one bound, or end in one if they open a history."""
        huge = (np.abs(self.value) > HUGE * self.size) & ~is_code(self.value)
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

    def spikes(self) -> Array:
        """Readings far beyond those on both sides, by the usual width and by the local one."""
        (low, before, high), (least, after, most) = (
            quantiles(side, 0.25, 0.5, 0.75) for side in (self.before, self.after)
        )
        calm = ~(np.abs(self.before) > _UNUSUAL * self.width).any(axis=0)
        # A first reading has one side, and is a spike if the next is ordinary and not half way.
        alone = np.isnan(before) & (np.abs(self.after[0]) < _UNUSUAL * self.width)
        before = np.where(alone, after, before)
        restless = 2 * np.fmin(high - low, most - least)
        width = np.maximum(self.width, np.maximum(restless, np.abs(before - after)))
        beyond = np.minimum(np.abs(self.residual - before), np.abs(self.residual - after))
        # A machine that is still starting up swings honestly, though not by half its reading.
        settled = calm | np.isfinite(self.before[-1]) | (beyond > self.size / 2)
        spikes = (beyond > _SPIKE * width) & settled & ~is_code(self.value)

        # A last reading may be a true jump, unless the feed has often shown it and taken it back.
        seen = np.sort(self.residual[spikes])
        below, above = (np.searchsorted(seen, self.residual + s * 2 * self.width) for s in (-1, 1))
        jumped = np.isnan(after) & (np.abs(self.residual - before) > _SPIKE * self.width)
        return np.asarray(spikes | (jumped & (above - below >= FEWEST)))
