"""Cells that remember where they came from, and are converted only when asked for."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedphm.errors import DataError
from fedphm.types import MAX_READING, Array

NUMBER = r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?"
_NO_READING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
_NAMES_SHOWN = 30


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
    cells: Sequence[pa.ChunkedArray]
    """One array for each name of `header`."""
    lines: Array
    """(rows,) where each row stands in the file."""
    counted_in: str = "line"
    headerless: bool = False
    decimal_comma: bool = False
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

    def aliased(self, names: Mapping[str, str]) -> "Table":
        return replace(self, aliases={column_key(ours): theirs for ours, theirs in names.items()})

    def place(self, row: int) -> str:
        return f"{self.name} {self.counted_in} {self.lines[row]}"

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
        strings = pc.utf8_normalize(self._strings(column), "NFC")
        encoded = strings.combine_chunks().dictionary_encode()
        return encoded.dictionary.to_numpy(zero_copy_only=False), encoded.indices.to_numpy()

    def numbers(self, columns: Sequence[str]) -> Array:
        """(rows, columns) in float64, with NaN for an empty cell."""
        self.require(columns)
        values = np.empty((len(columns), len(self)))
        for index, column in enumerate(columns):
            values[index] = self._floats(column).to_numpy()
            if (absurd := np.abs(values[index]) > MAX_READING).any():
                raise self.refusal(absurd, column, "too large to be a reading; correct the cell")
        return np.ascontiguousarray(values.T)

    def refusal(self, wrong: Array, column: str, cause: str) -> DataError:
        """The error that quotes `column` in the first row for which the mask `wrong` is true."""
        row = int(wrong.argmax())
        cell = self._strings(column)[row].as_py()
        name = self.header[self._position(column)]
        return DataError(
            f"{self.place(row)}: {name} is {quoted(cell) if cell else 'empty'}, {cause}"
        )

    def without_empty_rows(self) -> "Table":
        empty = np.arange(len(self))
        for cells in self.cells:
            if not empty.size:
                return self
            left = cells.take(empty) if empty.size < len(self) else cells
            if pa.types.is_string(left.type) or pa.types.is_large_string(left.type):
                blank = pc.equal(pc.utf8_trim_whitespace(left), "").fill_null(True)
            else:
                blank = left.is_null(nan_is_null=True)
            empty = empty[blank.to_numpy()]
        kept = np.ones(len(self), bool)
        kept[empty] = False
        return replace(self, cells=[c.filter(kept) for c in self.cells], lines=self.lines[kept])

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

    def _strings(self, column: str) -> pa.ChunkedArray:
        cells = self.cells[self._position(column)]
        try:
            return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")
        except pa.ArrowException:
            raise DataError(
                f"{self.name}: {column} holds {cells.type}, not numbers or text"
            ) from None

    def _floats(self, column: str) -> pa.ChunkedArray:
        if not self.decimal_comma:
            try:
                return self.cells[self._position(column)].cast(pa.float64(), safe=False)
            except pa.ArrowException:
                pass  # some cell is more than a bare number
        # Where the comma is the decimal mark, 1.234 may be a thousand: the swap makes it fail.
        strings = self._strings(column)
        swaps = [(".", "?"), (",", ".")] if self.decimal_comma else []
        for old, new in [("−", "-"), *swaps]:
            strings = pc.replace_substring(strings, old, new)
        empty = pc.is_in(pc.ascii_lower(strings), pa.array(_NO_READING))
        strings = pc.if_else(empty, None, strings)
        try:
            return strings.cast(pa.float64())
        except pa.ArrowInvalid:
            fine = pc.match_substring_regex(strings, f"^{NUMBER.replace(',', '')}$")
            example = "1234,5" if self.decimal_comma else "1234.5"
            cause = f"not a number such as {example}; correct the cell"
            raise self.refusal(~fine.fill_null(True).to_numpy(), column, cause) from None


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(name[:40] for name in names[:_NAMES_SHOWN]) + more
