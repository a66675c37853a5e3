"""Cells that remember where they came from, and are converted only when asked for."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedphm.errors import DataError
from fedphm.io.tables.dates import TIMESTAMP, parse_dates
from fedphm.io.tables.errors import CellError
from fedphm.io.tables.numbers import parse_numbers, shown_mark, ungrouped
from fedphm.source import DateOrder
from fedphm.types import MAX_READING, Array

_SAMPLE = 1000
_EXACT_FLOATS = {pa.float32(): 2**24, pa.float64(): 2**53}
_NAMES_SHOWN = 30
_TEXT = pa.string(), pa.large_string()
_UNCONVERTIBLE = pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError

Column = Callable[[], pa.ChunkedArray]
"""Gives a column's cells, from wherever they lie. A large table is never in memory whole."""


def held(cells: pa.ChunkedArray) -> Column:
    return lambda: cells


@lru_cache(4096)
def column_key(name: str) -> str:
    """The spelling by which columns are matched: `Sensor 2` is `sensor_2`."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def quoted(cell: object) -> str:
    text = str(cell)
    return repr(text if len(text) <= 40 else f"{text[:40]}…")


@dataclass(frozen=True)
class Table:
    name: str
    header: Sequence[str]
    cells: Sequence[Column]
    """One for each name of `header`."""
    lines: Array
    """(rows,) where each row stands in the file."""
    counted_in: str = "line"
    headerless: bool = False
    decimal_mark: str | None = None
    """None unless the file's numbers have shown it."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """A caller's name for a column, to the file's."""

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return self.key(column) in self._positions

    @property
    def columns(self) -> list[str]:
        """The named columns, each as `column_key` spells it."""
        return list(self._positions)

    def key(self, column: str) -> str:
        """The entry of `columns` that `column` stands for."""
        return column_key(self.aliases.get(column_key(column), column))

    def aliased(self, names: Mapping[str, str]) -> Self:
        return replace(self, aliases={column_key(ours): theirs for ours, theirs in names.items()})

    def place(self, row: int) -> str:
        return f"{self.name} {self.line(row)}"

    def line(self, row: int) -> str:
        """`place`, for a message that has named the table already."""
        return f"{self.counted_in} {self.lines[row]}"

    def require(
        self, columns: Sequence[str], remedy: str = "", kind: type[DataError] = DataError
    ) -> None:
        """Refuse the table unless it has all of `columns`."""
        if missing := [column for column in columns if column not in self]:
            wanted = [self.aliases.get(column_key(column), column) for column in missing]
            present = _listed([name for name in self.header if name])
            raise kind(
                f"{self.name} has no column {_listed(wanted)}; its columns are {present}"
                + (remedy and f". {remedy}")
            )

    def text(self, column: str) -> Array:
        """The column's cells as strings without surrounding blanks; an empty cell is ""."""
        values, codes = self.categories(column)
        return np.asarray(values[codes])

    def categories(self, column: str) -> tuple[Array, Array]:
        """The distinct values of `text` by first appearance, and each row's index into them."""
        cells = self._cells(column)
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if not (pa.types.is_integer(cells.type) or cells.type in _TEXT):
            cells = self._as_text(cells, column)
        distinct, codes = _encoded(cells)  # so that each is spelled only once
        return merged(pc.utf8_normalize(self._as_text(distinct, column), "NFC"), codes)

    def numbers(self, columns: Sequence[str]) -> Array:
        """(rows, columns) in float64, with NaN for an empty cell."""
        self.require(columns)
        values = np.empty((len(columns), len(self)))
        for index, column in enumerate(columns):
            values[index] = self.floats(column)
            if (absurd := np.abs(values[index]) > MAX_READING).any():
                raise self.refusal(absurd, column, "too large to be a reading; correct the cell")
        return np.ascontiguousarray(values.T)

    def floats(self, column: str, codes: Sequence[str] = (), *, whole: bool = False) -> Array:
        """(rows,) numbers of any size: NaN for an empty cell, infinity for a text of `codes`.

        `whole` says that the column holds counts, which settles what 1,234 is.
        """
        cells = self._cells(column)
        if (
            whole
            and pa.types.is_string(cells.type)
            and not pc.all(pc.ascii_is_decimal(cells)).as_py()
        ):
            cells = ungrouped(self._strings(column))
        # Arrow's own cast of a decimal may miss the nearest float.
        if self.decimal_mark != "," and not pa.types.is_decimal(cells.type):
            with suppress(*_UNCONVERTIBLE):  # some cell is more than a bare number
                return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy())
        strings = self._as_text(cells, column)
        if codes:
            strings = pc.if_else(pc.is_in(strings, pa.array(codes)), "inf", strings)
        mark = self.decimal_mark or shown_mark(strings[:_SAMPLE].to_pylist())
        try:
            return np.asarray(parse_numbers(strings, mark).to_numpy())
        except CellError as error:
            raise self.refusal(error.wrong, column, error.cause) from None

    def seconds(self, column: str, order: DateOrder | None) -> Array:
        """(rows,) dates and times as whole seconds since 1970, with NaN for an empty cell."""
        try:
            return parse_dates(self._moments(column), order)
        except CellError as error:
            raise self.refusal(error.wrong, column, error.cause, error.kind) from None

    def refusal(
        self, wrong: Array, column: str, cause: str, kind: type[DataError] = DataError
    ) -> DataError:
        """The error that quotes `column` in the first row for which the mask `wrong` is true."""
        row = int(wrong.argmax())
        cell = self._strings(column)[row].as_py()
        name = self.header[self._position(column)]
        return kind(f"{self.place(row)}: {name} is {quoted(cell) if cell else 'empty'}, {cause}")

    def without_empty_rows(self) -> Table:
        empty = np.arange(len(self))
        for column in self.cells:
            if not empty.size:
                return self
            left = column().take(empty) if empty.size < len(self) else column()
            if left.type in _TEXT:
                blank = pc.equal(pc.utf8_trim_whitespace(left), "").fill_null(True)
            else:
                blank = left.is_null(nan_is_null=True)
            empty = empty[blank.to_numpy()]
        kept = np.ones(len(self), bool)
        kept[empty] = False
        cells = [partial(lambda column: column().filter(kept), each) for each in self.cells]
        return replace(self, cells=cells, lines=self.lines[kept])

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.header):
            if key := column_key(name):
                positions.setdefault(key, []).append(position)
        return positions

    def _position(self, column: str) -> int:
        self.require([column])
        first, *others = self._positions[self.key(column)]
        if others:
            raise DataError(
                f"{self.name}: columns {first + 1} and {others[0] + 1} are both named "
                f"{self.header[first]}; rename or remove one"
            )
        return first

    def _cells(self, column: str) -> pa.ChunkedArray:
        return self.cells[self._position(column)]()

    def _strings(self, column: str) -> pa.ChunkedArray:
        return self._as_text(self._cells(column), column)

    def _moments(self, column: str) -> pa.ChunkedArray:
        """As `parse_dates` takes them: timestamps in whole seconds, or else text."""
        cells = self._cells(column)
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            return cells.cast(TIMESTAMP, safe=False)
        return self._as_text(cells, column)

    def _as_text(self, cells: pa.ChunkedArray, column: str) -> pa.ChunkedArray:
        if pa.types.is_timestamp(cells.type):  # in UTC, which needs no table of zones
            cells = cells.cast(TIMESTAMP, safe=False)
        if (exact := _EXACT_FLOATS.get(cells.type)) and (
            pc.max(pc.abs(cells)).as_py() or 0
        ) < exact:
            with suppress(pa.ArrowInvalid):  # as a float, a twelve-digit id has an exponent
                cells = cells.cast(pa.int64())
        try:
            return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")
        except _UNCONVERTIBLE:
            raise DataError(
                f"{self.name}: {column} holds {cells.type}, not numbers or text"
            ) from None


Check = Callable[[Table], None]
"""Raises `DataError` for a table that lacks what its reader looks for."""


def arrow_column(values: pd.Series[Any] | Sequence[Any]) -> pa.ChunkedArray:
    """Python's or pandas' values as cells. Those of mixed or unusual types become text."""
    with suppress(*_UNCONVERTIBLE, OverflowError, TypeError):
        cells = pa.table([pa.array(values, from_pandas=True)], [""])[0]
        if not isinstance(cells.type, pa.BaseExtensionType):
            return cells
    return pa.chunked_array([pa.array(pd.Series(values, dtype=object).astype("string"))])


def merged(strings: pa.ChunkedArray, codes: Array) -> tuple[Array, Array]:
    """`categories` of the rows whose `codes` refer to `strings`, of which some may be equal."""
    distinct, recoded = _encoded(strings)
    return distinct.to_numpy(), codes if len(distinct) == len(strings) else recoded[codes]


def _encoded(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, Array]:
    encoded = cells.dictionary_encode("encode").combine_chunks()
    return pa.chunked_array([encoded.dictionary]), encoded.indices.to_numpy()


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(name[:40] for name in names[:_NAMES_SHOWN]) + more
