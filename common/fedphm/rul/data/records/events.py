"""The table of what was done to each engine: failures, overhauls and maintenance."""

import logging
import re
from dataclasses import dataclass, fields
from enum import IntEnum
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from fedphm.errors import DataError
from fedphm.io.tables import NoRowsError, Table, column_key, open_table
from fedphm.rul.data.records.stamps import Stamps, check_stamped, plain_word, read_stamps
from fedphm.source import Source
from fedphm.types import Array

log = logging.getLogger(__name__)

_COLUMNS = ("unit", "cycle", "time", "event")
_HINT = "Map other names with --event-column, or under [data.event_columns] in a node's config"


class Kind(IntEnum):
    FAILURE = 0
    OVERHAUL = 1
    MAINTENANCE = 2


_ENDINGS = {"fail(ure|ures|ed)?": Kind.FAILURE, "overhaul(s|ed)?": Kind.OVERHAUL}
_LIKE_AN_ENDING = re.compile("fail|overhaul")


@dataclass(frozen=True)
class Events(Stamps):
    """Those of the engines that have readings, each kind once at any moment."""

    kind: Array

    def __len__(self) -> int:
        return len(self.engine)

    def __getitem__(self, chosen: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))


NO_EVENTS = Events(np.zeros(0, int), np.zeros(0), np.zeros(0), np.zeros(0, int))


def open_events(data: Source | pd.DataFrame, source: Source) -> Table | None:
    """None if nothing has happened yet. `source` is the readings', and gives the columns' names."""

    def named(table: Table) -> Table:
        shared = {
            ours: theirs
            for ours, theirs in source.columns.items()
            if column_key(ours) in _COLUMNS and theirs in table
        }
        return table.aliased(shared | source.event_columns)

    def check(table: Table) -> None:
        named(table).require(["unit", "event", *source.event_columns], _HINT)
        try:
            check_stamped(named(table))
        except DataError:
            named(table).require(["cycle"], f"An event needs a cycle or a time. {_HINT}")

    readings = [source.path] if isinstance(source.path, Path) else []
    try:
        return named(open_table(data, check=check, apart=readings))
    except NoRowsError:
        return None


def read_events(table: Table, source: Source, units: Array, readings: Stamps) -> Events:
    ids, stamps = read_stamps(table, source.date_order)
    engine = _engines(table, ids, stamps.engine, units)
    _check_clock(table, stamps, readings, engine >= 0)
    words, codes = table.categories("event")
    kinds = _kinds(table, words, codes, source)
    events = Events(engine, stamps.cycle, stamps.seconds, kinds[codes])
    return events[(engine >= 0) & ~pd.DataFrame(vars(events)).duplicated().to_numpy()]


def _engines(table: Table, ids: Array, codes: Array, units: Array) -> Array:
    """(rows,) each event's position in `units`, or -1 for an engine that has no readings."""
    position = pd.Index(units).get_indexer(pd.Index(ids))
    eventless = {_loosely(unit): unit for unit in set(units) - set(ids)}
    strangers = np.flatnonzero(position < 0)
    for code in strangers:
        if alike := eventless.get(_loosely(ids[code])):
            cause = f"and the readings have {alike}; spell an id in one way in both tables"
            raise table.refusal(codes == code, "unit", cause)
    if strangers.size:
        log.log(
            logging.INFO if strangers.size < len(ids) else logging.WARNING,
            "%s: %d of its %d engines have no readings, such as %s; their events are left out",
            *(table.name, strangers.size, len(ids), ids[strangers[0]]),
        )
    return np.asarray(position[codes])


def _loosely(unit: str) -> str:
    """What is left of an id after a spreadsheet or a typist: 007 is 7, and esn 12 is ESN-12."""
    return re.sub(r"(?<!\d)[\W_]|[\W_](?!\d)|[,.' ](?=\d{3}\b)", "", unit.casefold()).lstrip("0")


def _check_clock(table: Table, events: Stamps, readings: Stamps, used: Array) -> None:
    """Events are placed among the readings by cycle or by time, which both must then have."""
    clocks = {"cycle": (events.cycle, readings.cycle), "time": (events.seconds, readings.seconds)}
    gaps = {
        name: np.isnan(ours) & used
        for name, (ours, theirs) in clocks.items()
        if name in table and not np.isnan(theirs).any()
    }
    if not gaps:
        has, lacks = ("cycle", "time") if "cycle" in table else ("time", "cycle")
        raise DataError(
            f"{table.name} places events by {has}, which the readings do not give in every row; "
            f"add it to them, or give the events a {lacks}"
        )
    if all(gap.any() for gap in gaps.values()):
        name = min(gaps, key=lambda name: gaps[name].sum())
        raise table.refusal(gaps[name], name, "and every event needs one; fill it in")


def _kinds(table: Table, words: Array, codes: Array, source: Source) -> Array:
    declared = {plain_word(word): Kind[kind.upper()] for word, kind in source.event_names.items()}
    kinds = []
    for code, word in enumerate(map(plain_word, words)):
        plain = (kind for pattern, kind in _ENDINGS.items() if re.fullmatch(pattern, word))
        kind = declared.get(word, next(plain, None))
        if not word:
            raise table.refusal(codes == code, "event", "so say what happened, or remove the row")
        if kind is None and _LIKE_AN_ENDING.search(word):
            raise table.refusal(
                codes == code,
                "event",
                f"which may or may not end a life; pass --event-name '{words[code]}=failure' "
                "(or overhaul, or maintenance), or say so under [data.event_names]",
            )
        kinds.append(Kind.MAINTENANCE if kind is None else kind)
    return np.array(kinds)
