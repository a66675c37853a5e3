"""The bound to which nodes shorten their updates, and the check that they did.

The bound follows a pooled median of lengths, after Andrew et al., "Differentially Private Learning
with Adaptive Clipping" (2021). Both rest on totals, so plain and secure runs are one algorithm.
"""

import math

import numpy as np
from pydantic import BaseModel

from fedphm.config import RunConfig
from fedphm.learning.schedule import learning_rate
from fedphm.protocol.updates import LENGTHS
from fedphm.types import Arrays

CLIP_AT = 3  # in median lengths
_FREE_STEPS = 20  # of Adam, each of which moves a weight by up to about the learning rate
_ROUNDING = 1e-3  # of the bound


class Lengths(BaseModel):
    """The median length of the nodes' updates."""

    first: float
    """In the first round that was measured, divided by its learning rate."""
    latest: float

    def bound(self, config: RunConfig, round_number: int, size: int) -> float:
        """For a model of `size` weights.

        Nodes with nothing left to learn stand still, while the one that holds all the failures
        keeps moving. So the bound never falls below the pace at which the run began, nor below
        what a few honest steps can cover.
        """
        free = _FREE_STEPS * math.sqrt(size) if config.optimizer == "adam" else 0
        least = learning_rate(config, round_number) * max(CLIP_AT * self.first, free)
        return max(CLIP_AT * self.latest, least)


def median_length(totals: Arrays) -> float:
    cumulative = np.cumsum(totals["lengths"])
    return float(LENGTHS[np.searchsorted(cumulative, cumulative[-1] / 2)])


def find_miscount(sums: Arrays) -> str | None:
    weight = sums["aggregation_weight"]
    return None if weight / 2 < sums["lengths"].sum() <= weight else "an absurd count in lengths"


def find_excess(config: RunConfig, bound: float, sums: Arrays) -> str | None:
    """What is absurd about one node's update or about a total, if anything.

    A sum of updates is no longer than the sum of their lengths, which the votes give.
    """
    votes, weight = sums["lengths"], float(sums["aggregation_weight"])
    rounded_down = 2 if config.weighting == "rows" else 1
    allowed = min(rounded_down * votes @ np.minimum(LENGTHS, bound), weight * bound)
    length = np.linalg.norm(sums["update"].astype(np.float64))
    if length > allowed + _ROUNDING * weight * bound:
        return "an update far longer than was declared or allowed"
    return find_miscount(sums)
