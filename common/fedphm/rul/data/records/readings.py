"""A history's settings and sensors as numbers, with NaN for whatever is missing or no reading."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fedphm.errors import DataError
from fedphm.io.parallel import in_parallel
from fedphm.io.tables import Column, Scratch
from fedphm.rul.data.records.columns import check_distinct, check_present, valid_ranges
from fedphm.rul.data.records.histories import Histories
from fedphm.source import Source
from fedphm.types import MAX_READING, Array

log = logging.getLogger(__name__)

_SINGLE_PRECISION = 1e-7  # a code such as -999.9 may have been stored as a 32-bit float


@dataclass(frozen=True)
class Readings:
    """As `LazyFleet` holds them."""

    settings: Sequence[Column]
    sensors: Sequence[Column]
    at: Array
    unread: Array
    rejected: Array
    kept: Array | slice
    """Which of the histories' rows these are."""
    lacks_settings: bool
    blank: bool

    def check_usable(self, name: str) -> None:
        if self.blank:
            raise DataError(
                f"{name} has no row with all its settings and a sensor reading; "
                "export the empty columns again"
            )


class ColumnReader:
    """Gives each column's readings in the histories' order, and notes what is wrong with them."""

    def __init__(self, histories: Histories, columns: Sequence[str], source: Source) -> None:
        check_distinct(histories.table, ["unit", "cycle", "time", "phase", *columns])
        self._histories, self._columns = histories, columns
        self._ranges = valid_ranges(histories.table, columns, source)
        self._codes = [str(code).strip() for code in source.missing]
        self.rejected = np.zeros(len(histories.rows), np.int64)
        """(rows,) how many of the readings so far were codes, or outside their valid range."""

    def __iter__(self) -> Iterator[Array]:
        for values, wrong in in_parallel(self._read, self._columns, "reading columns"):
            self.rejected[wrong] += 1
            yield values
        if self.rejected.any():
            table, first = self._histories.table, self._histories.rows[self.rejected > 0].min()
            log.warning(
                "%s: %d readings are codes or out of range, the first in %s; they count as missing",
                *(table.name, self.rejected.sum(), table.line(first)),
            )

    def _read(self, column: str) -> tuple[Array, Array]:
        """The readings, and the rows at which one was rejected."""
        histories, table = self._histories, self._histories.table
        if column not in table:
            return np.full(len(histories.rows), np.nan), np.zeros(0, int)
        values = histories.take(column, table.floats(column, self._codes))
        low, high = self._ranges.get(table.key(column), (-np.inf, np.inf))
        wrong = (values < max(low, -MAX_READING)) | (values > min(high, MAX_READING))
        for word in self._codes:
            with suppress(ValueError):
                margin = abs(code := float(word)) * _SINGLE_PRECISION
                wrong |= (values >= code - margin) & (values <= code + margin)
        return np.where(wrong, np.nan, values) if wrong.any() else values, np.flatnonzero(wrong)


def read_readings(
    histories: Histories,
    settings: Sequence[str],
    sensors: Sequence[str],
    source: Source,
    lives: Array | None = None,
) -> Readings:
    """All rows are checked, and those of the mask `lives` are kept.

    A row that lacks a setting has no regime, so none of its readings can be scaled. It takes the
    settings of the row before and has no readings. Ahead of a life's first complete settings
    there is no such row, and it is left out, unless the life has no other.
    """
    check_present(histories.table, settings, sensors)
    names, scratch, columns = [*settings, *sensors], Scratch(), []
    wanted = slice(None) if lives is None else np.flatnonzero(lives[histories.life])
    reader, gaps = ColumnReader(histories, names, source), _Gaps(histories)
    unplaced, sensed = np.zeros((2, len(histories.rows)), bool)
    for name, values in zip(names, reader, strict=True):
        gaps.note(name, empty := np.isnan(values))
        if name in settings:
            unplaced |= empty
        else:
            sensed |= ~empty
        columns.append(scratch.column(pa.chunked_array([values[wanted]])))

    # No warning: a model that needs settings refuses such records, and others lose nothing.
    if lacks_settings := bool(settings) and set(settings) <= set(gaps.lacking):
        zeros = scratch.column(pa.chunked_array([np.zeros(len(unplaced))[wanted]]))
        columns[: len(settings)], unplaced[:] = [zeros] * len(settings), False
        del gaps.lacking[: len(settings)]
    gaps.report()

    at, placed = _borrowed_settings(histories.life[wanted], unplaced[wanted])
    kept: Array | slice = (
        wanted if isinstance(placed, slice) else np.arange(len(unplaced))[wanted][placed]
    )
    return Readings(
        settings=columns[: len(settings)],
        sensors=columns[len(settings) :],
        at=at[placed],
        unread=unplaced[kept],
        rejected=reader.rejected[kept],
        kept=kept,
        lacks_settings=lacks_settings,
        blank=not (sensed & ~unplaced).any(),
    )


def _borrowed_settings(life: Array, unplaced: Array) -> tuple[Array, Array | slice]:
    """(rows,) the row whose settings each has, and which rows are kept."""
    rows = np.arange(len(life), dtype=np.int32)
    if not unplaced.any():
        return rows, slice(None)
    latest = np.maximum.accumulate(np.where(unplaced, np.int32(unplaced.argmin()), rows))
    placed = (life[latest] == life) & (latest <= rows) & ~unplaced[latest]
    kept = placed | (np.bincount(life[placed], minlength=life[-1] + 1) == 0)[life]
    return np.where(unplaced, latest, rows), slice(None) if kept.all() else kept


class _Gaps:
    """The empty readings, counted a column at a time."""

    def __init__(self, histories: Histories) -> None:
        self._histories, self._rows = histories, np.zeros(len(histories.rows), bool)
        self._count, self._firsts = 0, dict[str, int]()
        self.lacking: list[str] = []
        """The columns that have nothing else."""

    def note(self, column: str, empty: Array) -> None:
        if (count := int(np.count_nonzero(empty))) == len(empty):
            self.lacking.append(column)
        elif count:
            self._rows |= empty
            self._count += count
            self._firsts[column] = int(empty.argmax())

    def report(self) -> None:
        table = self._histories.table
        if self.lacking:
            names = ", ".join(self.lacking)
            log.warning("%s has no readings of %s; the model does without", table.name, names)
        if self._count:
            column, row = min(self._firsts.items(), key=lambda first: first[1])
            log.warning(
                "%s: %d empty readings in %d rows, the first being %s in %s",
                *(table.name, self._count, self._rows.sum()),
                *(column, table.line(self._histories.rows[row])),
            )
