"""How fast engines use up their cycles, which turns a count of them into a date."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array

_RECENT_DAYS = 90  # over which an engine's use is measured
_PARKED = 30  # times the usual days a cycle
_ENOUGH_ROWS = 1_000_000


@dataclass(frozen=True)
class Calendar:
    """A whole fleet's, so that an engine's dates do not depend on which others are forecast."""

    dated: bool
    days_a_cycle: float
    """The median."""

    @classmethod
    def of(cls, fleet: Fleet) -> Self:
        if np.isnan(fleet.time).all():
            return cls(False, np.inf)
        rows = np.arange(0, len(fleet.cycle), len(fleet.cycle) // _ENOUGH_ROWS + 1)
        rows = rows[~np.isin(rows, fleet.first)]
        cycles, days = (each[rows] - each[rows - 1] for each in (fleet.cycle, fleet.time))
        flown = (cycles > 0) & ~np.isnan(days)
        if not flown.any():
            return cls(True, np.inf)
        return cls(True, float(np.median(days[flown] / cycles[flown])) or 1)

    def daily_use(self, fleet: Fleet) -> Array:
        """(rows,) cycles a day of late, or NaN where the record does not tell yet."""
        if fleet.in_days or not self.dated:
            return np.full(len(fleet.cycle), 1 if fleet.in_days else np.nan)
        steps = np.diff(np.column_stack([fleet.cycle, fleet.time]), axis=0, prepend=np.nan)
        steps[np.isnan(steps[:, 1]) | (fleet.seen == 1)] = 0
        # A stay on the ground is no measure of use.
        steps[:, 1] = np.minimum(steps[:, 1], _PARKED * self.days_a_cycle * steps[:, 0].clip(1))
        cycles, days = fleet.recur(np.exp(-steps[:, 1].clip(0) / _RECENT_DAYS), steps).T
        return np.asarray(cycles / np.where((days > 0) & (cycles > 0), days, np.nan))
