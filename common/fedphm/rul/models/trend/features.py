"""The trend model's features: where an engine's wear began, and how it has moved since.

Every feature of a row rests on that row and earlier ones alone. Time is counted in cycles, not
rows, and in shares of a time scale, so that a fleet that lives ten times as long is treated alike.
"""

from collections.abc import Sequence

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array

MAINTENANCE_FEATURES = 2
_OF_THE_RECORD = 5  # features that describe the record rather than the wear


def feature_count(signals: int, memories: Sequence[float]) -> int:
    return (len(memories) + 1) * signals + _OF_THE_RECORD


def trend_features(
    fleet: Fleet,
    signals: Array,
    time_scale: float,
    oldest: float,
    memories: Sequence[float],
    first: float,
) -> Array:
    """(rows, features) in float32, from `signals` (rows, signals).

    The baseline is only where the record begins. The network is told when that was and how much
    has been seen since, and is never led to take it for a healthy engine's.
    """
    count = signals.shape[1]
    features = np.empty((len(signals), feature_count(count, memories)), np.float32)
    start = fleet.by_row(fleet.cycle[fleet.first])
    early = np.column_stack([signals, np.ones(len(signals))])
    early[fleet.cycle - start >= first * time_scale] = 0
    totals = fleet.recur(np.ones(len(signals)), early)
    features[:, :count] = previous = totals[:, :-1] / totals[:, -1:]
    # Each average less the one before it: differences are slopes, and far less alike than levels.
    for index, memory in enumerate(memories, start=1):
        level, rows = fleet.average(signals, memory * time_scale)
        features[:, index * count : (index + 1) * count] = level - previous
        previous = level
        if index == 2:
            features[:, -1] = np.log1p(rows)

    age = fleet.cycle.clip(0, oldest)
    features[:, -5] = age / time_scale
    features[:, -4] = np.log1p(age)
    features[:, -3] = np.log1p(start.clip(0, oldest))
    features[:, -2] = np.log1p((fleet.cycle - start).clip(0, oldest))
    return features


def duty_features(fleet: Fleet, settings: Array, recent: float) -> Array:
    """How the engine has been used, so far and of late: means of the settings in the mask."""
    return np.hstack([fleet.average(fleet.settings[:, settings], m)[0] for m in (np.inf, recent)])


def maintenance_features(fleet: Fleet) -> Array:
    """How often the life has had maintenance, and how long ago, as far as its record shows."""
    latest = fleet.latest((fleet.seen == 1) | (np.diff(fleet.maintained, prepend=0) > 0))
    return np.column_stack([fleet.maintained, fleet.cycle - fleet.cycle[latest]])
