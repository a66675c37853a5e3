"""Taking some of a large fleet's lives without a pass over all its rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array

_BATCH = 200_000  # rows, which bounds the memory that a forecast takes


def take_lives(fleet: Fleet, lives: Array) -> Fleet:
    """Those at the positions `lives`, in that order."""
    lengths = fleet.lengths[lives]
    before = np.cumsum(lengths) - lengths
    rows = np.repeat(fleet.first[lives] - before, lengths) + np.arange(lengths.sum())
    taken = {name: getattr(fleet, name)[lives] for name in fleet.of_lives}
    taken |= {name: getattr(fleet, name)[rows] for name in fleet.of_rows}
    return replace(fleet, lengths=lengths, **taken)


def batches(fleet: Fleet, lives: Array) -> Iterator[tuple[Array, Fleet]]:
    """The positions `lives` a few at a time, each with its part of the fleet."""
    batch = np.cumsum(fleet.lengths[lives]) // _BATCH
    for number in np.unique(batch):
        yield lives[batch == number], take_lives(fleet, lives[batch == number])
