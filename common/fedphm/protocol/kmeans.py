"""K-means on rows that stay on their nodes: each step pools the moments of every cluster."""

from collections.abc import Callable

import numpy as np

from fedphm.protocol.moments import Moments
from fedphm.types import Array

_SETTLED = 1e-3  # a move of the centres that is not worth another step

Measure = Callable[[Array], Moments]
"""The pooled moments of the rows nearest to each of (centres, columns)."""


def nearest(points: Array, centres: Array) -> Array:
    """(points,) the index of the closest centre."""
    return np.asarray(((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1))


def kmeans(measure: Measure, centres: Array, most_steps: int) -> Array:
    for _ in range(most_steps):
        previous, centres = centres, measure(centres).mean
        if np.allclose(centres, previous, atol=_SETTLED):
            break
    return centres
