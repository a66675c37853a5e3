"""From a table's rows, in any order, to the history of each life."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedphm.errors import DataError
from fedphm.io.tables import Table
from fedphm.rul.data.fleet import PHASE_CODES
from fedphm.rul.data.records.events import Events
from fedphm.rul.data.records.stamps import MAPPING_HINT, MAX_CYCLE, Stamps, plain_word, sort_key
from fedphm.rul.data.records.timeline import SLACK, Timeline, timeline
from fedphm.types import Array


@dataclass(frozen=True)
class Histories:
    """Engines are in natural order, ESN-9 before ESN-10, and each one's lives and rows in time."""

    table: Table
    ids: Array
    """(engines,)"""
    events: Events
    timeline: Timeline
    in_days: bool
    rows: Array
    """(rows,) each row's position in the table."""
    life: Array
    """(rows,) the index of each row's life."""
    engine: Array
    """(lives,) each life's position in `ids`."""
    cycle: Array
    """(rows,) the records' own count, or with `in_days` the same as `seconds`."""
    seconds: Array
    phase: Array
    repeats: Array
    """(2, repeats) the table's rows that are left out, and the rows of `rows` that they repeat."""

    @cached_property
    def units(self) -> Array:
        """(lives,)"""
        return np.asarray(self.ids[self.engine])

    @cached_property
    def lengths(self) -> Array:
        return np.diff(np.searchsorted(self.life, np.arange(len(self.engine) + 1, dtype=np.int32)))

    @cached_property
    def last(self) -> Array:
        """(lives,) where each history ends."""
        return np.asarray(np.cumsum(self.lengths) - 1)

    @cached_property
    def first(self) -> Array:
        return np.asarray(self.last - self.lengths + 1)

    @cached_property
    def latest(self) -> Array:
        """(lives,) whether it is its engine's last."""
        return np.asarray(np.diff(self.engine, append=-1) != 0)

    @cached_property
    def _in_order(self) -> bool:
        return not self.repeats.size and bool((self.rows[1:] > self.rows[:-1]).all())

    def take(self, column: str, values: Array) -> Array:
        """The table's `values` in the order of `rows`. A repeated row must repeat them too."""
        if self._in_order:
            return values
        taken, (again, at) = values[self.rows], self.repeats
        taken[at] = np.where(np.isnan(taken[at]), values[again], taken[at])
        if (differs := (values[again] != taken[at]) & ~np.isnan(values[again])).any():
            row, kept = again[differs][0], at[differs][0]
            unit, moment = self.units[self.life[kept]], f"cycle {self.cycle[kept]}"
            remedy = "if the count restarts at an overhaul, give dates to the rows and the events"
            if self.in_days:
                moment, remedy = self.table.text("time")[row], "add a time of day or a cycle"
            raise DataError(
                f"{self.table.place(row)}: engine {unit} has {moment} twice, "
                f"first in {self.table.line(self.rows[kept])} with another {column}; keep one of "
                f"the rows, tell them apart by a phase column, or {remedy}"
            )
        return np.asarray(taken)

    def numbers(self, column: str) -> Array:
        return self.take(column, self.table.numbers([column])[:, 0])

    def refusal(self, wrong: Array, cause: str) -> DataError:
        """The error that names the first row for which the mask `wrong` is true."""
        at = wrong.argmax()
        unit = self.units[self.life[at]]
        return DataError(f"{self.table.place(self.rows[at])}: engine {unit} {cause}")

    def at_ends(self, lives: Array) -> Array:
        """The mask of the last rows of the lives in the mask `lives`."""
        rows = np.zeros(len(self.rows), bool)
        rows[self.last[lives]] = True
        return rows


def sort_histories(table: Table, ids: Array, stamps: Stamps, events: Events) -> Histories:
    table.require([name for name in ("time", "phase") if name in table.aliases], MAPPING_HINT)
    in_days = "cycle" not in table
    count = stamps.seconds if in_days else stamps.cycle
    if (empty := np.isnan(count)).any():
        wanted = "a date" if in_days else f"a whole number from 0 to {MAX_CYCLE:,}"
        raise table.refusal(empty, "time" if in_days else "cycle", f"not {wanted}")

    line, phase = timeline(table, stamps, events), _phases(table)
    group = stamps.engine + line.endings_before() if line.endings else stamps.engine
    rows, repeats = _in_time(sort_key(group, count), phase)
    first = np.flatnonzero(_changes(group[rows]))
    histories = Histories(
        *(table, ids, events, line, in_days, rows),
        life=np.repeat(np.arange(len(first), dtype=np.int32), np.diff(first, append=len(rows))),
        engine=stamps.engine[rows[first]].astype(np.int64),
        cycle=count[rows].astype(np.int64),
        seconds=stamps.seconds[: len(rows)],
        phase=phase[rows] if phase.any() else phase[: len(rows)],
        repeats=repeats,
    )
    if not np.isnan(stamps.seconds).all():
        histories = replace(histories, seconds=histories.take("time", stamps.seconds))
        _check_dates(histories)
    return histories


def phase_code(name: str) -> int:
    """The same on every node for Take-off, takeoff and TAKE OFF, and for 1 and 1.0."""
    digest = hashlib.sha256(plain_word(name).encode()).digest()
    return int.from_bytes(digest[:4]) % (PHASE_CODES - 1) + 1


def _in_time(key: Array, phase: Array) -> tuple[Array, Array]:
    """`Histories.rows` and `repeats`, for rows that go by their `key` and then their `phase`."""
    if phase.any():
        order = np.lexsort((phase, key))
        new = _changes(key[order]) | _changes(phase[order])
    elif (key[1:] > key[:-1]).all():
        return np.arange(len(key)), np.zeros((2, 0), int)
    else:
        order = np.argsort(key, kind="stable")
        new = _changes(key[order])
    again = np.flatnonzero(~new)
    return order[new], np.stack([order[again], again - np.arange(len(again)) - 1])


def _changes(values: Array) -> Array:
    """Whether each differs from the one before, as the first does."""
    return np.asarray(np.r_[True, values[1:] != values[:-1]])


def _phases(table: Table) -> Array:
    if "phase" not in table:
        return np.zeros(len(table), np.int64)
    names, codes = table.categories("phase")
    if not any(names):
        return np.zeros(len(table), np.int64)
    taken: dict[int, str] = {}
    for code, name in enumerate(names):
        if not name:
            raise table.refusal(codes == code, "phase", "so fill it in or remove the row")
        if plain_word(other := taken.setdefault(phase_code(name), name)) != plain_word(name):
            cause = f"which happens to get the same code as {other!r}; rename one on every node"
            raise table.refusal(codes == code, "phase", cause)
    return np.array(list(map(phase_code, names)))[codes]


def _check_dates(histories: Histories) -> None:
    dated = ~np.isnan(histories.seconds)
    falls = (np.diff(histories.seconds[dated]) < -SLACK) & ~_changes(histories.life[dated])[1:]
    if falls.any():
        earlier, later = np.flatnonzero(dated)[falls.argmax() :][:2]
        raise histories.refusal(
            np.arange(later + 1) == later,
            f"has cycle {histories.cycle[later]} dated before its cycle {histories.cycle[earlier]} "
            f"in {histories.table.line(histories.rows[earlier])}; correct the date, or if the "
            "count restarts at an overhaul, give that with its date in --events",
        )
