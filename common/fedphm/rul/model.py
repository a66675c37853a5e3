"""A trained remaining-life model, as users call it."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd

from fedphm.errors import ConfigError
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.evaluation.plots import engine_charts
from fedphm.rul.evaluation.test_fleet import TestFleet
from fedphm.rul.forecast_table import FleetForecast, cycle_rows, forecast_table, latest_rows, ranked
from fedphm.rul.models.base import RulModel
from fedphm.rul.models.distribution import COVERAGE
from fedphm.rul.models.evidence import Evidence
from fedphm.rul.operations.drivers import drivers_text, find_drivers
from fedphm.rul.operations.in_sample import in_sample
from fedphm.rul.records import Records
from fedphm.source import Source
from fedphm.task import Data, TrainedModel
from fedphm.types import Array, Metrics
from fedphm.views.charts import Chart

log = logging.getLogger(__name__)

_CANDIDATES = 50


class TrainedRulModel(TrainedModel):
    model: RulModel

    def predict(
        self,
        data: Data,
        all_cycles: bool = False,
        rank: bool = False,
        units: Sequence[str] | None = None,
        within: float | Sequence[float] | None = None,
        coverage: float | None = None,
        events: Data | None = None,
        explain: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """A row for each engine at its latest cycle, or with `all_cycles` at every cycle.

        With `rank`, the engine with the least life left at its latest cycle comes first. Each of
        `within` adds the chance of failing within that many cycles. `explain` adds, in each
        engine's last row, the sensors that shorten its forecast most.
        """
        if options:
            raise ConfigError(
                f"a remaining-life model has no option {', '.join(options)}; its options are "
                "all_cycles, rank, units, within, coverage, events and explain"
            )
        tables = self.predictions(data, all_cycles, units, within, coverage, events, explain)
        table = pd.concat(tables, ignore_index=True)
        return ranked(table) if rank else table

    def predictions(
        self,
        data: Data,
        all_cycles: bool = False,
        units: Sequence[str] | None = None,
        within: float | Sequence[float] | None = None,
        coverage: float | None = None,
        events: Data | None = None,
        explain: bool = False,
    ) -> Iterator[pd.DataFrame]:
        """`predict`'s table a few engines at a time, for when it is too large to hold."""
        horizons = np.ravel(() if within is None else within).tolist()
        coverage = COVERAGE if coverage is None else coverage
        self.check_terms(horizons, coverage)
        records = self.open(data, events)

        def table_of(fleet: Fleet) -> pd.DataFrame:
            rows = cycle_rows(fleet) if all_cycles else latest_rows(fleet)
            table = forecast_table(
                made := self.forecast(fleet, rows), horizons, coverage, records.calendar
            )
            if explain:
                drivers = find_drivers(self, made, records.columns)
                text = pd.Series(map(drivers_text, drivers), latest_rows(fleet))
                table["drivers"] = text.reindex(rows, fill_value="").to_numpy()
            return table

        return records.each(table_of, "forecasting", units)

    def evaluate(
        self, data: Source | str | os.PathLike[str], training: Source | None = None
    ) -> Metrics:
        """With `in_sample` added if the model trained on these engines, or may have.

        `training` is data that it is known to have trained on.
        """
        source = data if isinstance(data, Source) else Source(path=data)
        test = cast(TestFleet, self.test_set(source))
        figures = self.marked(self.score(test), source.simulated)
        if seen := in_sample(self, test.fleet, training):
            log.warning(
                "%s %s, and figures that are in-sample flatter a model; `fedphm backtest` "
                "forecasts each engine by a network that did not train on it",
                source.name,
                "holds engines that the model trained on"
                if seen == "yes"
                else "has the form of training data. The model may have trained on it",
            )
            figures["in_sample"] = seen
        return figures

    def check_terms(self, within: Sequence[float], coverage: float = COVERAGE) -> None:
        horizon, unit = self.model.horizon, self.model.time_unit
        if not 0 < coverage < 1:
            raise ConfigError(f"--coverage {coverage:g}: give a share between 0 and 1, such as 0.9")
        for each in within:
            if not each > 0:
                raise ConfigError(f"--within {each:g}: give a number of {unit} above 0")
            if each > horizon:
                raise ConfigError(
                    f"--within {each:g}: this model looks at most {horizon:.0f} {unit} ahead; "
                    f"ask for less, or train with --cap {np.ceil(each):.0f} or more"
                    + " and --labels piecewise"
                    * (not self.model.cap)
                )

    def open(self, data: Data, events: Data | None = None) -> Records:
        """Checked, and ready to be worked on in batches."""
        if not isinstance(data, pd.DataFrame | Source):
            data = Source(path=data)
        records = Records(data, self.model.config, events)
        self.model.check_phases(records.phase)
        _ = self.network  # built once, before threads share it
        return records

    def read(self, data: Data, events: Data | None = None) -> Fleet:
        """All the screened histories, in memory."""
        return self.open(data, events).whole()

    def read_training(self, source: Source) -> Fleet:
        """The lives that a node would train on, with how each ended."""
        fleet = cast(Fleet, self.task.read_training(source))
        self.model.check_phases(fleet.phase)
        return fleet

    def forecast(self, fleet: Fleet, rows: Array, *, withheld: bool = False) -> FleetForecast:
        """At those rows. With `withheld`, by the member whose fold each engine is in."""
        scaled = self.model.scale(fleet)
        evidence = Evidence.of(self.model, scaled, rows)
        folds = self.model.folds(evidence.input_units) if withheld else None
        forecast = self.model.forecast(evidence, self.network, self.calibration, folds)
        return FleetForecast(fleet, scaled, rows, evidence, forecast, self.simulated)

    def charts(self, source: Source, units: Sequence[str] | None) -> list[Chart]:
        mark = " (SIMULATED)" * (self.simulated or source.simulated)
        records = self.open(source)

        def table(rows: Callable[[Fleet], Array], units: Sequence[str] | None) -> pd.DataFrame:
            def of_batch(fleet: Fleet) -> pd.DataFrame:
                return forecast_table(self.forecast(fleet, rows(fleet)))

            return pd.concat(records.each(of_batch, "forecasting", units), ignore_index=True)

        # Only the engines that may be drawn need a forecast at every cycle.
        drawn = units or table(latest_rows, None).nsmallest(_CANDIDATES, "rul")["unit"].tolist()
        history = table(cycle_rows, drawn)
        return engine_charts(history, units, mark, self.model.time_unit)
