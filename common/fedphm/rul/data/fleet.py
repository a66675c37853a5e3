"""Engine histories as arrays, and the arithmetic that runs along all of them at once."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from fedphm.io.memory import require_memory
from fedphm.rul.data.averages import Averages, scan
from fedphm.types import Array, fingerprint

PHASE_CODES = 1024
BATCH = 60_000
"""Rows that are worked on at a time: few enough for the cache, and many enough for numpy."""
_BLANK: Any = None  # stands for an array of its value in `_BLANKS`
_BLANKS = {
    "origin": 0,
    "suspected": False,
    "phase": 0,
    "time": np.nan,
    "maintained": 0,
    "rejected": 0,
}


@dataclass(frozen=True)
class Fleet:
    """Rows are sorted by life and then by cycle. An engine has a life between any two overhauls."""

    of_lives: ClassVar[tuple[str, ...]] = ("units", "left", "known", "origin", "suspected")
    of_rows: ClassVar[tuple[str, ...]] = (
        "cycle",
        "settings",
        "sensors",
        "phase",
        "time",
        "maintained",
        "rejected",
    )

    units: Array
    """(lives,) the engine's id, as text. An engine's lives are adjacent, and in order."""
    lengths: Array
    """(lives,) rows in each history."""
    left: Array
    """(lives,) cycles left after the last row: a lower bound unless `known`."""
    known: Array
    """(lives,) whether `left` is exact."""
    cycle: Array
    """(rows,) age: cycles since the life began, or days if `in_days`."""
    settings: Array
    """(rows, settings), complete."""
    sensors: Array
    """(rows, sensors), NaN where a reading is missing."""

    origin: Array = _BLANK
    """What the records' own count of cycles is ahead of `cycle`."""
    suspected: Array = _BLANK
    """Whether it begins at an overhaul that only the readings show."""
    phase: Array = _BLANK
    """The code of the row's phase, below `PHASE_CODES`, which orders the rows of a cycle."""
    time: Array = _BLANK
    """Days since 1970, where the records have dates."""
    maintained: Array = _BLANK
    """How many maintenance events, such as washes, the life has had so far."""
    rejected: Array = _BLANK
    """How many of the row's readings were placeholders or absurd, and now count as missing."""
    in_days: bool = False
    lacks_settings: bool = False
    """The records have no settings at all, and `settings` is all zeros."""
    one_life_each: bool = False
    """The records' makers vouch that no engine was overhauled, as NASA does for its files."""

    def __post_init__(self) -> None:
        for name, blank in _BLANKS.items():
            if getattr(self, name) is _BLANK:
                size = len(self.units if name in self.of_lives else self.cycle)
                object.__setattr__(self, name, np.full(size, blank))

    @cached_property
    def first(self) -> Array:
        """(lives,) the row at which each history starts."""
        return np.asarray(np.cumsum(self.lengths) - self.lengths)

    @cached_property
    def last(self) -> Array:
        return np.asarray(self.first + self.lengths - 1)

    @cached_property
    def life(self) -> Array:
        """(rows,) the index of each row's life."""
        return self.by_row(np.arange(len(self.units)))

    @cached_property
    def seen(self) -> Array:
        """(rows,) how many rows of its history there are up to and including each."""
        return np.asarray(np.arange(1, len(self.cycle) + 1) - self.by_row(self.first))

    @cached_property
    def partial(self) -> Array:
        """(lives,) whether the history starts after the engine's first cycle."""
        return np.asarray(self.cycle[self.first] > 1)

    @property
    def fingerprint(self) -> str:
        always = self.lengths, self.left, self.known, self.cycle, self.settings, self.sensors
        return fingerprint(*always, *(each for each in (self.phase, self.maintained) if each.any()))

    def by_row(self, of_life: Array) -> Array:
        return np.repeat(of_life, self.lengths, axis=0)

    def labels(self, cap: float | None) -> tuple[Array, Array]:
        """Each row's remaining life, and whether that is exact rather than a lower bound."""
        remaining = self.by_row(self.cycle[self.last] + self.left) - self.cycle
        exact = self.by_row(self.known)
        if cap is None:
            return remaining, exact
        return np.minimum(remaining, cap), exact | (remaining >= cap)

    def mean_gaps(self, at: Array) -> Array:
        """For the rows `at`: cycles from one row to the next, on average so far, and at least 1."""
        steps = self.seen[at] - 1
        start = at - steps
        span = self.cycle[at] - self.cycle[start]
        return np.asarray(span / steps.clip(1)).clip(1)

    def select(self, lives: Array) -> Self:
        """The lives for which the mask `lives` is true."""
        return self._take(lives, self.by_row(lives), self.lengths[lives])

    def take(self, lives: Array) -> Self:
        """The lives at those positions, at a cost that does not grow with the rest of the fleet.

        If they are adjacent, their rows are not copied.
        """
        lengths = self.lengths[lives]
        if len(lives) and (np.diff(lives) == 1).all():
            return self._take(lives, slice(self.first[lives[0]], self.last[lives[-1]] + 1), lengths)
        before = np.cumsum(lengths) - lengths
        rows = np.repeat(self.first[lives] - before, lengths) + np.arange(lengths.sum())
        return self._take(lives, rows, lengths)

    def batches(self, lives: Array | None = None) -> list[Array]:
        """The positions `lives`, or all, a few whole engines at a time."""
        lives = np.arange(len(self.units)) if lives is None else lives
        if not len(lives):
            return []
        before = np.cumsum(self.lengths[lives]) - self.lengths[lives]
        engines = np.flatnonzero(np.r_[True, self.units[lives[1:]] != self.units[lives[:-1]]])
        return np.split(lives, engines[1:][np.diff(before[engines] // BATCH) > 0])

    @staticmethod
    def joined(parts: Iterable[Fleet], rows: int) -> Fleet:
        """One below another, `rows` in all. Only one part need be in memory beside the whole."""
        whole: dict[str, Any] = {}
        of_lives: dict[str, list[Array]] = {name: [] for name in (*Fleet.of_lives, "lengths")}
        end = 0
        for part in parts:
            start, end = end, end + len(part.cycle)
            of_rows = {name: getattr(part, name) for name in Fleet.of_rows}
            if not start:
                size = sum(own.nbytes for own in of_rows.values()) * rows // end
                require_memory(size, f"a fleet of {rows:,} rows")
            for name, own in of_rows.items():
                if not start:
                    whole[name] = np.empty((rows, *own.shape[1:]), own.dtype)
                whole[name][start:end] = own
            for name, earlier in of_lives.items():
                earlier.append(getattr(part, name))
        whole |= {name: np.concatenate(earlier) for name, earlier in of_lives.items()}
        return replace(part, **whole)

    def loaded(self) -> Fleet:
        """With its readings in memory, as those of any but a `LazyFleet` are."""
        return self

    def cut(self, starts: Array) -> Self:
        """Each history in pieces, as if a new record began at every row of the mask `starts`."""
        first = np.flatnonzero(starts | (self.seen == 1))
        lengths = np.diff(first, append=len(self.cycle))
        return self._regrouped(slice(None), lengths)

    def thin(self, kept: Array) -> Self:
        """Only the rows of the mask `kept`, and only the engines that have any."""
        rows = np.flatnonzero(kept)
        lengths = np.diff(np.searchsorted(rows, self.first), append=len(rows))
        return self._regrouped(rows, lengths[lengths > 0])

    def _regrouped(self, rows: Array | slice, lengths: Array) -> Self:
        last = np.cumsum(lengths) - 1
        last = last if isinstance(rows, slice) else rows[last]
        life = np.searchsorted(self.last, last)
        left = self.left[life] + self.cycle[self.last[life]] - self.cycle[last]
        return replace(self._take(life, rows, lengths), left=left)

    def _take(self, lives: Array, rows: Array | slice, lengths: Array) -> Self:
        taken = {name: getattr(self, name)[lives] for name in self.of_lives}
        taken |= {name: getattr(self, name)[rows] for name in self.of_rows}
        return replace(self, lengths=lengths, **taken)

    def recur(self, keep: Array, add: Array) -> Array:
        """x[row] = keep[row]·x[row − 1] + add[row] along each history, starting from x = add."""
        return scan(keep * (self.seen > 1), add)

    def average(self, values: Array, memory: float, at: Array | None = None) -> tuple[Array, Array]:
        """`Averages.over`, at those rows or at all."""
        return Averages(self.cycle, self.seen == 1, at).over(values, memory)

    def pairs(self, marked: Array, *, by_phase: bool = True) -> tuple[Array, Array]:
        """The earlier and the later of every two successive rows of a life that are both `marked`.

        A cycle's rows share some of their noise, so a row is paired within its own phase.
        """
        group = self.life * PHASE_CODES + self.phase * by_phase
        order = np.argsort(group, kind="stable")
        found = np.flatnonzero(
            (np.diff(group[order]) == 0) & marked[order[:-1]] & marked[order[1:]]
        )
        return order[found], order[found + 1]

    def latest(self, marked: Array, at: Array | None = None) -> Array:
        """For the rows `at`, or all: the life's last `marked` row so far, or −1 if it has none."""
        at, marks = np.arange(len(marked)) if at is None else at, np.r_[-1, np.flatnonzero(marked)]
        found = marks[np.searchsorted(marks, at, side="right") - 1]
        return np.asarray(np.where(found >= self.first[self.life[at]], found, -1))
