"""How good forecasts are on engines of which some have not failed, as sums that add up."""

import math

import numpy as np

from fedphm.protocol.sums import Schema, per_row
from fedphm.rul.evaluation.metrics import ERROR_SCHEMA, MAX_ERROR, error_metrics, error_sums
from fedphm.rul.models.distribution import Distribution, Forecast
from fedphm.types import Array, Arrays, Metrics

_PAIRS = 4  # for each row, in the concordance
_STEPS = 100  # to the horizon: the precision at which the log score takes a life

VALIDATION_SCHEMA: Schema = ERROR_SCHEMA | {
    "age_only_squared": per_row(high=MAX_ERROR**2),
    "log_score": per_row(low=-1, high=20),
    "age_only_log_score": per_row(low=-1, high=20),
    "pairs": per_row(high=_PAIRS),
    "in_order": per_row(high=_PAIRS),
}


def validation_sums(
    forecast: Forecast, lives: Array, exact: Array, score_unit: float, rng: np.random.Generator
) -> Arrays:
    """`lives` are uncapped, and only lower bounds where not `exact`.

    Errors over ended lives alone would flatter a young fleet. So where a life is still open, a
    forecast's error is what its own distribution expects, given that the engine has lasted.
    """
    cap, step = forecast.cap, forecast.horizon / _STEPS
    lives, ended = np.minimum(lives, cap), exact & (lives < cap)
    still_open = ~exact & (lives < cap)

    def errors(mean: Array, distribution: Distribution) -> Arrays:
        true, variance = (
            distribution.moments(cap, lives) if still_open.any() else (lives, 0 * lives)
        )
        sums = error_sums(mean, np.where(still_open, true, lives), score_unit)
        return sums | {"squared": sums["squared"] + variance[still_open].sum()}

    first, second = rng.integers(len(lives), size=(2, _PAIRS * len(lives)))
    comparable = ended[first] & (lives[first] < lives[second])
    order = np.sign(forecast.mean[second] - forecast.mean[first])[comparable]
    sums = errors(forecast.mean, forecast.network) | {
        "age_only_squared": errors(forecast.age_only.moments(cap)[0], forecast.age_only)["squared"],
        "log_score": forecast.network.log_score(lives, ended, step).sum(),
        "age_only_log_score": forecast.age_only.log_score(lives, ended, step).sum(),
        "pairs": len(order),
        "in_order": (order.sum() + len(order)) / 2,
    }
    return {name: np.asarray(total, np.float64) for name, total in sums.items()}


def validation_metrics(sums: Arrays, cap: int | None) -> Metrics | None:
    if not (errors := error_metrics(sums, cap)):
        return None
    return errors | {
        "age_only_rmse": math.sqrt(sums["age_only_squared"] / errors["n"]),
        **{name: float(sums[name]) / errors["n"] for name in ("log_score", "age_only_log_score")},
        "concordance": float(sums["in_order"] / sums["pairs"]) if sums["pairs"] else None,
    }
