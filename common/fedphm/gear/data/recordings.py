"""Recordings and their features, whatever form they were read from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedphm.types import Array, fingerprint

UNLABELLED = -1


@dataclass(frozen=True)
class Recordings:
    """A row is a segment, and a recording's rows are adjacent. A table gives each one row."""

    ids: Array
    """(recordings,) strings."""
    level: Array
    conditions: Array
    """(recordings, 2) speed and torque."""
    lengths: Array
    """(recordings,) rows of each."""
    names: tuple[str, ...]
    features: Array
    """(rows, names) in float32."""
    identity: str = ""
    """Of the data set that these are a share of, if they are one."""

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def first(self) -> Array:
        return np.asarray(np.cumsum(self.lengths) - self.lengths)

    @cached_property
    def owner(self) -> Array:
        """(rows,) each row's recording."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.level, self.conditions, self.lengths, self.features)

    def columns(self, rows: slice) -> Array:
        """Those rows' features, and then their speed and torque, in float64."""
        return np.hstack([self.features[rows], self.conditions[self.owner[rows]]])

    def mean(self, by_row: Array) -> Array:
        """(members, rows, values) to each recording's mean, (members, recordings, values)."""
        totals = np.add.reduceat(by_row, self.first, axis=1, dtype=np.float64)
        return np.asarray(totals / self.lengths[:, None])

    def thinned(self, most: int) -> Recordings:
        """With at most `most` rows of each recording, evenly spaced."""
        stride = -(-self.lengths // most)
        position = np.arange(len(self.owner)) - self.first[self.owner]
        kept = position % stride[self.owner] == 0
        return replace(self, lengths=-(-self.lengths // stride), features=self.features[kept])
