"""Reading records as far as they can be read, and counting what is in them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedphm.errors import DataError, WrongKindError
from fedphm.io.parallel import tracked
from fedphm.io.tables import Table, column_key, open_table
from fedphm.rul.check.advice import advice
from fedphm.rul.check.guesses import Role, guess_keys, guess_role
from fedphm.rul.check.report import ColumnReport, DataReport, Overhaul
from fedphm.rul.config import CMAPSS_COLUMNS, RulConfig
from fedphm.rul.data import reader
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.data.records.assembly import to_fleet
from fedphm.rul.data.records.file_names import locate
from fedphm.rul.data.records.histories import Histories
from fedphm.rul.data.records.lives import Lives
from fedphm.rul.data.records.readings import ColumnReader, read_readings
from fedphm.rul.screening import Findings, Screen
from fedphm.source import Source
from fedphm.types import Array

_KEYS = ("unit", "cycle", "time", "phase", "event", "failed", "rul")
_TOTALS = {"placeholders": "sum", "stuck_stretches": "sum", "stuck_readings": "sum"}
_TOTALS |= {"low": "min", "high": "max"}
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.I)


def check_records(source: Source, config: RulConfig, *, guess: bool = False) -> DataReport:
    """Bad data is reported, never raised. With `guess`, the config's columns are not assumed."""
    report = DataReport(source.name, source.simulated, _refusal(source, config, guess))
    guessed: dict[str, str] = {}
    try:
        lives, failed = _lives(source)
    except WrongKindError:
        guessed, lives = _guess(source), None
    except DataError:
        return report

    source = source.model_copy(update={"columns": source.columns | guessed})
    report = replace(report, data=_data_table(source))
    try:
        if lives is None:
            lives, failed = _lives(source)
        report = _survey(report, lives, failed, source, {} if guess else _roles(config))
    except DataError as error:
        hidden = [] if str(error) == report.refusal else [f"It cannot be read further: {error}"]
        return replace(report, findings=hidden)
    return replace(report, findings=advice(report, guessed))


def _refusal(source: Source, config: RulConfig, guess: bool) -> str | None:
    try:
        (reader.inspect_training if guess else reader.open_training)(source, config)
    except DataError as error:
        return str(error)
    return None


def _roles(config: RulConfig) -> dict[str, Role]:
    names = (*config.settings, *config.sensors)
    return {name: "setting" if name in config.settings else "sensor" for name in names}


def _lives(source: Source) -> tuple[Lives, Array | None]:
    """With whether each failed, if the records say."""
    try:
        return reader.training_lives(source)
    except DataError:
        return Lives(reader.open_histories(source), source.age_from), None


def _guess(source: Source) -> dict[str, str]:
    apart = [source.events] if isinstance(source.events, Path) else []
    try:
        table = open_table(locate(source, "train"), headerless=CMAPSS_COLUMNS, apart=apart)
    except DataError:
        return {}
    return guess_keys(table)


def _data_table(source: Source) -> dict[str, object]:
    whole = source.resolved(Path()).model_dump(mode="json", exclude_defaults=True)
    return whole | ({"valid": source.valid} if source.valid else {})  # JSON has no infinity


def _survey(
    report: DataReport, lives: Lives, failed: Array | None, source: Source, roles: dict[str, Role]
) -> DataReport:
    histories = lives.histories
    columns = _columns(histories, source, roles)
    settings, sensors = ([c.name for c in columns if c.role == r] for r in ("setting", "sensor"))
    known = np.zeros(len(histories.units), bool) if failed is None else failed
    fleet = to_fleet(lives, read_readings(histories, settings, sensors, source), known)
    overhauls = []
    if sensors:
        counts = (screen := Screen(fleet)).each(_count, "screening")
        totals = pd.concat(counts).groupby(level=0).agg(_TOTALS).set_axis([*settings, *sensors])
        columns = [_screened(column, totals) for column in columns]
        overhauls = [Overhaul(*place) for place in screen.tally.overhauls]
    ends = fleet.cycle[fleet.last] + fleet.left
    return replace(
        report,
        rows=len(histories.rows),
        engines=len(set(fleet.units)),
        lives=len(fleet.units),
        failures=None if failed is None else int(failed.sum()),
        maintenance=int(fleet.maintained[fleet.last].sum()),
        counted_in="days" if fleet.in_days else "cycles",
        lifetimes=_spread(ends[known]),
        ages=_spread(ends[~known]),
        columns=columns,
        suspected_overhauls=overhauls,
        settings=settings,
        sensors=sensors,
    )


def _columns(histories: Histories, source: Source, roles: dict[str, Role]) -> list[ColumnReport]:
    """Every column but the keys, under the federation's name for it if it has one."""
    table, reports = histories.table, []
    names = _names(table, list(roles))
    for name in tracked(names, "judging columns", len(names)):
        try:
            [values] = ColumnReader(histories, [name], source)
        except DataError as error:
            cause = str(error) if _has_numbers(table, name) else "text"
            reports.append(ColumnReport(name, "unused", cause))
            continue
        role, why = guess_role(name, values, histories)
        if roles:
            role, why = roles.get(name, "unused"), "" if name in roles else "not one of the model's"
        reports.append(ColumnReport(name, role, why, gaps=int(np.isnan(values).sum())))
    return reports


def _has_numbers(table: Table, name: str) -> bool:
    """Whether a column that cannot be read as numbers was meant to be."""
    try:
        words, codes = table.categories(name)
    except DataError:
        return True  # the error says more than "text" would
    numeric = np.array([bool(_NUMBER.fullmatch(word)) for word in words])
    return bool(numeric[codes].mean() > 0.5)


def _names(table: Table, wanted: Sequence[str]) -> list[str]:
    keys = {table.key(key) for key in _KEYS}
    names = {column_key(name): name for name in table.header if name}
    names |= {table.key(name): name for name in (*table.aliases, *wanted)}
    return [name for key, name in names.items() if key not in keys]


def _count(fleet: Fleet, found: Findings) -> pd.DataFrame:
    """A row for each setting and then each sensor, with the columns of `_TOTALS`."""
    values = np.vstack([fleet.settings.T, fleet.sensors.T])
    wild = np.vstack([found.wild_settings.T, found.wild_sensors.T])
    stuck = np.vstack([np.zeros_like(found.wild_settings.T), found.frozen.T])
    values[wild] = np.nan
    return pd.DataFrame(
        {
            "placeholders": wild.sum(axis=1),
            "stuck_stretches": (stuck[:, 1:] > stuck[:, :-1]).sum(axis=1),
            "stuck_readings": stuck.sum(axis=1),
            "low": np.fmin.reduce(values, axis=1),
            "high": np.fmax.reduce(values, axis=1),
        }
    )


def _screened(column: ColumnReport, totals: pd.DataFrame) -> ColumnReport:
    if column.role == "unused":
        return column
    own = {name: totals[name][column.name].item() for name in _TOTALS}
    known: dict[str, Any] = {name: total for name, total in own.items() if not np.isnan(total)}
    return replace(column, **known)


def _spread(ages: Array) -> dict[str, float] | None:
    if not ages.size:
        return None
    figures = np.quantile(ages, [0, 0.5, 1]).tolist()
    return dict(zip(("shortest", "median", "longest"), figures, strict=True))
