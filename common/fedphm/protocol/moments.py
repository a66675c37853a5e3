"""Means and standard deviations of pooled data, from sums alone.

Nodes sum deviations from a pivot. A first pass about zero finds the mean, and a second about that
mean finds the variance without the cancellation that raw sums of squares suffer.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedphm.protocol.sums import Schema, counts, per_row
from fedphm.types import MAX_READING, Array, Arrays

_CONSTANT = 1e-9  # a spread below this share of the mean is rounding


@dataclass(frozen=True)
class Moments:
    """Each array is (groups, columns). Where `count` is 0 the mean is the pivot."""

    count: Array
    mean: Array
    std: Array

    @classmethod
    def from_sums(cls, sums: Arrays, pivot: Array) -> Self:
        rows = np.maximum(sums["count"], 1)
        shift = sums["deviations"] / rows
        variance = np.maximum(sums["squares"] / rows - shift**2, 0)
        return cls(sums["count"], pivot + shift, np.sqrt(variance))

    @property
    def scale(self) -> Array:
        """What to divide by for a z-score: the standard deviation, or 1 for a constant."""
        return np.where(self.std > _CONSTANT * np.abs(self.mean), self.std, 1.0)


def moment_schema(pivot: Array) -> Schema:
    reach = 2 * MAX_READING
    return {
        "count": counts(*pivot.shape),
        "deviations": per_row(*pivot.shape, low=-reach, high=reach),
        "squares": per_row(*pivot.shape, high=reach**2),
    }


def moment_sums(values: Array, groups: Array | None, pivot: Array, min_rows: int) -> Arrays:
    """Sum `values` (rows, columns) about `pivot` (groups, columns), passing over NaN.

    Whatever rests on fewer than `min_rows` readings is reported as nothing at all.
    """
    count, total, squares = np.zeros((3, *pivot.shape))
    for group, centre in enumerate(pivot):
        deviations = (values if groups is None else values[groups == group]) - centre
        missing = np.isnan(deviations)
        deviations[missing] = 0
        count[group] = len(deviations) - missing.sum(axis=0)
        total[group] = deviations.sum(axis=0)
        squares[group] = np.einsum("rc,rc->c", deviations, deviations)
    enough = count >= min_rows
    return {"count": count * enough, "deviations": total * enough, "squares": squares * enough}
