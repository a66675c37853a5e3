"""The trend model's features: where an engine's wear began, how it has moved since, and its use.

Every feature of a row rests on that row and earlier ones alone. Time is counted in cycles, not
rows, and in shares of a time scale, so that a fleet that lives ten times as long is treated alike.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fedphm.rul.data.averages import Averages
from fedphm.rul.models.trend.wear import Wear
from fedphm.types import Array

# Health falls by about 1 over a life, and times are in time scales.
_LEAST_RATE = 1e-3
_LEAST_FALL = 0.03
_E_FOLDING = 0.1, 10  # the shortest and longest time in which a fall may grow e-fold
_SOON = 0.1  # below which the log of a time flattens
_RIDGE = 1e-3  # on a slope, which a single row cannot give


class Features:
    """Each method gives (at, features) for the rows `at`. Spans of time are in time scales."""

    def __init__(self, fleet: Wear, at: Array, time_scale: float) -> None:
        self._fleet, self._at, self._time_scale = fleet, at, time_scale
        self._averages = Averages(fleet.cycle, fleet.seen == 1, at, fleet.merged)

    def wear(self, signals: Array, memories: Sequence[float], baselines: Sequence[float]) -> Array:
        """Each signal's means over the first stretches of the record, and its averages since.

        A baseline is only where the record begins. The network is told when that was and how much
        has been seen since, and is never led to take it for a healthy engine's.
        """
        levels = [self.baseline(signals, first) for first in baselines]
        levels += [self._mean(signals, memory) for memory in memories]
        # Each less the one before it: differences are slopes, and far less alike than levels.
        return np.hstack([levels[0], *(later - earlier for earlier, later in pairwise(levels))])

    def record(self, oldest: float, recent: float) -> Array:
        """The engine's age, where its record starts, how long that is, and how dense of late."""
        fleet, at = self._fleet, self._at
        cycle, start = fleet.cycle[at], fleet.cycle[fleet.first[fleet.life[at]]]
        spans = np.column_stack([cycle, start, cycle - start]).clip(0, oldest)
        _, rows = self._averages.over(fleet.sensors[:, :0], recent * self._time_scale)
        return np.column_stack([spans[:, 0] / self._time_scale, np.log1p(spans), np.log1p(rows)])

    def extrapolation(self, health: Array, began: Array, memory: float, longest: float) -> Array:
        """The recent `health`: its level, its fall since it `began`, and two times to zero.

        One is along a straight line. The other is for a fall that grows exponentially, as wear
        often does, which its size and its present rate are enough to determine.
        """
        time = self._fleet.cycle / self._time_scale
        moments = np.column_stack([health, time, health * time, time**2])
        level, when, product, square = self._mean(moments, memory).T
        slope = (product - level * when) / (square - when**2 + _RIDGE * memory**2)
        now = level + slope * (time[self._at] - when)
        rate, fall = np.maximum(-slope, _LEAST_RATE), np.maximum(began - now, 0) + _LEAST_FALL
        straight, e_folding = np.maximum(now, 0) / rate, np.clip(fall / rate, *_E_FOLDING)
        times = np.column_stack([straight, e_folding * np.log1p(straight / e_folding)])
        return np.column_stack([now, np.log(fall), np.log(_SOON + times.clip(max=longest))])

    def duty(self, recent: float) -> Array:
        """How the engine has been used, so far and of late."""
        return np.hstack([self._mean(self._fleet.settings, memory) for memory in (np.inf, recent)])

    def maintenance(self) -> Array:
        """How often the life has had maintenance, and how long ago, as far as its record shows."""
        fleet, at = self._fleet, self._at
        latest = fleet.latest((fleet.seen == 1) | (np.diff(fleet.maintained, prepend=0) > 0), at)
        return np.column_stack([fleet.maintained[at], fleet.cycle[at] - fleet.cycle[latest]])

    def _mean(self, values: Array, memory: float) -> Array:
        return self._averages.over(values, memory * self._time_scale)[0]

    def baseline(self, signals: Array, first: float) -> Array:
        fleet = self._fleet
        early = fleet.cycle - fleet.by_row(fleet.cycle[fleet.first]) < first * self._time_scale
        at = np.cumsum(early)[self._at] - 1
        averages = Averages(fleet.cycle[early], fleet.seen[early] == 1, at, fleet.merged[early])
        return averages.over(signals[early], np.inf)[0]
