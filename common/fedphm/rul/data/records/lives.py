"""When each life began and how it ended, from the events on either side of its rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedphm.io.tables import DAY
from fedphm.rul.data.records.events import Kind
from fedphm.rul.data.records.histories import Histories
from fedphm.rul.data.records.late_starts import late_origins
from fedphm.rul.data.records.stamps import sort_key
from fedphm.source import AgeFrom
from fedphm.types import Array

_BEFORE_ALL = -(1 << 31)  # as a cycle, and in seconds since 1970


@dataclass(frozen=True)
class Renewals:
    """Lives that began at an overhaul and have no row yet."""

    after: Array
    """The life that each follows."""
    origin: Array
    time: Array
    left: Array
    failed: Array


@dataclass(frozen=True)
class Lives:
    """Arrays are (lives,) unless said. Lengths of time are in cycles, or else in days."""

    histories: Histories
    age_from: AgeFrom | None = None

    @cached_property
    def ended(self) -> Array:
        """Whether an event ends it."""
        return self._is_own(self._ending)

    @cached_property
    def failed(self) -> Array:
        """Whether that event is a failure."""
        return np.asarray(self.ended & (self._of_endings("kind", self._ending) == Kind.FAILURE))

    @cached_property
    def left(self) -> Array:
        """From its last row to the event that ends it.

        The date of an overhaul does not show that the engine flew until then.
        """
        counted = self.ended & ~np.isnan(self._of_endings("cycle", self._ending))
        flew = self.failed | (counted & (not self.histories.in_days))
        return np.where(flew, self._until(self._ending), 0.0)

    @cached_property
    def unexplained(self) -> Array:
        """Whether no event begins it."""
        return ~self._is_own(self._ending - 1)

    @cached_property
    def origin(self) -> Array:
        """The records' count of cycles when it began."""
        histories = self.histories
        if histories.in_days:
            return np.zeros(len(histories.units), np.int64)
        first, last = histories.cycle[histories.first], histories.cycle[histories.last]
        follows = np.roll(last + self.left, 1) * (first >= np.roll(last, 1))  # or it restarts
        flown = self._use(histories.seconds[histories.first] - self._began("seconds"))
        before_flown = np.maximum(first - 1 - flown, 0)
        guess = np.where(self._is_later, follows, before_flown)
        stated = self._began("cycle")
        origin = np.minimum(np.where(np.isnan(stated), guess, stated), first)
        late = late_origins(histories, last + self.left, self.unexplained, self.age_from)
        return np.where(self.unexplained, late, origin).astype(np.int64)

    @cached_property
    def age(self) -> Array:
        """(rows,) whole numbers, unless days are counted and rows have a time of day."""
        histories = self.histories
        if not histories.in_days:
            counts_on = self.origin.any()
            return histories.cycle - self.origin[histories.life] if counts_on else histories.cycle
        # Between two lives the records ran on and show no flight: the engine was in the shop.
        eve = histories.cycle[histories.first] - DAY
        birth = np.where(self._is_later, eve, np.fmin(self._began("seconds"), eve))
        days = (histories.cycle - birth[histories.life]) / DAY
        return np.asarray(days if (days % 1).any() else days.astype(np.int64))

    @cached_property
    def maintained(self) -> Array:
        """(rows,) maintenance events since the life began."""
        histories, line = self.histories, self.histories.timeline
        if not line.maintenance_keys.size:
            return np.zeros(len(histories.rows), np.int64)
        began = np.maximum(
            np.r_[0, line.ending_keys][self._ending], sort_key(histories.engine, _BEFORE_ALL)
        )
        earlier = np.searchsorted(line.maintenance_keys, began, side="right")
        so_far = np.searchsorted(line.maintenance_keys, line.row_keys[histories.rows])
        return np.asarray(so_far - earlier[histories.life])

    def renewals(self) -> Renewals:
        histories, line = self.histories, self.histories.timeline
        final = np.searchsorted(line.endings.engine, histories.engine, side="right") - 1
        overhauls = np.where(line.endings.kind == Kind.OVERHAUL, np.arange(len(line.endings)), -1)
        overhaul = np.r_[np.maximum.accumulate(overhauls), -1][final]
        after = np.flatnonzero(histories.latest & (overhaul >= self._ending))
        until, failed = self._until(overhaul), final > overhaul
        origin = (histories.cycle[histories.last] + until) * (not histories.in_days)
        time = np.fmax(self._of_endings("seconds", overhaul), histories.seconds[histories.last])
        left = np.where(failed, self._until(overhaul + 1) - until, 0.0)
        return Renewals(after, origin[after], time[after] / DAY, left[after], failed[after])

    @cached_property
    def _ending(self) -> Array:
        """The first ending after its rows, which may be a later engine's or past the last."""
        line = self.histories.timeline
        rows = self.histories.rows[self.histories.first]
        return np.searchsorted(line.ending_keys, line.row_keys[rows])

    @cached_property
    def _is_later(self) -> Array:
        """Whether the engine has rows of an earlier life."""
        return np.roll(~self.histories.latest, 1)

    def _of_endings(self, field: str, index: Array) -> Array:
        """NaN for an index just beyond either end."""
        return np.asarray(np.r_[getattr(self.histories.timeline.endings, field), np.nan][index])

    def _is_own(self, index: Array) -> Array:
        return np.asarray(self._of_endings("engine", index) == self.histories.engine)

    def _began(self, field: str) -> Array:
        """Of the event that began it, or NaN."""
        before = self._ending - 1
        return np.where(self._is_own(before), self._of_endings(field, before), np.nan)

    def _until(self, index: Array) -> Array:
        """From its last row to the ending `index`."""
        histories = self.histories
        wait = self._of_endings("seconds", index) - histories.seconds[histories.last]
        if histories.in_days:
            return np.asarray(wait.clip(min=0) / DAY)
        last, following = (
            histories.cycle[histories.last],
            np.roll(histories.cycle[histories.first], -1),
        )
        room = np.where(~histories.latest & (following >= last), following - last - 1, np.inf)
        stated = self._of_endings("cycle", index) - last
        until = np.where(np.isnan(stated), self._use(wait), stated)
        until = np.minimum(until, room)
        return np.asarray(until.clip(min=0))

    def _use(self, seconds: Array) -> Array:
        """The cycles that it flies in the whole days of so long a time, at its average rate."""
        histories = self.histories
        first, last = histories.first, histories.last
        days = np.maximum((histories.seconds[last] - histories.seconds[first]) / DAY, 1)
        return np.asarray(
            (histories.cycle[last] - histories.cycle[first]) * (seconds // DAY) // days
        )
