"""The trend model's features: where an engine's wear began, and how it has moved since.

Every feature of a row rests on that row and earlier ones alone. Time is counted in cycles, not
rows, and in shares of the cap, so that a fleet that lives ten times as long is treated alike.
"""

from collections.abc import Sequence

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array

_OF_THE_RECORD = 5  # features that describe the record rather than the wear


def feature_count(signals: int, memories: Sequence[float]) -> int:
    return (len(memories) + 1) * signals + _OF_THE_RECORD


def trend_features(
    fleet: Fleet,
    signals: Array,
    usable: Array,
    cap: int,
    oldest: float,
    memories: Sequence[float],
    first: float,
) -> Array:
    """(rows, features) in float32, from `signals` (rows, signals) at the `usable` rows.

    The baseline is only where the record begins. The network is told when that was and how much
    has been seen since, and is never led to take it for a healthy engine's.
    """
    count = signals.shape[1]
    features = np.empty((len(signals), feature_count(count, memories)), np.float32)
    weighted = np.column_stack([signals, np.ones(len(signals))]) * usable[:, None]
    start = fleet.by_row(fleet.cycle[fleet.first])
    step = np.diff(fleet.cycle, prepend=0).clip(0) / cap

    def average(keep: Array, rows: Array) -> tuple[Array, Array]:
        totals = fleet.recur(keep, rows)
        return totals[:, :-1] / np.maximum(totals[:, -1:], 1e-12), totals[:, -1]

    usable_so_far = fleet.recur(np.ones(len(step)), usable).round()
    early = (fleet.cycle - start < first * cap) | (usable_so_far == 1)
    baseline, _ = average(np.ones(len(step)), weighted * early[:, None])
    features[:, :count] = previous = baseline
    # Each average less the one before it: differences are slopes, and far less alike than levels.
    for index, memory in enumerate(memories, start=1):
        level, evidence = average(np.exp(-step / memory), weighted)
        features[:, index * count : (index + 1) * count] = level - previous
        previous = level
        if index == 2:
            features[:, -1] = np.log1p(evidence)

    age = fleet.cycle.clip(0, oldest)
    features[:, -5] = age / cap
    features[:, -4] = np.log1p(age)
    features[:, -3] = np.log1p(start.clip(0, oldest))
    features[:, -2] = np.log1p((fleet.cycle - start).clip(0, oldest))
    return features
