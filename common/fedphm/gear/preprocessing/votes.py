"""Pooling text and sets through sums: bits are put to a majority vote, and values are counted."""

import hashlib

import numpy as np

from fedphm.protocol.sums import Sum, merge_sparse_bins
from fedphm.types import Array, Arrays

CONDITION_BINS = 4096


def ballot(bits: int) -> Sum:
    return Sum(shape=(bits,), low=0, high=1, whole=True)


def vote(content: bytes, length: int) -> Array:
    """A `ballot` of the first `length` bytes of `content`."""
    padded = content[:length].ljust(length, b"\0")
    return np.unpackbits(np.frombuffer(padded, np.uint8)).astype(np.float64)


def majority(votes: Array, nodes: Array) -> bytes | None:
    """What most nodes voted, bit by bit. None if any bit is tied."""
    return None if (2 * votes == nodes).any() else np.packbits(2 * votes > nodes).tobytes()


def occurring_bins(bins: Array, named: Array, min_rows: int, rng: np.random.Generator) -> Array:
    """Counts of the `bins` that are not `named` yet, with sparse ones merged.

    Each node merges in an order of its own, so that a bin which is sparse at every node is still
    likely to be named by one of them. No bin is named that holds nothing.
    """
    histogram = np.bincount(bins, minlength=len(named)) * ~named
    order, merged = rng.permutation(len(named)), np.zeros(len(named))
    merged[order] = merge_sparse_bins(histogram[order], min_rows)
    return merged


def condition_bins(conditions: Array, stats: Arrays) -> Array:
    """(recordings,) a hash of each speed and torque, since no range of them is known ahead."""
    grid = np.rint(np.arcsinh(conditions * 100) / stats["constants/condition_step"]).astype("<i8")
    cells, index = np.unique(grid, axis=0, return_inverse=True)
    hashes = [int.from_bytes(hashlib.sha256(cell.tobytes()).digest()) for cell in cells]
    return np.array([each % len(stats["familiar"]) for each in hashes])[index]
