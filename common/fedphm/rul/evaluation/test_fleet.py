"""Scoring a model on test engines, under each named protocol."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.rul.evaluation.metrics import (
    alpha_lambda,
    error_metrics,
    error_sums,
    interval_metrics,
    prognostic_horizon,
    risk_metrics,
)
from fedphm.rul.evaluation.plots import plots
from fedphm.rul.models.base import RulModel
from fedphm.rul.models.distribution import AgeOnly, Forecast
from fedphm.rul.models.evidence import Evidence
from fedphm.task import TrainedModel
from fedphm.types import Array, Metrics
from fedphm.views.charts import Plot

_MOST_IN_A_ROUND = 8192  # rows, evenly spaced, beside each engine's last
_RISK_HORIZON = 30  # in NASA's cycles
COMMON_CAP = 125
"""The literature's cap. A fleet like NASA's is also scored under it, so that runs compare."""


class _Rows:
    """Some rows of a test fleet, each life's last among them, and how forecasts do on them."""

    def __init__(self, model: RulModel, fleet: Fleet, rows: Array) -> None:
        self._model, self._fleet, self._rows = model, fleet, rows
        self._evidence = Evidence.of(model, model.scale(fleet), rows)
        self._by_age = AgeOnly(model.life_table, fleet.cycle[rows]).moments(model.limit)[0]
        self._left, self._known = (each[rows] for each in fleet.labels(None))

    def forecast(self, trained: TrainedModel) -> Forecast:
        return self._model.forecast(self._evidence, trained.network, trained.calibration)

    def protocols(self, forecast: Forecast, *bounds: Array) -> Metrics:
        model, mean, cap = self._model, forecast.mean, self._model.cap
        every, last = np.arange(len(mean)), np.searchsorted(self._rows, self._fleet.last)
        common = self._metrics(mean, last, COMMON_CAP) if model.score_unit == 1 else None
        unsmoothed = forecast.unsmoothed if model.smooths else mean
        return {
            "last_cycle": self._metrics(mean, last, cap, *bounds),
            "all_cycles": self._metrics(mean, every, cap, *bounds),
            "last_cycle_uncapped": self._metrics(mean, last, None),
            "last_cycle_common_cap": common,
            "last_cycle_unsmoothed": self._metrics(unsmoothed, last, cap),
        }

    def _metrics(self, mean: Array, at: Array, cap: int | None, *bounds: Array) -> Metrics | None:
        model, limit = self._model, cap or np.inf
        at = at[self._known[at] | (self._left[at] >= limit)]
        true = np.minimum(self._left[at], limit)
        own, age_only = (
            error_metrics(error_sums(each[at].clip(0, cap), true, model.score_unit), cap)
            for each in (mean, self._by_age)
        )
        if not (own and age_only):
            return None
        return own | {
            "age_only_rmse": age_only["rmse"] if model.learned_from() else None,
            "time_unit": model.time_unit,
            **(interval_metrics(bounds[0][at], bounds[1][at], true) if bounds else {}),
        }


@dataclass(frozen=True)
class TestFleet:
    fleet: Fleet

    @property
    def fingerprint(self) -> str:
        return self.fleet.fingerprint

    def scorer(self, model: RulModel) -> Callable[[TrainedModel], Metrics]:
        """Only a finished model has a calibration. Until then a sample keeps each round cheap."""
        fleet, count = self.fleet, len(self.fleet.cycle)
        model.check_phases(fleet.phase)

        @cache
        def rows(step: int) -> _Rows:
            return _Rows(model, fleet, np.union1d(np.arange(0, count, step), fleet.last))

        def score(trained: TrainedModel) -> Metrics:
            if not trained.calibration:
                some = rows(1 if model.smooths else -(-count // _MOST_IN_A_ROUND))
                return some.protocols(some.forecast(trained))
            forecast, within = rows(1).forecast(trained), _RISK_HORIZON * model.score_unit
            bounds = (each.round(2) for each in forecast.interval())  # as `predict` prints them
            return rows(1).protocols(forecast, *bounds) | {
                "alpha_lambda": alpha_lambda(fleet, forecast.mean, model.cap),
                "prognostic_horizon": prognostic_horizon(fleet, forecast.mean, model.cap),
                "risk": risk_metrics(fleet, forecast.risk(within), within),
            }

        return score

    def plots(self, trained: TrainedModel) -> list[Plot]:
        model, every = trained.model, np.arange(len(self.fleet.cycle))
        forecast = _Rows(model, self.fleet, every).forecast(trained)
        return plots(self.fleet, forecast, model, _RISK_HORIZON * model.score_unit)
