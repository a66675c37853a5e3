"""What a node reports of a round's training: its update, and a vote for the update's length.

The votes add up to a histogram, from which the server takes the median length without learning
whose update was how long.
"""

import math

import numpy as np

from fedphm.config import RunConfig
from fedphm.protocol.postprocessors import AnyPostProcessor, longest, postprocess
from fedphm.protocol.sums import Schema, Sum, counts
from fedphm.types import MAX_ROWS, Array, Arrays

MAX_UPDATE = 2.0**10
"""The furthest that a node may move one weight in one round."""

LENGTHS = 2 ** np.arange(-20, 20.5, 0.5)
"""The histogram's bins, each by the longest update that it holds."""

_RESOLUTION = 2.0**-29  # of the bound on an update's length; finer than float32


def length_schema(config: RunConfig) -> Schema:
    return {
        "lengths": Sum(shape=LENGTHS.shape, low=0, high=_heaviest(config), whole=True),
        "aggregation_weight": Sum(shape=(), low=1, high=_heaviest(config), whole=True),
    }


def update_schema(config: RunConfig, size: int, steps: tuple[AnyPostProcessor, ...]) -> Schema:
    """A node sends its change to the weights times its aggregation weight, so that both add up."""
    # A power of two, with room for rounding, so that it fills secure aggregation's digits.
    furthest = 2.0 ** math.ceil(math.log2(min(1.01 * longest(steps), MAX_UPDATE)))
    resolution = None if math.isinf(longest(steps)) else furthest * _RESOLUTION
    reach = furthest * _heaviest(config)
    return length_schema(config) | {
        "update": Sum(shape=(size,), low=-reach, high=reach, dtype="float32", step=resolution),
        "rows": counts(),
        "clipped": Sum(shape=(), low=0, high=1, whole=True),
    }


def length_sums(config: RunConfig, update: Array, rows: int) -> Arrays:
    """The vote is the aggregation weight down to a power of two: a bin may hold only one node's."""
    votes, weight = np.zeros(len(LENGTHS)), _aggregation_weight(config, rows)
    place = np.searchsorted(LENGTHS[:-1], np.linalg.norm(update))
    votes[place] = 2 ** math.floor(math.log2(weight))
    return {"lengths": votes, "aggregation_weight": np.array(float(weight))}


def update_sums(
    config: RunConfig, update: Array, rows: int, steps: tuple[AnyPostProcessor, ...]
) -> Arrays:
    weight = _aggregation_weight(config, rows)
    return length_sums(config, update, rows) | {
        "update": (postprocess(update, steps) * weight).astype(np.float32),
        "rows": np.array(float(rows)),
        "clipped": np.array(float(np.linalg.norm(update) > longest(steps))),
    }


def _aggregation_weight(config: RunConfig, rows: int) -> int:
    return rows if config.weighting == "rows" else 1


def _heaviest(config: RunConfig) -> int:
    return _aggregation_weight(config, MAX_ROWS)
