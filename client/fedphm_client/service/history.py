"""One engine's past: its forecasts, its events, and how each of its sensors has moved."""

from functools import cached_property
from typing import Any

import numpy as np

from fedphm.rul.forecast_table import cycle_rows, forecast_table
from fedphm.rul.operations.drivers import Trends, own_units
from fedphm.types import Array
from fedphm.views.charts import Chart, Series
from fedphm.views.charts import Event as Mark
from fedphm_client.service.outlook import Outlook, as_records
from fedphm_client.service.schema import Event, Sensor, Survival

_MOST_POINTS = 300
_HORIZONS = 25


class History:
    def __init__(self, outlook: Outlook, unit: str) -> None:
        self._outlook, self._model, self._at = outlook, outlook.model, outlook.position[unit]
        self._fleet = fleet = outlook.records.engine(unit)
        self._life = fleet.take(np.array([len(fleet.units) - 1]))
        made = outlook.trained.forecast(fleet, np.union1d(_thinned(cycle_rows(fleet)), fleet.last))
        self._table = forecast_table(made, calendar=outlook.records.calendar)
        self._clock = self._model.time_unit.removesuffix("s")

    def points(self) -> list[dict[str, Any]]:
        shown = ["cycle", "rul", "rul_low", "rul_high", "note", "date"]
        return as_records(self._table.filter(shown))

    @cached_property
    def events(self) -> list[Event]:
        fleet = self._fleet
        cycle = fleet.cycle + fleet.by_row(fleet.origin)
        serviced = (np.diff(fleet.maintained, prepend=0) > 0) & (fleet.seen > 1)
        events = [Event(cycle=at, event="maintenance") for at in cycle[serviced]]
        for life, end in enumerate(cycle[fleet.last]):
            if fleet.known[life]:
                events.append(Event(cycle=end + fleet.left[life], event="failure"))
            elif life + 1 < len(fleet.units):
                kind = "suspected overhaul" if fleet.suspected[life + 1] else "overhaul"
                events.append(Event(cycle=end, event=kind))
        return sorted(events, key=lambda event: event.cycle)

    def survival(self, horizons: Array | None = None) -> list[Survival]:
        if horizons is None:
            horizons = np.linspace(0, self._model.horizon, _HORIZONS + 1)[1:].round(2)
        risks = self._outlook.forecast.risk(horizons[:, None])[:, self._at].clip(0, 1)
        return [
            Survival(within=within, chance=round(1 - risk, 4))
            for within, risk in zip(horizons, risks, strict=True)
        ]

    def sensors(self) -> list[Sensor]:
        _, _, level, (low, high) = self._sensors
        latest = level[-1] if len(level) else np.full(len(low), np.nan)
        return [
            Sensor(sensor=name, level=None if np.isnan(now) else now, normal_low=a, normal_high=b)
            for name, now, a, b in zip(self._outlook.sensors, latest, low, high, strict=True)
        ]

    def forecast_chart(self) -> Chart:
        table = self._table
        band = table["rul_low"].tolist(), table["rul_high"].tolist()
        notes = table.get("date", table["note"].str.replace("simulated", "")).tolist()
        line = Series(
            "forecast, with its 90% interval",
            *(table["cycle"].tolist(), table["rul"].tolist()),
            band=band,
            notes=[note.replace("_", " ").strip() for note in notes],
        )
        left = f"{self._model.time_unit} left"
        return Chart("Forecast over time", self._clock, left, [line], self._marks(), "from zero", 0)

    def survival_chart(self) -> Chart:
        curve, unit = self.survival(), self._model.time_unit
        x, y = [0, *(p.within for p in curve)], [100, *(100 * p.chance for p in curve)]
        line = Series("chance of lasting longer", x, y)
        return Chart("Chance of lasting", f"more {unit}", "per cent", [line], (), "from zero", 0)

    def sensor_chart(self, name: str) -> Chart:
        (cycle, readings, level, normal), at = self._sensors, self._outlook.sensors.index(name)
        rows = _thinned(np.arange(len(cycle)))
        x, ends = cycle[rows].tolist(), cycle[rows][[0, -1] if len(rows) else []].tolist()
        low, high = ([edge[at]] * len(ends) for edge in normal)
        series = [
            Series("trend", x, level[rows, at].tolist()),
            Series("readings", x, readings[rows, at].tolist(), "faint"),
            Series("fleet's normal range", ends, [0.0] * len(ends), "dashed", band=(low, high)),
        ]
        marks = [mark for mark in self._marks() if ends and mark.x >= ends[0]]
        return Chart(name, self._clock, "from the fleet's healthy level", series, marks)

    def _marks(self) -> list[Mark]:
        return [Mark(event.cycle, event.event) for event in self.events]

    @cached_property
    def _sensors(self) -> tuple[Array, Array, Array, Array]:
        """Of the present life's usable rows: cycles, readings and levels; and the normal range."""
        scaled, (low, middle, high) = self._model.scale(self._life), self._outlook.healthy_range
        scale, usable = own_units(self._model, scaled)[0], scaled.usable
        level = scaled.sensors[usable]
        if usable.any():
            level = Trends.of(self._model, scaled.thin(usable)).level
        readings = self._model.scaling.apply(self._life).sensors[usable]
        readings, level = (
            np.where(np.isnan(readings), np.nan, (each - middle) * scale)
            for each in (readings, level)
        )
        cycle = scaled.cycle[usable] + scaled.origin[0]
        return cycle, readings, level, (np.array([low, high]) - middle) * scale


def _thinned(rows: Array) -> Array:
    """Evenly, and keeping the last."""
    return rows[:: -(len(rows) // _MOST_POINTS + 1)][::-1]
