"""Engine histories as arrays, and the arithmetic that runs along all of them at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedphm.sums import Array, fingerprint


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

    def recur(self, keep: Array, add: Array) -> Array:
        """x[row] = keep[row]·x[row − 1] + add[row] along each history, starting from x = add."""
        result = add.copy()
        longest_first = np.argsort(-self.lengths, kind="stable")
        first, lengths = self.first[longest_first], self.lengths[longest_first]
        steps = np.arange(1, lengths.max(initial=0))
        for step, running in zip(steps, np.searchsorted(-lengths, -steps), strict=True):
            rows = first[:running] + step
            result[rows] += keep[rows] * result[rows - 1]
        return result

    def carry_forward(self, values: Array) -> Array:
        """`values` (rows, columns) with each NaN replaced by the engine's last reading, if any."""
        missing = np.isnan(values)
        if not missing.any():
            return values
        missing[self.first] = False
        latest = np.maximum.accumulate(np.where(missing, 0, np.arange(len(values))[:, None]))
        return np.take_along_axis(values, latest, axis=0)
