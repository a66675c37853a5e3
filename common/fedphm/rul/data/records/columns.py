"""Which of a table's columns are the settings and sensors, and slips in naming them."""

import re
from collections.abc import Sequence

from fedphm.errors import DataError
from fedphm.io.tables import Table, column_key
from fedphm.rul.data.records.stamps import MAPPING_HINT
from fedphm.source import Source


def check_distinct(table: Table, columns: Sequence[str]) -> None:
    taken: dict[str, str] = {}
    for column in columns:
        if column in table and (other := taken.setdefault(table.key(column), column)) != column:
            raise DataError(
                f"{table.name}: the column {table.key(column)} would be both {other} and "
                f"{column}; map each to a column of its own"
            )


def check_present(table: Table, settings: Sequence[str], sensors: Sequence[str]) -> None:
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


def valid_ranges(
    table: Table, columns: Sequence[str], source: Source
) -> dict[str, tuple[float, float]]:
    """By the table's name for the column. A range may go by that or by the federation's."""
    known = set(map(column_key, columns))
    unknown = [column for column in source.valid if column_key(column) not in known]
    table.require(unknown, "Correct the name under [data.valid], or in --valid")
    return {table.key(column): bounds for column, bounds in source.valid.items()}
