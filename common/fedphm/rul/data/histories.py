"""From a table's rows, in any order, to each engine's history."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedphm.errors import DataError, WrongKindError
from fedphm.io.tables import Table
from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array
from fedphm.views.text import natural_key

log = logging.getLogger(__name__)

MAX_CYCLE = 1_000_000
_MAPPING_HINT = "Map other names with --column, or under [data.columns] in a node's config"

_ID = re.compile(r"(?!#N/A$|#[A-Z/0]+[!?]$)[^\x00-\x1f\x7f-\x9f]{1,100}")  # no spreadsheet error
_WHOLE_FLOAT = re.compile(r"[0-9]{1,15}([.,]0+)?|[0-9]\.[0-9]{18}e\+0[0-9]")
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|average|mean", re.I)
_TOO_MANY_TO_BE_EMPTY = 10


@dataclass(frozen=True)
class Histories:
    """Engines are in natural order, ESN-9 before ESN-10, and each one's rows by cycle."""

    table: Table
    units: Array
    """(engines,)"""
    rows: Array
    """(rows,) each row's position in the table."""
    engine: Array
    """(rows,) each row's position in `units`."""
    cycle: Array

    @cached_property
    def last(self) -> Array:
        """(engines,) where each history ends."""
        return np.asarray(np.cumsum(np.bincount(self.engine)) - 1)

    def refusal(self, wrong: Array, cause: str) -> DataError:
        """The error that names the first row for which the mask `wrong` is true."""
        at = wrong.argmax()
        unit = self.units[self.engine[at]]
        return DataError(f"{self.table.place(self.rows[at])}: engine {unit} {cause}")

    def at_ends(self, engines: Array) -> Array:
        """The mask of the last rows of the engines in the mask `engines`."""
        rows = np.zeros(len(self.rows), bool)
        rows[self.last[engines]] = True
        return rows


def sort_histories(table: Table) -> Histories:
    table.require(["unit", "cycle"], _MAPPING_HINT, WrongKindError)
    units, engine = engine_ids(table)
    cycle = table.numbers(["cycle"])[:, 0]
    if (wrong := ~((cycle >= 0) & (cycle <= MAX_CYCLE) & (cycle == np.rint(cycle)))).any():
        raise table.refusal(wrong, "cycle", f"not a whole number from 0 to {MAX_CYCLE:,}")

    key = engine * (MAX_CYCLE + 1) + cycle.astype(np.int64)
    rows = np.argsort(key, kind="stable")
    histories = Histories(table, units, rows, engine[rows], cycle[rows].astype(np.int64))
    if (twice := np.diff(key[rows], prepend=-1) == 0).any():
        at = twice.argmax()
        raise histories.refusal(
            twice,
            f"has cycle {histories.cycle[at]} twice, first in {table.counted_in} "
            f"{table.lines[rows[at - 1]]}; keep one row per cycle, "
            "and give an overhauled engine a new id",
        )
    return histories


def engine_ids(table: Table) -> tuple[Array, Array]:
    """The distinct ids in natural order, and each row's position among them."""
    found, codes = table.categories("unit")
    ids = found.tolist()
    for code, unit in enumerate(ids):
        if not _ID.fullmatch(unit):
            cause = "not an engine's id: 1 to 100 printable characters, in every row"
            raise table.refusal(codes == code, "unit", cause)
        if _SUMMARY.fullmatch(unit):
            raise table.refusal(codes == code, "unit", "a summary of engines; remove the row")
    if all(map(_WHOLE_FLOAT.fullmatch, ids)):  # a column of floats spells engine 12 as 12.0
        ids = [unit if unit.isdecimal() else f"{float(unit.replace(',', '.')):.0f}" for unit in ids]
    units = sorted(set(ids), key=natural_key)
    position = {unit: index for index, unit in enumerate(units)}
    return np.array(units, object), np.array([position[unit] for unit in ids], np.int64)[codes]


def to_fleet(
    histories: Histories, settings: Sequence[str], sensors: Sequence[str], left: Array, known: Array
) -> Fleet:
    """A row that lacks a setting has no regime, so none of its readings can be scaled.

    It takes the settings of the row before and has no readings. Ahead of an engine's first
    complete settings there is no such row, and it is left out.
    """
    table, engine, count = histories.table, histories.engine, len(settings)
    values = _readings(histories, [*settings, *sensors])
    kept: Array | slice = slice(None)
    if (empty := np.isnan(values)).any():
        unplaced = np.asarray(empty[:, :count].any(axis=1))
        informative = ~unplaced & ~empty[:, count:].all(axis=1)
        if (silent := np.bincount(engine, informative) == 0).any():
            raise histories.refusal(
                histories.at_ends(silent),
                "has no row with all its settings and a sensor reading; fill them in or remove it",
            )
        first_row, first_column = np.argwhere(empty)[0]
        log.warning(
            "%s: %d empty readings in %d rows, the first being %s in %s %d; "
            "an engine's previous reading stands in",
            *(table.name, empty.sum(), empty.any(axis=1).sum()),
            *([*settings, *sensors][first_column], table.counted_in),
            table.lines[histories.rows[first_row]],
        )
        latest = np.maximum.accumulate(np.where(unplaced, 0, np.arange(len(values))))
        values[unplaced, :count], values[unplaced, count:] = (
            values[latest[unplaced], :count],
            np.nan,
        )
        kept = (engine[latest] == engine) & ~unplaced[latest]
    return Fleet(
        units=histories.units,
        lengths=np.bincount(engine[kept]),
        left=left,
        known=known,
        cycle=histories.cycle[kept],
        settings=np.ascontiguousarray(values[kept, :count]),
        sensors=np.ascontiguousarray(values[kept, count:]),
    )


def _readings(histories: Histories, columns: Sequence[str]) -> Array:
    table = histories.table
    table.require(columns, _MAPPING_HINT)
    check_distinct(table, ["unit", "cycle", *columns])
    values = table.numbers(columns)
    if len(table) >= _TOO_MANY_TO_BE_EMPTY and (unread := np.isnan(values).all(axis=0)).any():
        raise DataError(
            f"{table.name}: {columns[int(unread.argmax())]} is empty in every row, "
            "and the model needs it; export that column again"
        )
    return np.asarray(values[histories.rows])


def check_distinct(table: Table, columns: Sequence[str]) -> None:
    taken: dict[str, str] = {}
    for column in columns:
        if (other := taken.setdefault(table.key(column), column)) != column:
            raise DataError(
                f"{table.name}: the column {table.key(column)} would be both {other} and "
                f"{column}; map each to a column of its own"
            )
