"""The paper's Kalman filter over each engine's forecasts.

The filter's gains do not depend on the data. They are computed once, the model file keeps
them, and they are applied to all engines together. The filter is linear, so running it in cycles
equals the paper's running it on RUL/Rc.
"""

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array

PROCESS_NOISE = 1 / 209
MEASUREMENT_NOISE = 0.09
_SETTLED = 100  # cycles, after which the gain no longer changes in float64


def kalman_gains() -> Array:
    """(2, cycles) the gain at each cycle, from a new engine and from a first forecast."""
    gains = np.empty((2, _SETTLED))
    for start, variance in enumerate((0.0, MEASUREMENT_NOISE)):
        for cycle in range(_SETTLED):
            variance += PROCESS_NOISE
            gains[start, cycle] = variance / (variance + MEASUREMENT_NOISE)
            variance *= 1 - gains[start, cycle]
    return gains


def smooth(
    fleet: Fleet,
    forecasts: Array,
    gains: Array,
    healthy: float | None,
    step: float = 1,
    worn: float = 0,
) -> Array:
    """Filter `forecasts` (rows,), with a step of the filter every `step` cycles.

    A history from new starts at `healthy`, unless its first forecast is below `worn`, as when a
    record counts from its own first row. Any other starts at its own first forecast. Where
    cycles are skipped, the next forecast stands in for each, so that sparse data adds no lag.
    """
    from_new = ~fleet.partial & (healthy is not None) & (forecasts[fleet.first].clip(0) >= worn)
    steps = (fleet.cycle - fleet.by_row(fleet.cycle[fleet.first] - from_new)) / step

    log_kept = np.log1p(-gains)
    cumulative = np.pad(np.cumsum(log_kept, axis=1), ((0, 0), (1, 0)))
    table, within = (
        fleet.by_row(np.where(from_new, 0, 1)),
        np.minimum(steps, gains.shape[1] - 1).astype(int),
    )
    kept_since_start = cumulative[table, within] + (steps - within) * log_kept[table, within]
    kept_in_step = np.diff(kept_since_start, prepend=0)
    kept_in_step[fleet.first] = kept_since_start[fleet.first]

    keep = np.exp(kept_in_step)
    add = (1 - keep) * forecasts
    add[fleet.first] += keep[fleet.first] * np.where(from_new, healthy or 0, forecasts[fleet.first])
    return fleet.recur(keep, add)
