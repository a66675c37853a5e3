"""Telling from a text file's first lines how it is laid out: separator, header, decimal mark."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode
from typing import NamedTuple

from fedphm.io.tables.numbers import NUMBER, shown_mark

BLANKS = " "
"""As a separator: any run of spaces and tabs."""

_SEPARATORS = ("\t", ";", ",", "|", BLANKS)
_MOST_THAT_COUNT_BY_CHANCE = 4
_is_number = re.compile(NUMBER).fullmatch


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str] | None
    above: int
    """Lines above the first row of data."""
    width: int
    """Cells in the usual row, with any empty ones at its end."""
    filled: int
    """The same, without them."""
    decimal_mark: str | None


class _Row(NamedTuple):
    above: int
    end: int
    """Its last line, since a quoted cell may span several."""
    cells: list[str]
    numbers: list[str]

    @property
    def names(self) -> int:
        return len(set(self.cells) - {"", *self.numbers})

    @property
    def filled(self) -> int:
        return max(position for position, cell in enumerate(self.cells, start=1) if cell)


def find_layout(
    lines: Sequence[str], *, header_optional: bool, separator: str | None = None
) -> Layout | None:
    """None if the lines hold no cell. They keep their line ends."""
    text = "".join(lines)  # those that it lacks all read alike, so only the first is tried
    tried = [each for each in _SEPARATORS if each in text or each in (_SEPARATORS[0], BLANKS)]
    readings = {each: _rows(lines, each) for each in separator or tried}
    if not all(readings.values()):
        return None
    separator = max(readings, key=lambda candidate: _merit(candidate, readings[candidate]))
    rows = readings[separator]
    width = _usual_width(rows)
    if width > _MOST_THAT_COUNT_BY_CHANCE and rows[0].cells == list(map(str, range(width))):
        rows[0] = rows[0]._replace(numbers=[])  # pandas' header for columns that have no names
    filled = max(row.filled for row in rows[len(rows) // 2 :] if len(row.cells) == width)

    # Titles and notes may stand above the header, but no data does.
    start = next((n for n, row in enumerate(rows) if 2 * len(row.numbers) > filled), len(rows))
    best = max(rows[: start + 1], key=lambda row: (min(row.names, filled), len(row.cells) == width))
    if best.names > (filled / 2 if header_optional else 0):
        header, above = best.cells, best.end
    else:
        header, above = None, rows[start % len(rows)].above
    numbers = [number for row in rows if row.above >= above for number in row.numbers]
    return Layout(separator, header, above, width, filled, _decimal_mark(numbers, separator))


def _rows(lines: Sequence[str], separator: str) -> list[_Row]:
    if separator == BLANKS:
        lines = [" ".join(line.split()) + "\n" for line in lines]
    reader, rows, above = csv.reader(lines, delimiter=separator), [], 0
    try:
        for raw in reader:
            if any(cells := [cell.strip() for cell in raw]):
                rows.append(_Row(above, reader.line_num, cells, list(filter(_is_number, cells))))
            above = reader.line_num
    except csv.Error:  # an endless cell, so most likely the wrong separator
        rows.append(_Row(above, reader.line_num, ["?"], []))
    return rows


def _merit(separator: str, rows: Sequence[_Row]) -> tuple[float, bool]:
    """The right separator sets the numbers free. Blanks also free those in `Sensor 2`."""
    freed = sum(len(row.numbers) for row in rows[len(rows) // 2 :])
    return freed / 2 if separator == BLANKS else freed, _usual_width(rows) > 1


def _usual_width(rows: Sequence[_Row]) -> int:
    """From the later rows, which are past any title. Of equally common widths, the largest."""
    return mode(sorted((len(row.cells) for row in rows[len(rows) // 2 :]), reverse=True))


def _decimal_mark(numbers: Sequence[str], separator: str) -> str | None:
    """1,234 alone shows nothing, except between semicolons, which exist to free the comma."""
    text = "".join(numbers)
    freed = separator == ";" and text.count(",") > text.count(".")
    return shown_mark(numbers) or ("," if freed else None)
