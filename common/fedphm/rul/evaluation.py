"""Scoring a model on test engines, under each named protocol."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fedphm.charts import Exhibit
from fedphm.rul.config import RulConfig
from fedphm.rul.exhibits import exhibits
from fedphm.rul.fleet import Fleet
from fedphm.rul.forecaster import Forecaster
from fedphm.rul.metrics import error_figures, error_sums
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
        forecaster = Forecaster(self.config, stats)
        inputs = forecaster.inputs(fleet)
        every = np.arange(len(fleet.cycle))

        def figures(predicted: Array, rows: Array, cap: int | None) -> Figures | None:
            labels, exact = fleet.labels(cap)
            rows = rows[exact[rows]]
            return error_figures(error_sums(predicted[rows], labels[rows]), cap)

        def score(model: Model) -> Figures:
            forecast = forecaster.forecast(fleet, inputs, model.network)
            return {
                "last_cycle": figures(forecast.rul, fleet.last, cap),
                "all_cycles": figures(forecast.rul, every, cap),
                "last_cycle_uncapped": figures(forecast.rul, fleet.last, None),
                "last_cycle_common_cap": figures(
                    np.minimum(forecast.rul, COMMON_CAP), fleet.last, COMMON_CAP
                ),
                "last_cycle_unsmoothed": figures(forecast.raw, fleet.last, cap),
            }

        return score

    def exhibits(self, model: Model) -> list[Exhibit]:
        forecaster = Forecaster(self.config, model.stats)
        forecast = forecaster.forecast(self.fleet, forecaster.inputs(self.fleet), model.network)
        return exhibits(self.fleet, forecast, self.config.label_cap)
