"""Errors of remaining-life forecasts, as sums that add up across nodes."""

import math

import numpy as np

from fedphm.sums import Array, Arrays, Schema, counts, per_row
from fedphm.task import Figures

_MAX_ERROR = 1e7  # cycles
_MAX_EXPONENT = 100  # keeps NASA's score finite; reached at 1,000 cycles late

ERROR_SCHEMA: Schema = {
    "n": counts(),
    "absolute": per_row(high=_MAX_ERROR),
    "squared": per_row(high=_MAX_ERROR**2),
    "score": per_row(high=math.exp(_MAX_EXPONENT)),
}


def error_sums(predicted: Array, true: Array) -> Arrays:
    late = predicted - true
    # Saxena et al. (2008): a late forecast costs more than an early one.
    exponent = np.minimum(np.where(late < 0, -late / 13, late / 10), _MAX_EXPONENT)
    sums = {
        "n": len(late),
        "absolute": np.abs(late).sum(),
        "squared": np.square(late).sum(),
        "score": np.expm1(exponent).sum(),
    }
    return {name: np.asarray(total, np.float64) for name, total in sums.items()}


def error_figures(sums: Arrays, cap: int | None) -> Figures | None:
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
