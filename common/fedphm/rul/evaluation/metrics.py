"""Metrics of remaining-life forecasts. Errors are sums, which add up across nodes.

α–λ accuracy and the prognostic horizon are from Saxena et al., "Metrics for Offline Evaluation of
Prognostic Performance" (2010). Each counts only failed engines whose history gets far enough.
"""

import math

import numpy as np

from fedphm.protocol.sums import Schema, counts, per_row
from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array, Arrays, Metrics

MAX_ERROR = 1e9  # cycles
_MAX_EXPONENT = 100  # keeps NASA's score finite; reached at 1,000 cycles late

ERROR_SCHEMA: Schema = {
    "n": counts(),
    "absolute": per_row(high=MAX_ERROR),
    "squared": per_row(high=MAX_ERROR**2),
    "score": per_row(high=math.exp(_MAX_EXPONENT)),
}


def error_sums(predicted: Array, true: Array, score_unit: float = 1) -> Arrays:
    late = predicted - true
    # Saxena et al. (2008): a late forecast costs more than an early one.
    exponent = np.minimum(np.where(late < 0, -late / 13, late / 10) / score_unit, _MAX_EXPONENT)
    sums = {
        "n": len(late),
        "absolute": np.abs(late).sum(),
        "squared": np.square(late).sum(),
        "score": np.expm1(exponent).sum(),
    }
    return {name: np.asarray(total, np.float64) for name, total in sums.items()}


def error_metrics(sums: Arrays, cap: int | None) -> Metrics | None:
    n = int(sums["n"])
    if not n:
        return None
    mse = float(sums["squared"]) / n
    return {
        "rmse": math.sqrt(mse),
        "mae": float(sums["absolute"]) / n,
        "mse": mse,
        "score": float(sums["score"]),
        "n": n,
        "cap": cap,
    }


_ALPHA = 0.2  # of the remaining life
_LAMBDAS = (0.5, 0.75, 0.9)
_HORIZON_ALPHA = 0.1  # of the whole life


def interval_metrics(low: Array, high: Array, true: Array) -> Metrics:
    covered = (low <= true) & (true <= high)
    return {"coverage": float(covered.mean()), "width": float((high - low).mean())}


def alpha_lambda(fleet: Fleet, forecast: Array, cap: int | None) -> Metrics:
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


def prognostic_horizon(fleet: Fleet, forecast: Array, cap: int | None) -> Metrics:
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


def failures_within(fleet: Fleet, within: float) -> tuple[Array, Array]:
    """(rows,) whether the engine failed within that many cycles, and whether that is known."""
    remaining, exact = fleet.labels(None)
    return remaining <= within, exact | (remaining > within)


def risk_metrics(fleet: Fleet, risk: Array, within: float) -> Metrics | None:
    """The Brier score, and its skill beside always answering the share that failed."""
    failed, known = failures_within(fleet, within)
    if not (known.any() and (chance := failed[known].var())):
        return None
    brier = float(np.square(risk - failed)[known].mean())
    return {
        "horizon": within,
        "brier": brier,
        "brier_skill": 1 - brier / float(chance),
        "n": int(known.sum()),
    }
