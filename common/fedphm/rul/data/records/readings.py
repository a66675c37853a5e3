"""A history's settings and sensors as numbers, with NaN for whatever is missing or no reading."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fedphm.errors import DataError
from fedphm.io.tables import Table, column_key
from fedphm.rul.data.records.histories import Histories
from fedphm.rul.data.records.stamps import MAPPING_HINT
from fedphm.source import Source
from fedphm.types import MAX_READING, Array

log = logging.getLogger(__name__)

_SINGLE_PRECISION = 1e-7  # a code such as -999.9 may have been stored as a 32-bit float


@dataclass(frozen=True)
class Readings:
    settings: Array
    sensors: Array
    rejected: Array
    kept: Array | slice
    """Which of the histories' rows these are."""
    lacks_settings: bool


def read_readings(
    histories: Histories, settings: Sequence[str], sensors: Sequence[str], source: Source
) -> Readings:
    """A row that lacks a setting has no regime, so none of its readings can be scaled.

    It takes the settings of the row before and has no readings. Ahead of a life's first
    complete settings there is no such row, and it is left out, unless the life has no other.
    """
    table, life, count = histories.table, histories.life, len(settings)
    _check_present(table, settings, sensors)
    values, rejected = read_columns(histories, [*settings, *sensors], source)
    empty = np.isnan(values)
    lacking = np.asarray(empty.all(axis=0))
    if lacks_settings := bool(count and lacking[:count].all()):
        # No warning: a model that needs settings refuses such records, and others lose nothing.
        values[:, :count], empty[:, :count], lacking[:count] = 0, False, False
    _report(histories, [*settings, *sensors], empty, lacking)

    kept: Array | slice = slice(None)
    if (unplaced := np.asarray(empty[:, :count].any(axis=1))).any():
        latest = np.maximum.accumulate(np.where(unplaced, unplaced.argmin(), np.arange(len(life))))
        values[unplaced, :count] = np.nan_to_num(values[latest[unplaced], :count])
        values[unplaced, count:] = np.nan
        placed = (life[latest] == life) & (latest <= np.arange(len(life))) & ~unplaced[latest]
        kept = placed | (np.bincount(life, placed) == 0)[life]
    parts = (np.ascontiguousarray(part) for part in np.hsplit(values[kept], [count]))
    return Readings(next(parts), next(parts), rejected[kept], kept, lacks_settings)


def read_columns(
    histories: Histories, columns: Sequence[str], source: Source
) -> tuple[Array, Array]:
    """(rows, columns) readings, and (rows,) how many were codes or outside their valid range."""
    table = histories.table
    check_distinct(table, ["unit", "cycle", "time", "phase", *columns])
    ranges = _ranges(table, columns, source)
    words = [str(code).strip() for code in source.missing]
    values = np.full((len(columns), len(histories.rows)), np.nan)
    rejected = np.zeros(len(histories.rows), np.int64)
    for index, column in enumerate(columns):
        if column not in table:
            continue
        reading = histories.take(column, table.floats(column, words))
        low, high = ranges.get(table.key(column), (-np.inf, np.inf))
        wrong = (reading < max(low, -MAX_READING)) | (reading > min(high, MAX_READING))
        for word in words:
            with suppress(ValueError):
                wrong |= np.isclose(reading, float(word), rtol=_SINGLE_PRECISION, atol=0)
        values[index] = np.where(wrong, np.nan, reading)
        rejected += wrong
    if rejected.any():
        log.warning(
            "%s: %d readings are codes or out of range, the first in %s; they count as missing",
            *(table.name, rejected.sum(), table.line(histories.rows[rejected > 0].min())),
        )
    return values.T, rejected


def check_distinct(table: Table, columns: Sequence[str]) -> None:
    taken: dict[str, str] = {}
    for column in columns:
        if column in table and (other := taken.setdefault(table.key(column), column)) != column:
            raise DataError(
                f"{table.name}: the column {table.key(column)} would be both {other} and "
                f"{column}; map each to a column of its own"
            )


def _check_present(table: Table, settings: Sequence[str], sensors: Sequence[str]) -> None:
    """An airline may lack a few sensors, or every setting. Any other lack is likelier a slip."""
    absent = [column for column in (*settings, *sensors) if column not in table]
    table.require(
        [column for column in absent if column_key(column) in table.aliases], MAPPING_HINT
    )
    claimed = {table.key(column) for column in (*settings, *sensors, *table.aliases)}
    unclaimed = {_loosely(column): column for column in table.columns if column not in claimed}
    for column in absent:
        if alike := unclaimed.get(_loosely(column)):
            table.require([column], f"If that is {alike}, pass --column '{column}={alike}'")
    if any(column in table for column in settings):
        table.require(settings, MAPPING_HINT)
    if 2 * sum(column in absent for column in sensors) > len(sensors):
        hint = f"{MAPPING_HINT}. If the engines do lack most sensors, add those as empty columns"
        table.require(sensors, hint)


def _loosely(column: str) -> str:
    """Sensor-02 (°R) is sensor_2."""
    return re.sub(r"[(\[].*|[\W_]|(?<!\d)0+(?=\d)", "", column_key(column))


def _ranges(table: Table, columns: Sequence[str], source: Source) -> dict[str, tuple[float, float]]:
    """By the table's name for the column. A range may go by that or by the federation's."""
    known = set(map(column_key, columns))
    unknown = [column for column in source.valid if column_key(column) not in known]
    table.require(unknown, "Correct the name under [data.valid], or in --valid")
    return {table.key(column): bounds for column, bounds in source.valid.items()}


def _report(histories: Histories, columns: Sequence[str], empty: Array, lacking: Array) -> None:
    table = histories.table
    if lacking.any():
        names = ", ".join(np.array(columns)[lacking])
        log.warning("%s has no readings of %s; the model does without", table.name, names)
    if (gaps := empty & ~lacking).any():
        row, column = divmod(int(gaps.argmax()), len(columns))
        log.warning(
            "%s: %d empty readings in %d rows, the first being %s in %s",
            *(table.name, gaps.sum(), gaps.any(axis=1).sum()),
            *(columns[column], table.line(histories.rows[row])),
        )
