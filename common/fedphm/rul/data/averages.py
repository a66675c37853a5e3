"""Exponential averages along all of a fleet's histories at once."""

import numpy as np
lazy from scipy.linalg.lapack import dtbtrs

from fedphm.types import Array


class Averages:
    """At the rows `at`, or at all. Where few are wanted, the rows between are summed first."""

    def __init__(
        self, cycle: Array, starts: Array, at: Array | None, weights: Array | float = 1.0
    ) -> None:
        """`starts` (rows,) marks the first row of each history."""
        self._picked: Array | slice = slice(None) if at is None else at
        self._weights, self._stretches = weights, None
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
        totals = np.empty((values.shape[1] + 1, len(self._steps)))
        if self._stretches is None:
            totals[:-1], totals[-1] = values.T * self._weights, self._weights
        else:
            firsts, before_the_end = self._stretches
            weights = np.exp(before_the_end / memory) * self._weights
            totals[:-1] = np.add.reduceat(values * weights[:, None], firsts).T
            totals[-1] = np.add.reduceat(weights, firsts)
        totals = scan(np.exp(-self._steps / memory) * self._goes_on, totals.T)[self._picked]
        return totals[:, :-1] / totals[:, -1:], totals[:, -1]


def scan(keep: Array, add: Array) -> Array:
    """x[row] = keep[row]·x[row − 1] + add[row], which LAPACK solves as a bidiagonal system."""
    if not add.size:
        return np.zeros(add.shape)
    bands = np.zeros((2, len(add)), order="F")
    bands[1, :-1] = -keep[1:]
    solution, _ = dtbtrs(bands, add.reshape(len(add), -1), uplo="L", diag="U")
    return np.asarray(solution.reshape(add.shape))
