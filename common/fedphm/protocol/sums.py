"""What nodes report: arrays of declared shape and range, which mean something when added up."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from fedphm.document import Document
from fedphm.types import MAX_ROWS, Array, Arrays


class Sum(Document):
    """One array of a reply. Both sides check it, and secure aggregation sizes its digits by it."""

    shape: tuple[int, ...]
    low: float
    high: float
    whole: bool = False
    dtype: Literal["float64", "float32"] = "float64"
    step: float | None = Field(None, gt=0)
    """The finest difference that matters, where fewer digits than usual will do."""


Schema = dict[str, Sum]


def counts(*shape: int) -> Sum:
    return Sum(shape=shape, low=0, high=MAX_ROWS, whole=True)


def per_row(*shape: int, low: float = 0, high: float) -> Sum:
    """A sum over rows, each of which adds between `low` and `high`."""
    return Sum(shape=shape, low=low * MAX_ROWS, high=high * MAX_ROWS)


def schema_of_total(schema: Schema, nodes: int) -> Schema:
    return {
        name: Sum(shape=s.shape, low=s.low * nodes, high=s.high * nodes, whole=s.whole)
        for name, s in schema.items()
    }


def find_fault(sums: Mapping[str, Array], schema: Schema) -> str | None:
    """What makes `sums` unusable, in words that quote none of its values."""
    if sums.keys() != schema.keys():
        return f"wrong keys: expected {', '.join(sorted(schema)) or 'none'}"
    for name, declared in schema.items():
        values = sums[name]
        if values.shape != declared.shape or values.dtype != declared.dtype:
            return f"wrong shape or type of {name}: expected {declared.shape} {declared.dtype}"
        if not np.isfinite(values).all():
            return f"NaN or infinity in {name}"
        outside = ((values < declared.low) | (values > declared.high)).any()
        if declared.whole and (outside or (values % 1).any()):
            return f"an absurd count in {name}"
        if outside:
            return f"{name} is outside its bounds, {declared.low:g} to {declared.high:g}"
    return None


def add_up(replies: Sequence[Arrays]) -> Arrays:
    """Totals in float64. Rounding depends on order, so callers sort by node name."""
    return {
        name: np.asarray(np.sum([reply[name] for reply in replies], axis=0, dtype=np.float64))
        for name in replies[0]
    }


def merge_sparse_bins(histogram: Array, min_rows: int) -> Array:
    """Move counts towards the end of the last axis until no bin holds fewer than `min_rows`.

    A histogram with too few rows in all comes back empty.
    """
    merged = np.zeros(histogram.shape)
    for index in np.ndindex(histogram.shape[:-1]):
        bins, carried, last_full = merged[index], 0.0, None
        occupied = np.flatnonzero(histogram[index])
        for position in occupied:
            carried += histogram[index][position]
            if carried >= min_rows:
                bins[position], carried, last_full = carried, 0.0, position
        if carried and last_full is not None:
            bins[occupied[-1]], bins[last_full] = carried + bins[last_full], 0
    return merged
