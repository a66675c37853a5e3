"""The table that `predict` prints: its rows, their forecasts, dates and notes, and its order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress, product

import numpy as np
import pandas as pd

from fedphm.rul.data.calendar import Calendar
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.models.distribution import COVERAGE, Forecast
from fedphm.rul.models.evidence import Evidence
from fedphm.rul.preprocessing.scaling import ScaledFleet
from fedphm.types import Array

_AT_CAP = 1 / 260  # of the cap: about half a cycle of the usual 125
_LATE, _OF_LATE = 0.01, 0.05  # time scales: for a history's start, and for bad readings
_LAST_DAY = 100_000  # since 1970
_NOTICED = 0.1  # novelty, from which an engine is noted as unlike the training data
_OFTEN = 0.25  # share of recent rows with a rejected reading, from which that matters


@dataclass(frozen=True)
class FleetForecast:
    """For some rows of a fleet."""

    fleet: Fleet
    scaled: ScaledFleet
    rows: Array
    evidence: Evidence
    forecast: Forecast
    simulated: bool

    def notes(self) -> dict[str, Array]:
        """Each note, and (rows,) whether it applies."""
        fleet, rows, evidence, cap = self.fleet, self.rows, self.evidence, self.forecast.cap
        life = fleet.life[rows]
        return {
            "at_cap": self.forecast.mean >= cap - max(0.5, _AT_CAP * cap),
            "partial_history": (fleet.cycle[fleet.first] > max(1, _LATE * evidence.time_scale))[
                life
            ],
            "out_of_range": self.scaled.out_of_range[rows] | (evidence.novelty > _NOTICED),
            "stale": evidence.stale,
            "bad_readings": self._bad_readings() & ~evidence.stale,
            "suspected_overhaul": fleet.suspected[life],
            "beyond_experience": evidence.too_old > 0,
            "failed": fleet.known[life] & (rows == fleet.last[life]),
            "simulated": np.full(len(rows), self.simulated),
        }

    def _bad_readings(self) -> Array:
        """Readings were rejected here or often of late, or a sensor has died."""
        fleet, rows, missing = self.fleet, self.rows, np.isnan(self.fleet.sensors)
        if not missing.any():
            return np.zeros(len(rows), bool)
        recent = _OF_LATE * self.evidence.time_scale
        last = np.column_stack([fleet.latest(~sensor, rows) for sensor in missing.T])
        often = fleet.average(fleet.rejected[:, None] > 0, recent, rows)[0][:, 0] > _OFTEN
        died = (last >= 0) & (fleet.cycle[rows, None] - fleet.cycle[last] > recent)
        return np.asarray((fleet.rejected[rows] > 0) | often | died.any(axis=1))


def latest_rows(fleet: Fleet) -> Array:
    """The last row of each engine's last life."""
    return np.asarray(fleet.last[np.append(fleet.units[1:] != fleet.units[:-1], True)])


def cycle_rows(fleet: Fleet) -> Array:
    """The last row of each cycle."""
    return np.flatnonzero((np.diff(fleet.cycle, append=0) != 0) | np.roll(fleet.seen == 1, -1))


def forecast_table(
    made: FleetForecast,
    within: Sequence[float] = (),
    coverage: float = COVERAGE,
    calendar: Calendar | None = None,
) -> pd.DataFrame:
    """With dates, if there is a `calendar` and the records have any."""
    fleet, rows, forecast = made.fleet, made.rows, made.forecast
    life, (low, high) = fleet.life[rows], forecast.interval(coverage)
    columns = {
        "unit": fleet.units.astype(object)[life],
        "cycle": fleet.cycle[rows] + fleet.origin[life],
        "rul": forecast.mean.round(2),
        "rul_low": low.round(2),
        "rul_high": high.round(2),
        "note": _joined(made.notes()),
    }
    columns |= {f"risk_{each:g}": forecast.risk(each).clip(0, 1).round(4) for each in within}
    if fleet.in_days:
        columns["counted_in"] = np.full(len(rows), "days")
    if calendar and calendar.dated:
        now = fleet.time[rows]
        columns |= {
            "date": _dates(now),
            "rul_date": _dates(now + forecast.mean / calendar.daily_use(fleet)[rows]),
        }
    return pd.DataFrame(columns)


def ranked(table: pd.DataFrame) -> pd.DataFrame:
    """The engine with the least life left at its last row first, and those that failed last."""
    engine, _ = pd.factorize(table["unit"])
    latest = table.drop_duplicates("unit", keep="last")
    order = np.lexsort((latest["rul_low"], latest["rul"], latest["note"].str.contains("failed")))
    return table.iloc[np.argsort(np.argsort(order)[engine], kind="stable")].reset_index(drop=True)


def _dates(days: Array) -> Array:
    known = np.abs(days) < _LAST_DAY
    text = np.datetime_as_string(np.where(known, np.floor(days), 0).astype("datetime64[D]"))
    return np.where(known, text, "")


def _joined(notes: Mapping[str, Array]) -> Array:
    """(rows,) the names of the masks that are true of each row, joined by a space."""
    codes = np.ravel_multi_index(tuple(notes.values()), [2] * len(notes))
    return np.asarray(_wordings(tuple(notes))[codes])


@cache
def _wordings(names: tuple[str, ...]) -> Array:
    choices = product((False, True), repeat=len(names))
    return np.array([" ".join(compress(names, chosen)) for chosen in choices], object)
