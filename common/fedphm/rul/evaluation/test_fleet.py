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
)
from fedphm.rul.evaluation.plots import plots
from fedphm.rul.models.base import RulModel
from fedphm.task import TrainedModel
from fedphm.types import Array, Metrics
from fedphm.views.charts import Plot

COMMON_CAP = 125
"""The literature's cap. Every run is also scored under it, so that any two can be compared."""


@dataclass(frozen=True)
class TestFleet:
    fleet: Fleet

    @property
    def fingerprint(self) -> str:
        return self.fleet.fingerprint

    def scorer(self, model: RulModel) -> Callable[[TrainedModel], Metrics]:
        fleet, cap = self.fleet, model.config.label_cap
        inputs, every = model.inputs_of(fleet), np.arange(len(fleet.cycle))

        def metrics(
            predicted: Array, rows: Array, cap: int | None, bounds: tuple[Array, ...] = ()
        ) -> Metrics | None:
            labels, exact = fleet.labels(cap)
            rows = rows[exact[rows]]
            errors = error_metrics(error_sums(predicted[rows], labels[rows]), cap)
            if errors and bounds:
                errors |= interval_metrics(bounds[0][rows], bounds[1][rows], labels[rows])
            return errors

        def score(trained: TrainedModel) -> Metrics:
            forecast = model.forecast(fleet, inputs, trained.network)
            bounds: tuple[Array, ...] = ()
            along_histories = {}
            if trained.calibration:  # only a finished model has any, which keeps a round cheap
                bounds = model.error_classes.interval(fleet, forecast, trained.calibration)
                along_histories = {
                    "alpha_lambda": alpha_lambda(fleet, forecast.rul, cap),
                    "prognostic_horizon": prognostic_horizon(fleet, forecast.rul, cap),
                }
            return {
                "last_cycle": metrics(forecast.rul, fleet.last, cap, bounds),
                "all_cycles": metrics(forecast.rul, every, cap, bounds),
                "last_cycle_uncapped": metrics(forecast.rul, fleet.last, None),
                "last_cycle_common_cap": metrics(
                    np.minimum(forecast.rul, COMMON_CAP), fleet.last, COMMON_CAP
                ),
                "last_cycle_unsmoothed": metrics(forecast.raw, fleet.last, cap),
                **along_histories,
            }

        return score

    def plots(self, trained: TrainedModel) -> list[Plot]:
        fleet, model = self.fleet, trained.model
        forecast = model.forecast(fleet, model.inputs_of(fleet), trained.network)
        bounds = model.error_classes.interval(fleet, forecast, trained.calibration)
        return plots(fleet, forecast, bounds, model.config.label_cap)
