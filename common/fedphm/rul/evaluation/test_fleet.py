"""Scoring a model on test engines, under each named protocol."""

from collections.abc import Callable
from dataclasses import dataclass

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
from fedphm.rul.models.distribution import AgeOnly
from fedphm.rul.models.evidence import Evidence
from fedphm.task import TrainedModel
from fedphm.types import Array, Metrics
from fedphm.views.charts import Plot

_RISK_HORIZON = 30  # in NASA's cycles
COMMON_CAP = 125
"""The literature's cap. A fleet like NASA's is also scored under it, so that runs compare."""


@dataclass(frozen=True)
class TestFleet:
    fleet: Fleet

    @property
    def fingerprint(self) -> str:
        return self.fleet.fingerprint

    def scorer(self, model: RulModel) -> Callable[[TrainedModel], Metrics]:
        fleet, cap, every = self.fleet, model.cap, np.arange(len(self.fleet.cycle))
        evidence = Evidence.of(model, model.scale(fleet), every)
        by_age = AgeOnly(model.life_table, fleet.cycle).moments(model.limit)[0]
        common = model.score_unit == 1

        def metrics(
            predicted: Array, rows: Array, cap: int | None, *bounds: Array
        ) -> Metrics | None:
            labels, exact = fleet.labels(cap)
            rows = rows[exact[rows]]
            true, clipped = labels[rows], (each[rows].clip(0, cap) for each in (predicted, by_age))
            own, age_only = (
                error_metrics(error_sums(c, true, model.score_unit), cap) for c in clipped
            )
            if not (own and age_only):
                return None
            covered = interval_metrics(bounds[0][rows], bounds[1][rows], true) if bounds else {}
            return (
                own
                | {
                    "age_only_rmse": age_only["rmse"] if model.learned_from() else None,
                    "time_unit": model.time_unit,
                }
                | covered
            )

        def score(trained: TrainedModel) -> Metrics:
            forecast = model.forecast(evidence, trained.network, trained.calibration)
            mean, bounds, of_final = forecast.mean, tuple[Array, ...](), {}
            if trained.calibration:  # only a finished model has any, which keeps a round cheap
                bounds, within = forecast.interval(), _RISK_HORIZON * model.score_unit
                of_final = {
                    "alpha_lambda": alpha_lambda(fleet, mean, cap),
                    "prognostic_horizon": prognostic_horizon(fleet, mean, cap),
                    "risk": risk_metrics(fleet, forecast.risk(within), within),
                }
            return {
                "last_cycle": metrics(mean, fleet.last, cap, *bounds),
                "all_cycles": metrics(mean, every, cap, *bounds),
                "last_cycle_uncapped": metrics(mean, fleet.last, None),
                "last_cycle_common_cap": metrics(mean, fleet.last, COMMON_CAP) if common else None,
                "last_cycle_unsmoothed": metrics(
                    forecast.unsmoothed if model.smooths else mean, fleet.last, cap
                ),
                **of_final,
            }

        return score

    def plots(self, trained: TrainedModel) -> list[Plot]:
        model, every = trained.model, np.arange(len(self.fleet.cycle))
        evidence = Evidence.of(model, model.scale(self.fleet), every)
        forecast = model.forecast(evidence, trained.network, trained.calibration)
        return plots(self.fleet, forecast, model, _RISK_HORIZON * model.score_unit)
