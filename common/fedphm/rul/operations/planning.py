"""How many engines will have to come off in each period, and how many spares cover that."""

from functools import lru_cache

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import ndtri

from fedphm.rul.models.base import RulModel
from fedphm.types import Array

SERVICE_LEVEL = 0.95
_DRAWS = 1000
_CERTAIN = 1e-5  # an engine whose risk is this near to 0 or 1 needs no draws
# These two are what models trained on different simulated fleets showed on new engines.
_SHARED = 3  # over the failures that a model was calibrated on
_PERSISTENCE = 2 / 3  # horizons ahead over which a model errs in one direction
_UNCOUNTED = 100  # failures that a model is taken to have learnt from, if it does not say
_MOST_SHARED = 0.5


class Count(BaseModel):
    """With its 90% band."""

    expected: float
    low: int
    high: int


class Period(BaseModel):
    removals: Count
    so_far: Count = Field(description="In this period and all before it.")
    spares: int = Field(description="Enough until this period ends, 19 times in 20.")


def shared_error(model: RulModel) -> float:
    """The share of a forecast's uncertainty that is the model's own, and so is every engine's.

    It shrinks with the failures that the intervals were set on, as the variance of a mean does.
    In a large fleet it is most of the band, since the engines' own luck averages out.
    """
    failures = model.learned_from().get("failures", _UNCOUNTED) * model.withheld_share
    return float(min(_MOST_SHARED, _SHARED / max(failures, 1)))


def plan(
    risks: Array, shared: float, step: float = 0, turnaround: int | None = None
) -> list[Period]:
    """`risks` is (periods, engines): the chance of failing by the end of each period.

    Futures are drawn from a one-factor Gaussian copula. A period is `step` of the model's horizon.
    A removed engine is a spare again `turnaround` periods after its own, or never.
    """
    luck, errors = _luck(risks.shape[1]), _model_errors(len(risks), step) * np.sqrt(shared)
    so_far = np.empty((len(risks), _DRAWS), int)
    for period, (risk, error) in enumerate(zip(risks, errors, strict=True)):
        open_ = (risk > _CERTAIN) & (risk < 1 - _CERTAIN)
        drawn = luck[open_] * np.float32(np.sqrt(1 - shared))
        drawn += error.astype(np.float32)
        failed = drawn < ndtri(risk[open_, None]).astype(np.float32)
        so_far[period] = failed.sum(axis=0, dtype=np.int32) + (risk >= 1 - _CERTAIN).sum()
    so_far = np.maximum.accumulate(so_far)

    in_shop = so_far.copy()
    if turnaround is not None:
        in_shop[turnaround + 1 :] -= so_far[: -turnaround - 1]
    spares = np.quantile(np.maximum.accumulate(in_shop), SERVICE_LEVEL, 1, method="higher")
    expected = risks.sum(axis=1)
    removals = _counts(np.diff(expected, prepend=0), np.diff(so_far, axis=0, prepend=0))
    return [
        Period(removals=each, so_far=total, spares=needed)
        for each, total, needed in zip(removals, _counts(expected, so_far), spares, strict=True)
    ]


def _counts(expected: Array, drawn: Array) -> list[Count]:
    low, high = np.quantile(drawn, [1 - SERVICE_LEVEL, SERVICE_LEVEL], 1, method="nearest")
    return [
        Count(expected=round(mean, 2), low=least, high=most)
        for mean, least, most in zip(expected, low, high, strict=True)
    ]


@lru_cache(maxsize=1)
def _luck(engines: int) -> Array:
    """(engines, draws) standard normal, and the same each time so that a plan does not flicker."""
    return np.random.default_rng(0).standard_normal((engines, _DRAWS), np.float32)


def _model_errors(periods: int, step: float) -> Array:
    """(periods, draws) standard normal, and alike in periods that are close."""
    errors = np.random.default_rng(1).standard_normal((periods, _DRAWS))
    kept = np.exp(-step / _PERSISTENCE)
    for period in range(1, periods):
        errors[period] = kept * errors[period - 1] + np.sqrt(1 - kept**2) * errors[period]
    return errors
