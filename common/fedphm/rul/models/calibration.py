"""Fitting the network's distributions to what happened to engines that it did not train on.

Nodes count residuals, in units of the network's own scale, and apart for lives that had ended and
for those that had only lasted so long. The server then finds, by censored likelihood, how much
wider the distribution must be for each kind of history and band of forecasts. That keeps coverage
near its aim for a fleet like the federation's. It is no guarantee, least of all for one engine.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fedphm.protocol.sums import Schema, per_row
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.models.distribution import Logistic
from fedphm.types import Array

SPARSE = 4  # rows of a usual history for each of a sparse one
_EDGES = np.sinh(np.linspace(-5, 5, 65)) / 2  # of the bins of residuals
_MOST_GROUPS = 200
_SPREADS = np.geomspace(0.05, 20, 61)
_OFFSETS = np.sinh(np.linspace(-3, 3, 31))
_BORROWED = 1.5  # lives' worth of a wider class's residuals, so that a thin class leans on it


def history_kinds(fleet: Fleet, pieces: Sequence[int], usual_gap: float) -> Array:
    """(rows,) by length. The last kind starts from new, and has most of the rows that are usual."""
    from_new = fleet.by_row(fleet.cycle[fleet.first] <= round(usual_gap))
    whole = from_new & (2 * fleet.seen * usual_gap > fleet.cycle)
    return np.where(whole, len(pieces), np.searchsorted(pieces[:-1], fleet.seen))


@dataclass(frozen=True)
class Calibration:
    spread: Array
    """(kinds, bands) the factor on the network's scale."""
    offset: Array
    """(kinds, bands) what is added to its location, in that scale."""
    trust: Array
    """The network's weight beside the forecast from age alone."""
    sparse_spread: Array | float = 1.0
    """A further factor on the scale, for a history whose gaps are `SPARSE` times the usual."""

    def apply(self, own: Logistic, kind: Array, band: Array, gap: Array) -> Logistic:
        """`band` (rows,) may lie between two. A `gap` of up to twice the usual changes nothing."""
        below = band.astype(int).clip(max=self.spread.shape[1] - 2)
        spread, offset = (
            table[kind, below] + (band - below) * (table[kind, below + 1] - table[kind, below])
            for table in (self.spread, self.offset)
        )
        sparseness = np.interp(gap, (2, SPARSE), (0, 1))
        spread = spread * self.sparse_spread**sparseness
        return replace(own, location=own.location + offset * own.scale, scale=spread * own.scale)


def residual_schema(kinds: int, bands: int) -> Schema:
    return {"residuals": per_row(kinds, bands, 2, len(_EDGES) - 1, high=1)}


def count_residuals(
    residuals: Array, exact: Array, band: Array, bands: int, min_rows: int
) -> Array:
    """(bands, 2, bins): first those that are only lower bounds, and then the exact ones.

    Where either sort is too few to report, both are left out, or the rest would mislead.
    """
    histogram = np.zeros((bands, 2, len(_EDGES) - 1))
    for index in np.unique(band):
        sorts = [residuals[(band == index) & (exact == sort)] for sort in (False, True)]
        fewer, more = sorted(map(len, sorts))
        if fewer >= min_rows or fewer <= more / 20:
            histogram[index] = [_blurred(each, min_rows) for each in sorts]
    return histogram


def _blurred(residuals: Array, min_rows: int) -> Array:
    """A histogram from which no single residual can be read back.

    Sorted residuals go in groups of `min_rows` or more, and each group is spread evenly over the
    span that has its mean and variance.
    """
    groups = min(len(residuals) // min_rows, _MOST_GROUPS)
    if not groups:
        return np.zeros(len(_EDGES) - 1)
    residuals, starts = np.sort(residuals), np.arange(groups) * len(residuals) // groups
    sizes = np.diff(starts, append=len(residuals))
    mean, square = (np.add.reduceat(residuals**power, starts) / sizes for power in (1, 2))
    span = np.sqrt(12 * np.abs(square - mean**2)) + 1e-9
    below = np.clip((_EDGES[1:-1, None] - mean) / span + 0.5, 0, 1)
    return np.asarray(np.diff(below, axis=0, prepend=0, append=1) @ sizes)


def fit_spread(histogram: Array, failures: float, *, offsets: bool) -> tuple[Array, Array]:
    """The likeliest `spread` and `offset`, given that many failures behind the `histogram`."""
    offset, spread = (grid.ravel() for grid in np.meshgrid(_OFFSETS if offsets else [0], _SPREADS))
    edges = np.concatenate([[-np.inf], _EDGES[1:-1], [np.inf]])[:, None]
    beyond = np.exp(-np.logaddexp(0, (edges - offset) / spread))
    chance = np.stack([(beyond[:-1] + beyond[1:]) / 2, -np.diff(beyond, axis=0)])
    likelihood = np.tensordot(histogram, np.log(chance + 1e-5), axes=2)

    rows = histogram.sum(axis=(2, 3))[..., None]
    borrowed = max(10, _BORROWED * rows.mean() / failures * 10)
    mean = likelihood.sum(axis=(0, 1)) / rows.sum()
    mean = (likelihood.sum(axis=0) + borrowed * mean) / (rows.sum(axis=0) + borrowed)
    best = (likelihood + borrowed * mean).argmax(axis=-1)
    return spread[best] * (1 + 1 / failures), offset[best]  # few failures understate the spread
