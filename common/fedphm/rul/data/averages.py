"""Exponential averages along all of a fleet's histories at once."""

import math

import numpy as np

from fedphm.types import Array


class Averages:
    """At the rows `at`, or at all. Where few are wanted, the rows between are summed first."""

    def __init__(self, cycle: Array, starts: Array, at: Array | None) -> None:
        """`starts` (rows,) marks the first row of each history."""
        self._picked: Array | slice = slice(None) if at is None else at
        self._stretches = None
        if at is not None and len(at) < len(cycle) / 3:
            is_end = np.roll(starts, -1)
            is_end[at] = True
            ends, self._picked = np.flatnonzero(is_end), np.cumsum(is_end)[at] - 1
            sizes = np.diff(ends, prepend=-1)
            self._stretches = ends - sizes + 1, cycle - np.repeat(cycle[ends], sizes)
            cycle, starts = cycle[ends], starts[ends - sizes + 1]
        self._steps, self._goes_on = np.diff(cycle, prepend=0).clip(0), ~starts

    def over(self, values: Array, memory: float) -> tuple[Array, Array]:
        """The average of (rows, columns) over `memory` cycles, and how many rows it is worth."""
        totals = np.ones((len(self._steps), values.shape[1] + 1))
        if self._stretches is None:
            totals[:, :-1] = values
        else:
            firsts, before_the_end = self._stretches
            weights = np.exp(before_the_end / memory)
            totals[:, :-1] = np.add.reduceat(values * weights[:, None], firsts)
            totals[:, -1] = np.add.reduceat(weights, firsts)
        totals = scan(np.exp(-self._steps / memory) * self._goes_on, totals)[self._picked]
        return totals[:, :-1] / totals[:, -1:], totals[:, -1]


def scan(keep: Array, add: Array) -> Array:
    """x[row] = keep[row]·x[row − 1] + add[row].

    Rows are laid out in a square and scanned twice, so the loops are short for any fleet.
    """
    rows = len(add)
    side = math.isqrt(rows) + 1
    factor: Array = np.zeros(side * side)
    total = np.zeros((side * side, *add.shape[1:]))
    factor[:rows], total[:rows] = keep, add
    factor = factor.reshape(side, side, *[1] * (add.ndim - 1))
    square = total.reshape(side, side, *add.shape[1:])
    for column in range(1, side):
        square[:, column] += factor[:, column] * square[:, column - 1]
    factor = np.cumprod(factor, axis=1)
    for line in range(1, side):
        square[line] += factor[line] * square[line - 1, -1]
    return total[:rows]
