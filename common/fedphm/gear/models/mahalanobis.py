"""How far a segment lies from every level that a member has learned.

The Mahalanobis distance in the last hidden layer, after Lee et al., "A Simple Unified Framework
for Detecting Out-of-Distribution Samples and Adversarial Attacks" (2018). It needs only sums.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from fedphm.protocol.sums import Schema, counts, per_row
from fedphm.types import Array, Arrays

if TYPE_CHECKING:
    from fedphm.learning.network import Network

_RIDGE = 0.1  # of the mean variance


def gaussian_schema(members: int, levels: int, width: int) -> Schema:
    return {
        "count": counts(members, levels),
        "sums": per_row(members, levels, width, low=-1, high=1),
        "products": per_row(members, width, width, low=-1, high=1),
    }


def gaussian_sums(hidden: Array, belongs: Array, min_rows: int) -> Arrays:
    """`hidden` is (members, rows, width), and `belongs` a (members, rows, levels) mask."""
    belongs = belongs & (belongs.sum(axis=1, keepdims=True) >= min_rows)
    sums, products = [], []
    for values, mask in zip(hidden, belongs, strict=True):
        counted = mask.any(axis=1)
        values = values[counted].astype(np.float64)
        sums.append(mask[counted].T @ values)
        products.append(values.T @ values)
    count = belongs.sum(axis=1, dtype=np.float64)
    return {"count": count, "sums": np.array(sums), "products": np.array(products)}


@dataclass(frozen=True)
class ClassGaussians:
    """Where each member puts each level, and the one scatter that its levels share."""

    known: Array
    """(members, levels)"""
    centres: Array
    """(members, levels, width), whitened."""
    whitener: Array
    """(members, width, width)"""

    @classmethod
    def from_sums(cls, totals: Arrays) -> Self:
        count = totals["count"]
        centres = totals["sums"] / np.maximum(count, 1)[..., None]
        scatter = totals["products"] - centres.mT @ totals["sums"]
        variance, axes = np.linalg.eigh(scatter / np.maximum(count.sum(axis=1), 1)[:, None, None])
        variance = variance.clip(1e-12)
        variance += _RIDGE * variance.mean(axis=1, keepdims=True)
        whitener = axes / np.sqrt(variance)[:, None]
        return cls(count > 0, centres @ whitener, whitener)

    def distance(self, hidden: Array) -> Array:
        """(members, rows) the log of the squared distance to the nearest level."""
        each = []
        for values, known, centres, whitener in zip(hidden, *vars(self).values(), strict=True):
            points, centres = values @ whitener, centres[known]
            beyond = np.vecdot(centres, centres) - 2 * points @ centres.T
            each.append(np.vecdot(points, points) + beyond.min(axis=1, initial=np.inf))
        return np.asarray(np.log(np.clip(each, 1e-6, 1e12)))


def directions(inputs: Array, network: Network) -> Array:
    """(members, rows, width) the last hidden layer, as unit vectors."""
    hidden = network.infer(inputs, hidden=True)
    return np.asarray(hidden / np.linalg.norm(hidden, axis=2, keepdims=True).clip(1e-12))
