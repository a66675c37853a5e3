"""Engine histories as arrays, and the arithmetic that runs along all of them at once."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedphm.types import Array, fingerprint


@dataclass(frozen=True)
class Fleet:
    """Rows are sorted by engine and then by cycle."""

    units: Array
    """(engines,) ids, as text."""
    lengths: Array
    """(engines,) rows in each history."""
    left: Array
    """(engines,) cycles left after the last row: a lower bound unless `known`."""
    known: Array
    """(engines,) whether `left` is exact."""
    cycle: Array
    """(rows,) cycles since new."""
    settings: Array
    """(rows, settings), complete."""
    sensors: Array
    """(rows, sensors), NaN where a reading is missing."""

    @cached_property
    def first(self) -> Array:
        """(engines,) the row at which each history starts."""
        return np.asarray(np.cumsum(self.lengths) - self.lengths)

    @cached_property
    def last(self) -> Array:
        return np.asarray(self.first + self.lengths - 1)

    @cached_property
    def engine(self) -> Array:
        """(rows,) the index of each row's engine."""
        return self.by_row(np.arange(len(self.units)))

    @cached_property
    def seen(self) -> Array:
        """(rows,) how many rows of its history there are up to and including each."""
        return np.asarray(np.arange(1, len(self.cycle) + 1) - self.by_row(self.first))

    @cached_property
    def partial(self) -> Array:
        """(engines,) whether the history starts after the engine's first cycle."""
        return np.asarray(self.cycle[self.first] > 1)

    @property
    def fingerprint(self) -> str:
        return fingerprint(
            self.lengths, self.left, self.known, self.cycle, self.settings, self.sensors
        )

    def by_row(self, of_engine: Array) -> Array:
        return np.repeat(of_engine, self.lengths, axis=0)

    def labels(self, cap: int | None) -> tuple[Array, Array]:
        """Each row's remaining life, and whether that is exact rather than a lower bound."""
        remaining = self.by_row(self.cycle[self.last] + self.left) - self.cycle
        exact = self.by_row(self.known)
        if cap is None:
            return remaining, exact
        return np.minimum(remaining, cap), exact | (remaining >= cap)

    def select(self, engines: Array) -> "Fleet":
        """The engines for which the mask `engines` is true."""
        rows = self.by_row(engines)
        return Fleet(
            self.units[engines],
            self.lengths[engines],
            self.left[engines],
            self.known[engines],
            self.cycle[rows],
            self.settings[rows],
            self.sensors[rows],
        )

    def cut(self, starts: Array) -> "Fleet":
        """Each history in pieces, as if a new record began at every row of the mask `starts`."""
        first = np.union1d(self.first, np.flatnonzero(starts))
        lengths = np.diff(first, append=len(self.cycle))
        return self._regrouped(np.arange(len(self.cycle)), lengths)

    def thin(self, kept: Array) -> "Fleet":
        """Only the rows of the mask `kept`, and only the engines that have any."""
        lengths = np.bincount(self.engine[kept])
        return self._regrouped(np.flatnonzero(kept), lengths[lengths > 0])

    def _regrouped(self, rows: Array, lengths: Array) -> "Fleet":
        last = rows[np.cumsum(lengths) - 1]
        engine = self.engine[last]
        return Fleet(
            self.units[engine],
            lengths,
            self.left[engine] + self.cycle[self.last[engine]] - self.cycle[last],
            self.known[engine],
            self.cycle[rows],
            self.settings[rows],
            self.sensors[rows],
        )

    def recur(self, keep: Array, add: Array) -> Array:
        """x[row] = keep[row]·x[row − 1] + add[row] along each history, starting from x = add.

        Rows are laid out in a square and scanned twice, so the loops are short for any fleet.
        """
        rows = len(add)
        side = math.isqrt(rows) + 1
        factor: Array = np.zeros(side * side)
        total = np.zeros((side * side, *add.shape[1:]))
        factor[:rows], total[:rows] = keep, add
        factor[self.first] = 0
        factor = factor.reshape(side, side, *[1] * (add.ndim - 1))
        square = total.reshape(side, side, *add.shape[1:])
        for column in range(1, side):
            square[:, column] += factor[:, column] * square[:, column - 1]
        factor = np.cumprod(factor, axis=1)
        for line in range(1, side):
            square[line] += factor[line] * square[line - 1, -1]
        return total[:rows]

    def carry_forward(self, values: Array) -> Array:
        """`values` (rows, columns) with each NaN replaced by the engine's last reading, if any."""
        missing = np.isnan(values)
        if not missing.any():
            return values
        missing[self.first] = False
        latest = np.maximum.accumulate(np.where(missing, 0, np.arange(len(values))[:, None]))
        return np.take_along_axis(values, latest, axis=0)
