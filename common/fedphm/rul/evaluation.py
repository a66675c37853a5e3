"""Scoring a model on test engines, under each named protocol."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fedphm.charts import Exhibit
from fedphm.rul.config import RulConfig
from fedphm.rul.exhibits import exhibits
from fedphm.rul.fleet import Fleet
from fedphm.rul.forecaster import forecaster_for
from fedphm.rul.intervals import interval
from fedphm.rul.metrics import error_figures, error_sums
from fedphm.rul.prognostics import alpha_lambda, interval_figures, prognostic_horizon
from fedphm.sums import Array, Arrays
from fedphm.task import Figures, Model, TestSet

COMMON_CAP = 125
"""The literature's cap. Every run is also scored under it, so that any two can be compared."""


@dataclass(frozen=True)
class TestFleet(TestSet):
    fleet: Fleet
    config: RulConfig

    @property
    def fingerprint(self) -> str:
        return self.fleet.fingerprint

    def scorer(self, stats: Arrays) -> Callable[[Model], Figures]:
        fleet, cap = self.fleet, self.config.label_cap
        forecaster = forecaster_for(self.config, stats)
        inputs = forecaster.inputs(fleet)
        every = np.arange(len(fleet.cycle))

        def figures(
            predicted: Array, rows: Array, cap: int | None, bounds: tuple[Array, ...] = ()
        ) -> Figures | None:
            labels, exact = fleet.labels(cap)
            rows = rows[exact[rows]]
            errors = error_figures(error_sums(predicted[rows], labels[rows]), cap)
            if errors and bounds:
                errors |= interval_figures(bounds[0][rows], bounds[1][rows], labels[rows])
            return errors

        def score(model: Model) -> Figures:
            forecast = forecaster.forecast(fleet, inputs, model.network)
            bounds: tuple[Array, ...] = ()
            along_histories = {}
            if model.calibration:  # only a finished model has any, which keeps a round cheap
                bounds = interval(fleet, forecast, model.calibration, cap, forecaster.horizon)
                along_histories = {
                    "alpha_lambda": alpha_lambda(fleet, forecast.rul, cap),
                    "prognostic_horizon": prognostic_horizon(fleet, forecast.rul, cap),
                }
            return {
                "last_cycle": figures(forecast.rul, fleet.last, cap, bounds),
                "all_cycles": figures(forecast.rul, every, cap, bounds),
                "last_cycle_uncapped": figures(forecast.rul, fleet.last, None),
                "last_cycle_common_cap": figures(
                    np.minimum(forecast.rul, COMMON_CAP), fleet.last, COMMON_CAP
                ),
                "last_cycle_unsmoothed": figures(forecast.raw, fleet.last, cap),
                **along_histories,
            }

        return score

    def exhibits(self, model: Model) -> list[Exhibit]:
        fleet, cap = self.fleet, self.config.label_cap
        forecaster = forecaster_for(self.config, model.stats)
        forecast = forecaster.forecast(fleet, forecaster.inputs(fleet), model.network)
        bounds = interval(fleet, forecast, model.calibration, cap, forecaster.horizon)
        return exhibits(fleet, forecast, bounds, cap)
