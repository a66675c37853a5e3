"""Histories of wear signals, and drawing a round's worth of them at a cost that does not grow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array

_ROWS_A_LIFE = 300  # to which a longer history is merged: still several for the shortest memory
_UNMERGED = 0.1  # share of long histories of which single rows are drawn instead


@dataclass(frozen=True, kw_only=True)
class Wear(Fleet):
    """A fleet whose `sensors` are wear signals, and whose `settings` are those that show duty."""

    of_rows = (*Fleet.of_rows, "merged")

    merged: Array
    """(rows,) of how many recorded rows, up to its cycle, each is the mean."""

    @classmethod
    def of(cls, fleet: Fleet, signals: Array, duty: Array) -> Self:
        lives = fleet.units, fleet.lengths, fleet.left, fleet.known
        rows = fleet.cycle, duty, signals
        return cls(*lives, *rows, maintained=fleet.maintained, merged=np.ones(len(signals)))

    def draw(self, rng: np.random.Generator, rows: int) -> Wear:
        """About that many rows of random lives, which repeat if they are too few.

        Averages are all that the model takes from a history, so rows that are merged give nearly
        the features of the rows themselves.
        """
        stride = -(-len(self.cycle) // (_ROWS_A_LIFE * len(self.units)))
        count = -(-rows * stride * len(self.units) // len(self.cycle))
        lives = np.resize(rng.permutation(len(self.units)), count)
        whole = self.lengths[lives]
        lengths = -(-whole // stride)

        # Single rows, from anywhere between a short stretch and the whole life.
        single = rng.random(count) < _UNMERGED
        span = np.where(single, lengths * (whole / lengths) ** rng.random(count), whole).astype(int)
        start = self.first[lives] + rng.integers(whole - span + 1)

        def by_row(of_life: Array) -> Array:
            return np.repeat(of_life, lengths)

        place = np.arange(lengths.sum()) - by_row(np.cumsum(lengths) - lengths)
        ends = by_row(start) + place * by_row(span - 1) // by_row((lengths - 1).clip(1))
        merged = np.where(by_row(single) | (place == 0), 1, np.diff(ends, prepend=0))
        means = (self._totals[ends + 1] - self._totals[ends + 1 - merged]) / merged[:, None]
        unseen = self.cycle[self.last[lives]] - self.cycle[ends[np.cumsum(lengths) - 1]]
        return Wear(
            units=self.units[lives],
            lengths=lengths,
            left=self.left[lives] + unseen,
            known=self.known[lives],
            cycle=self.cycle[ends],
            settings=means[:, : self.settings.shape[1]],
            sensors=means[:, self.settings.shape[1] :],
            maintained=self.maintained[ends],
            merged=merged,
        )

    @cached_property
    def _totals(self) -> Array:
        """(rows + 1, settings + signals) over the rows before each."""
        return np.pad(np.hstack([self.settings, self.sensors]), ((1, 0), (0, 0))).cumsum(0, float)
