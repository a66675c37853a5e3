"""A fleet's forecasts from one model and one reading of the data, ready to be asked about."""

import time
from collections.abc import Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from fedphm.io.tables import DAY
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.forecast_table import forecast_table, latest_rows
from fedphm.rul.model import TrainedRulModel
from fedphm.rul.models.distribution import COVERAGE, Forecast
from fedphm.rul.operations.drivers import find_drivers, healthy_range
from fedphm.rul.operations.urgency import DOUBTS, Status, statuses, usual_horizon
from fedphm.rul.records import Records
from fedphm.types import Array
from fedphm.views.text import natural_key

Order = Literal["urgency", "unit", "cycle", "rul", "risk", "rul_date"]

_SILENT_DAYS = 7  # behind the fleet's latest row, at least
_SILENT_SHARE = 0.1  # of the model's horizon, that the engine would have used in that time


class Outlook:
    """Arrays have a row for each engine, in the fleet's order."""

    def __init__(self, trained: TrainedRulModel, records: Records) -> None:
        self.trained, self.model, self.records = trained, trained.model, records
        self.sensors = [records.columns.get(name, name) for name in self.model.config.sensors]
        self.within, self.dated = usual_horizon(self.model), records.calendar.dated
        tables, forecasts = zip(*records.each(self._forecast, "forecasting"), strict=True)
        table, self.forecast = pd.concat(tables, ignore_index=True), _joined(forecasts)
        self.days: Array = table.pop("days").to_numpy()
        """Since 1970, at the engine's last row. NaN where the records have no dates."""
        self.daily_use: Array = table.pop("daily_use").to_numpy()
        self.failed: Array = table.pop("failed").to_numpy()
        silence, drivers = self._silence(), table.pop("drivers")
        self._table: pd.DataFrame = table.assign(
            in_doubt=(table["in_doubt"] | (silence > 0)) & ~self.failed,
            silent_days=pd.Series([int(days) or None for days in silence], dtype=object),
            drivers=pd.Series([[each._asdict() for each in of_one] for of_one in drivers]),
        )
        self.units: list[str] = self._table["unit"].tolist()
        self.position = {unit: at for at, unit in enumerate(self.units)}
        self._by_name = np.argsort(
            sorted(range(len(table)), key=lambda n: natural_key(self.units[n]))
        )
        self._words = pd.Series(
            " ".join([unit, note, *(each.sensor for each in reasons)]).casefold()
            for unit, note, reasons in zip(self.units, self._table["note"], drivers, strict=True)
        )
        self.healthy_range = healthy_range(self.model, records.sample())

    def _forecast(self, fleet: Fleet) -> tuple[pd.DataFrame, Forecast]:
        rows, calendar = latest_rows(fleet), self.records.calendar
        made = self.trained.forecast(fleet, rows)
        notes = made.notes()
        drivers = find_drivers(self.trained, made, self.records.columns)
        table = forecast_table(made, calendar=calendar).assign(
            in_doubt=np.any([notes[name] for name in DOUBTS], axis=0),
            drivers=pd.Series(drivers),
            days=fleet.time[rows],
            daily_use=calendar.daily_use(fleet)[rows],
            failed=notes["failed"],
        )
        return table, made.forecast

    def engines(self, within: Sequence[float], coverage: float = COVERAGE) -> pd.DataFrame:
        """`predict`'s table and more. The first of `within` decides each engine's status."""
        self.trained.check_terms(within, coverage)
        risks = {f"risk_{each:g}": self.forecast.risk(each).clip(0, 1).round(4) for each in within}
        risk, table = risks[f"risk_{within[0]:g}"], self._table
        status = statuses(risk, table["in_doubt"].to_numpy(), self.failed)
        if coverage != COVERAGE:
            low, high = self.forecast.interval(coverage)
            table = table.assign(rul_low=low.round(2), rul_high=high.round(2))
        return table.assign(**risks, risk=risk, status=status)

    def found(self, table: pd.DataFrame, search: str, status: Status | None) -> pd.DataFrame:
        """`search` looks at ids, notes and drivers. `check` includes urgent engines in doubt."""
        kept = np.ones(len(table), bool)
        for word in search.casefold().split():
            kept &= self._words.str.contains(word, regex=False).to_numpy()
        if status:
            kept &= (
                table["in_doubt"] if status == "check" else table["status"] == status
            ).to_numpy()
        return table[kept]

    def ordered(self, table: pd.DataFrame, order: Order, reverse: bool = False) -> pd.DataFrame:
        """The most pressing first. Engines that have failed, or have no date, stay last."""
        rank = {status: at for at, status in enumerate(get_args(Status))}
        dates = table.get("rul_date", pd.Series("", table.index))
        keys: dict[str, Any] = {
            "urgency": table["status"].map(rank),
            "unit": self._by_name[table.index],
            "cycle": -table["cycle"],
            "rul": table["rul"],
            "risk": -table["risk"],
            "rul_date": dates.rank(),
        }
        last = self.failed[table.index] & (order != "unit") | (dates == "") & (order == "rul_date")
        way = -1 if reverse else 1
        return table.iloc[np.lexsort((way * table["rul"], way * keys[order], last))]

    def days_behind(self) -> int:
        """The age of the newest row, if that suggests that exports have stopped."""
        days = time.time() / DAY - np.nanmax(self.days) if self.dated else 0
        return int(days) if days > _SILENT_DAYS else 0

    def _silence(self) -> Array:
        """The days by which an engine's rows stop before the fleet's, where that matters."""
        if not self.dated:
            return np.zeros(len(self.days))
        days = np.nanmax(self.days) - self.days
        unseen = np.nan_to_num(days * self.daily_use, nan=np.inf)
        matters = (days > _SILENT_DAYS) & (unseen > _SILENT_SHARE * self.model.horizon)
        return np.asarray(np.where(matters & ~self.failed, days, 0))


def _joined(parts: Sequence[Any]) -> Any:
    """The batches' forecasts as one: their arrays end to end, and what they share as it is."""
    first = parts[0]
    if all(part is first for part in parts):
        return first
    if is_dataclass(first) and not isinstance(first, type):
        names = [each.name for each in fields(first)]
        return replace(first, **{n: _joined([getattr(part, n) for part in parts]) for n in names})
    return np.concatenate(parts) if np.ndim(first) else first


def as_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, in which a date or a grade that is not known is null."""
    cells = table.astype(object).where(table.notna(), None)
    columns = {str(name): values.tolist() for name, values in cells.items()}
    for name in columns.keys() & {"date", "rul_date"}:
        columns[name] = [text or None for text in columns[name]]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
