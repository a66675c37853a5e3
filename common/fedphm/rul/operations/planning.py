"""How many engines will have to come off in each period, and how many spares cover that."""

from functools import lru_cache

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import ndtri

from fedphm.rul.models.base import RulModel
from fedphm.types import Array

SERVICE_LEVEL = 0.95
_DRAWS = 1000
_UNCOUNTED = 100  # failures that a model is taken to have learnt from, if it does not say
_MOST_SHARED = 0.3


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
    return float(min(_MOST_SHARED, 1 / max(failures, 1)))


def plan(risks: Array, shared: float, turnaround: int | None = None) -> list[Period]:
    """`risks` is (periods, engines): the chance of failing by the end of each period.

    Futures are drawn from a one-factor Gaussian copula. A removed engine is a spare again
    `turnaround` periods after its own, or never. One that is fitted is taken not to fail.
    """
    luck = _luck(risks.shape[1], shared)
    thresholds = ndtri(risks.clip(0, 1)).astype(np.float32)
    so_far = np.array([(luck < each[:, None]).sum(axis=0, dtype=np.int32) for each in thresholds])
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
def _luck(engines: int, shared: float) -> Array:
    """(engines, draws) standard normal, and the same each time so that a plan does not flicker."""
    luck = np.random.default_rng(0).standard_normal((engines, _DRAWS), np.float32)
    luck *= np.sqrt(1 - shared)
    luck += np.sqrt(shared) * ndtri((np.arange(_DRAWS) + 0.5) / _DRAWS)
    return luck
