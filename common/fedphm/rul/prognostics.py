"""How good forecasts are along each engine's history, for engines whose failure is known.

Both measures are from Saxena et al., "Metrics for Offline Evaluation of Prognostic Performance"
(2010). Test histories stop short of failure, so each counts only engines that get far enough.
"""

import numpy as np

from fedphm.rul.fleet import Fleet
from fedphm.sums import Array
from fedphm.task import Figures

_ALPHA = 0.2  # of the remaining life
_LAMBDAS = (0.5, 0.75, 0.9)
_HORIZON_ALPHA = 0.1  # of the whole life


def interval_figures(low: Array, high: Array, true: Array) -> Figures:
    covered = (low <= true) & (true <= high)
    return {"coverage": float(covered.mean()), "width": float((high - low).mean())}


def alpha_lambda(fleet: Fleet, forecast: Array, cap: int | None) -> Figures:
    """The share of engines forecast within ±α, a share λ of the way from first row to failure."""
    labels, _ = fleet.labels(cap)
    close = np.abs(forecast - labels) <= _ALPHA * labels
    start, end = fleet.cycle[fleet.first], fleet.cycle[fleet.last]
    points = []
    for share in _LAMBDAS:
        moment = start + share * (end + fleet.left - start)
        rows_by_then = np.add.reduceat(fleet.cycle <= fleet.by_row(moment), fleet.first, dtype=int)
        hits = close[fleet.first + rows_by_then - 1][fleet.known & (end >= moment)]
        accuracy = float(hits.mean()) if len(hits) else None
        points.append({"lambda": share, "accuracy": accuracy, "n": len(hits)})
    return {"alpha": _ALPHA, "cap": cap, "at": points}


def prognostic_horizon(fleet: Fleet, forecast: Array, cap: int | None) -> Figures:
    """Cycles before failure from which the forecast stays within ±α of the true, uncapped life.

    It is 0 for an engine whose last forecast is outside. Those that end above the cap do not count.
    """
    remaining, _ = fleet.labels(None)
    life = fleet.cycle[fleet.last] + fleet.left
    outside = np.abs(forecast - remaining) > fleet.by_row(_HORIZON_ALPHA * life)
    last_miss = np.maximum.reduceat(np.where(outside, fleet.seen, 0), fleet.first)
    settled = np.minimum(fleet.first + last_miss, fleet.last)
    horizons = np.where(last_miss < fleet.lengths, remaining[settled], 0)
    horizons = horizons[fleet.known & (fleet.left < (cap or np.inf))]
    return {
        "alpha": _HORIZON_ALPHA,
        "mean": float(horizons.mean()) if len(horizons) else None,
        "median": float(np.median(horizons)) if len(horizons) else None,
        "n": len(horizons),
    }
