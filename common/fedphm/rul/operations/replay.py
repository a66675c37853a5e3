"""Forecasts for the past, each by a network that did not train on the engine, beside the truth."""

from typing import TYPE_CHECKING

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.rul.models.base import RulModel
from fedphm.rul.models.folds import NO_FOLD
from fedphm.types import Array

if TYPE_CHECKING:
    from fedphm.rul.forecast_table import FleetForecast
    from fedphm.rul.model import TrainedRulModel

_MOST_WEIGHT = 20
_ABOVE_ZERO = 1e-9


def withholds(model: RulModel) -> bool:
    """Whether an engine's id tells which network did not train on it. Not so in 0.1.0."""
    return "fold_salt" in model.stats


def withheld_lives(model: RulModel, fleet: Fleet) -> Array:
    """(lives,) whether each can be replayed."""
    if not withholds(model):
        return np.ones(len(fleet.units), bool)
    return np.asarray(model.folds(fleet.units) != NO_FOLD)


def replay(trained: TrainedRulModel, fleet: Fleet, rows: Array) -> FleetForecast:
    return trained.forecast(fleet, rows, withheld=withholds(trained.model))


def outcome_weights(left: Array, exact: Array, counts: Array | float = 1.0) -> Array:
    """(rows,) 0 where the life `left` is only a lower bound, and else 1 or more.

    Short lives are the first to become known, so errors over known lives alone would favour a
    gloomy model. Each known row therefore also stands for those that were not watched for as long:
    inverse probability of censoring weights. `counts` is how many rows each stands for already.
    """
    counts = np.broadcast_to(counts, left.shape)
    _, at = np.unique(left, return_inverse=True)
    known, lost = (np.bincount(at, counts * which) for which in (exact, ~exact))
    at_risk = np.cumsum((known + lost)[::-1])[::-1] - known
    watched = np.cumprod(np.r_[1, 1 - lost / at_risk.clip(_ABOVE_ZERO)])[:-1]
    return np.asarray(counts * exact / watched.clip(1 / _MOST_WEIGHT)[at])
