"""What the columns of an unmapped table are, judged by their names and their cells."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import numpy as np

from fedphm.errors import DataError
from fedphm.io.tables import NoDatesError, Table
from fedphm.rul.data.records.histories import Histories
from fedphm.types import Array

Role = Literal["setting", "sensor", "unused"]


def _words(choices: str) -> re.Pattern[str]:
    return re.compile(f"(?<![a-z])({choices})(?![a-z])")


_UNIT = _words("esn|serial|sn|engine|unit|asset|machine|cell|battery|bearing|device|tail|id")
_CYCLE = _words("cycles?|csn|flights?|step")
_TIME = _words("date|datetime|timestamp|time|day|utc")
_PHASE = _words("phase|snapshot|segment")
_SETTING = _words(
    "(op)?setting|alt|altitude|mach|throttle|tra|derate|[ost]at|[pt]amb|ambient|[pt]t?2(?![0-9])"
    "|load|humidity"
)
_ANSWER = _words("rul|remaining|cycles_to|ttf|label|target")
_ENOUGH_ROWS, _FEWEST_CHANGES = 1_000_000, 20
_COUNTER_RISES, _SETTING_CHANGES = 0.25, 0.01  # shares of the rows: at least, and at most
_MOST_PHASES = 32
_WORDS_APART = re.compile(r"(?<=[a-z])(?=[A-Z])|[\s-]+")


def guess_keys(table: Table) -> dict[str, str]:
    """The columns that look like the `unit`, `cycle`, `time` and `phase` that the table lacks."""
    taken = {table.key(name) for name in ("unit", "cycle", "time", "phase", *table.aliases)}
    free = [name for name in table.header if name and table.key(name) not in taken]
    found: dict[str, str] = {}

    def pick(key: str, named: re.Pattern[str], fits: Callable[[str], bool], *, must: bool) -> None:
        if key in table or key in table.aliases:
            return
        unused = [name for name in free if name not in found.values()]
        likely = [name for name in unused if named.search(_spelled(name))]
        for name in [*likely, *(unused if must else [])]:
            with suppress(DataError):
                if fits(name):
                    found[key] = name
                    return

    pick("unit", _UNIT, lambda name: _holds_ids(table, name), must=True)
    pick("cycle", _CYCLE, lambda name: _holds_counts(table, name), must=False)
    pick("time", _TIME, lambda name: _holds_dates(table, name), must=False)
    if not any(key in table or key in found for key in ("cycle", "time")):
        pick("cycle", _TIME, lambda name: _holds_counts(table, name), must=True)
    pick(
        "phase", _PHASE, lambda name: 1 < len(table.categories(name)[0]) <= _MOST_PHASES, must=False
    )
    return found


def guess_role(name: str, values: Array, histories: Histories) -> tuple[Role, str]:
    """The role of a column of numbers, in the histories' order, and the reason if it is unused."""
    read = np.flatnonzero(np.isfinite(values))[:_ENOUGH_ROWS]
    change = np.diff(values[read])[np.diff(histories.life[read]) == 0]
    if not read.size:
        return "unused", "empty"
    if _ANSWER.search(_spelled(name)):
        return "unused", "looks like a label, which a forecast would not have"
    if _SETTING.search(_spelled(name)):
        return "setting", ""
    if np.nanmin(values) == np.nanmax(values):
        return "unused", "constant"
    if (
        change.size >= _FEWEST_CHANGES
        and (change >= 0).all()
        and np.mean(change > 0) > _COUNTER_RISES
    ):
        return "unused", "only counts up"
    if change.size >= _FEWEST_CHANGES and np.mean(change != 0) < _SETTING_CHANGES:
        return "setting", ""
    return "sensor", ""


def _spelled(name: str) -> str:
    return _WORDS_APART.sub("_", name).casefold()


def _holds_ids(table: Table, name: str) -> bool:
    ids = table.categories(name)[0]
    return len(ids) <= max(1, len(table) // 3) and not any(
        re.match(r"-?\d+\.\d*[1-9]", i) for i in ids
    )


def _holds_counts(table: Table, name: str) -> bool:
    values = table.floats(name, whole=True)
    values = values[np.isfinite(values)]
    whole = (values >= 0).all() and (values == np.floor(values)).all()
    # In a table that is sorted either way, a count moves one way far more often than the other.
    rises, falls = (np.sum(np.diff(values) * sign > 0) for sign in (1, -1))
    one_way = max(rises, falls) > 2 * min(rises, falls)
    return bool(whole and (one_way or _CYCLE.search(_spelled(name))))


def _holds_dates(table: Table, name: str) -> bool:
    try:
        return bool(np.isfinite(table.seconds(name, None)).any())
    except DataError as error:  # dates whose order is unclear are dates all the same
        return not isinstance(error, NoDatesError)
