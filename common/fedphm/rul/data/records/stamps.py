"""Which engine a row is about, and when: what readings and events have in common."""

import logging
import re
import unicodedata
from dataclasses import dataclass

import numpy as np

from fedphm.errors import WrongKindError
from fedphm.io.tables import NoDatesError, Table, column_key
from fedphm.source import DateOrder
from fedphm.types import Array
from fedphm.views.text import natural_key

log = logging.getLogger(__name__)

MAX_CYCLE = 1_000_000
MAPPING_HINT = "Map other names with --column, or under [data.columns] in a node's config"

_ID = re.compile(r"(?!#N/A$|#[A-Z/0]+[!?]$)[^\x00-\x1f\x7f-\x9f]{1,100}")  # no spreadsheet error
_WHOLE = re.compile(r"[0-9]{1,15}([.,]0+)?")
_EXPONENT = re.compile(r"[0-9][.,]([0-9]+)e\+(0[0-9]|1[0-4])", re.I)
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|average|mean", re.I)
_ENGINES_APART = 1 << 34  # more than any count of cycles, or any span of dates in seconds


@dataclass(frozen=True)
class Stamps:
    """A value for each row of a table, in the table's order."""

    engine: Array
    """A position among the engines' ids."""
    cycle: Array
    """The records' own count, or NaN."""
    seconds: Array
    """Since 1970, or NaN."""


def read_stamps(table: Table, order: DateOrder | None) -> tuple[Array, Stamps]:
    """The distinct ids in natural order, and the stamps that refer to them."""
    units, engine = engine_ids(table)
    cycle = seconds = np.broadcast_to(np.nan, len(table))
    if "cycle" in table:
        cycle = table.floats("cycle", whole=True)
        if (wrong := (cycle < 0) | (cycle > MAX_CYCLE) | (cycle > np.floor(cycle))).any():
            raise table.refusal(wrong, "cycle", f"not a whole number from 0 to {MAX_CYCLE:,}")
    if "time" in table:
        try:
            seconds = table.seconds("time", order)
        except NoDatesError:  # a flight's duration, perhaps, or the time of day
            if "cycle" not in table or "time" in table.aliases:
                raise
            log.warning("%s: the column time holds no dates, and is left out", table.name)
    return units, Stamps(engine, cycle, seconds)


def check_stamped(table: Table) -> None:
    clock = "time" if "time" in table and "cycle" not in table.aliases else "cycle"
    hint = f"{MAPPING_HINT}. A column of dates, named time, can stand in for cycle"
    table.require(["unit", clock], MAPPING_HINT if clock in table else hint, WrongKindError)


def plain_word(word: str) -> str:
    """A phase or an event, however it is typed: `Take-off.` is takeoff, and 1.0 is 1."""
    typed = column_key(unicodedata.normalize("NFKC", word))
    return re.sub(r"(?<!\d)[-_.]|[-_.](?!\d)|(?<=\d)[.,]0+$", "", typed)


def sort_key(group: Array, moment: Array | int) -> Array:
    """Orders by engine or life, and then by a count of cycles or of seconds."""
    key = np.multiply(group, _ENGINES_APART, dtype=np.int64)
    key += np.asarray(moment, np.int64)
    key += _ENGINES_APART // 4
    return np.asarray(key)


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

    floats = {code: match for code, unit in enumerate(ids) if (match := _EXPONENT.fullmatch(unit))}
    if floats and all(len(match[1]) < int(match[2]) for match in floats.values()):
        cause = "an id that a spreadsheet has rounded; export the column as text"
        raise table.refusal(codes == min(floats), "unit", cause)
    # A column of floats spells engine 12 as 12.0, or as 1.2e+01.
    if all(code in floats or _WHOLE.fullmatch(unit) for code, unit in enumerate(ids)):
        ids = [unit if unit.isdecimal() else f"{float(unit.replace(',', '.')):.0f}" for unit in ids]
    units = sorted(set(ids), key=natural_key)
    position = {unit: index for index, unit in enumerate(units)}
    return np.array(units, object), np.array([position[unit] for unit in ids], np.int32)[codes]
