"""From the bytes of a text file to a `Table` of strings, through Arrow's parser."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fedphm.errors import DataError, WrongKindError
from fedphm.io.tables.errors import NoRowsError
from fedphm.io.tables.numbers import NUMBER
from fedphm.io.tables.sources.layout import BLANKS, Layout, find_layout
from fedphm.io.tables.table import Table, quoted
from fedphm.types import Array

MAX_COLUMNS = 10_000
_SAMPLE_LINES = 100
_BLOCK = 4 << 20  # bytes parsed at a time, and so the longest line
_PIECE = 1 << 17
_FEWEST_FOR_A_HABIT = 50


def parse_text(
    name: str, content: bytes, headerless: Sequence[str], separator: str | None = None
) -> Table:
    content = _plain(name, content)
    sample = list(islice(io.BytesIO(content[:_BLOCK]), _SAMPLE_LINES))
    lines = [line.decode(errors="ignore") for line in sample]  # the block may end mid-character
    layout = find_layout(lines, header_optional=bool(headerless), separator=separator)
    if layout is None:
        raise DataError(f"{name} is empty, or starts with {_SAMPLE_LINES} empty lines")
    header = _header(name, layout, headerless)

    start = sum(map(len, sample[: layout.above]))
    body = np.frombuffer(content, np.uint8)[start:]
    if not body.size:
        raise NoRowsError(f"{name} has a header and no rows")
    if layout.separator == BLANKS:
        body = np.concatenate([_single_spaced(piece) for piece in _pieces(content, start)])
    cells, numbers = _parse(name, body, layout, len(header), has_quotes=b'"' in content)

    table = Table(
        name,
        header,
        cells,
        numbers,
        headerless=layout.header is None,
        decimal_mark=layout.decimal_mark,
    ).without_empty_rows()
    _check_surplus(table, len(layout.header or headerless))
    if not content[-1:].isspace():
        _check_last_cell(table)
    return table


def _plain(name: str, content: bytes) -> bytes:
    """Checked to be UTF-8, with no byte-order mark and one kind of line end."""
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DataError(
            f'{name} line {line} is not UTF-8 text; save the file as "CSV UTF-8" or as Parquet'
        ) from None
    return content.removeprefix(BOM_UTF8)


def _header(name: str, layout: Layout, headerless: Sequence[str]) -> list[str]:
    """A name for every cell of a row. Separators at the ends of lines make nameless columns."""
    if max(layout.width, len(layout.header or ())) > MAX_COLUMNS:
        raise DataError(f"{name} has over {MAX_COLUMNS:,} columns, which is the limit")
    if layout.header is None and not layout.filled <= len(headerless) <= layout.width:
        expected = f", and {layout.filled} columns, not {len(headerless)}" if headerless else ""
        raise WrongKindError(
            f"{name} line {layout.above + 1}: the file has no header{expected}; "
            "add a line that names the columns"
        )
    names = list(layout.header or headerless)
    while len(names) > layout.width and not names[-1]:
        names.pop()
    return names + [""] * (layout.width - len(names))


def _pieces(content: bytes, start: int) -> Iterator[Array]:
    """Whole lines, few enough at a time to stay in the cache."""
    while start < len(content):
        end = content.find(b"\n", start + _PIECE) + 1 or len(content)
        yield np.frombuffer(content, np.uint8)[start:end]
        start = end


def _single_spaced(text: Array) -> Array:
    """With one space between cells, and none at either end of a line."""
    if (tabs := text == ord("\t")).any():
        text = np.where(tabs, np.uint8(ord(" ")), text)
    surplus = text == ord(" ")
    surplus[:-1] &= text[1:] <= ord(" ")
    text = text[~surplus]
    leading = text == ord(" ")
    leading[1:] &= text[:-1] == ord("\n")
    return np.asarray(text[~leading]) if leading.any() else text


def _parse(
    name: str, body: Array, layout: Layout, width: int, *, has_quotes: bool
) -> tuple[list[pa.ChunkedArray], Array]:
    """The columns, and each row's line. Empty lines stay as rows, so that the count is true."""
    skipped: list[int] = []
    ragged: list[csv.InvalidRow] = []

    def on_ragged(row: csv.InvalidRow) -> str:
        if row.text.replace(layout.separator, "").strip():
            ragged.append(row)
        skipped.append(row.number - 1)
        return "error" if ragged else "skip"

    names = [str(position) for position in range(width)]
    try:
        cells = csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
            csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        ).columns
    except pa.ArrowInvalid as error:
        if not ragged:
            raise DataError(f"{name} has an endless line or an open quote ({error})") from None
        raise _ragged_error(name, body, layout, ragged[0]) from None

    lines = np.delete(np.arange(len(cells[0]) + len(skipped)), skipped) + layout.above + 1
    return cells, _past_line_breaks(name, cells, lines, layout) if has_quotes else lines


def _ragged_error(name: str, body: Array, layout: Layout, row: csv.InvalidRow) -> DataError:
    # Arrow counts rows, and a quoted cell may have spanned lines: look on from there for the text.
    lines = enumerate(io.BytesIO(body.data), start=1)
    start = row.text.encode().partition(b"\n")[0]
    found = (n for n, line in islice(lines, row.number - 1, None) if line.rstrip(b"\n") == start)
    if row.actual_columns < row.expected_columns:
        cause = "it is cut short, or a separator or a closing quote is missing"
    else:
        cause = "remove the surplus, or put quotes around a cell that holds the separator"
    return DataError(
        f"{name} line {layout.above + next(found, row.number)} has {row.actual_columns} cells, "
        f"not {row.expected_columns}: {cause}"
    )


def _past_line_breaks(
    name: str, cells: Sequence[pa.ChunkedArray], lines: Array, layout: Layout
) -> Array:
    """`lines`, corrected for quoted cells that span several."""
    breaks, swallowed = np.zeros(len(lines), int), np.zeros(len(lines), bool)
    for column in cells:
        if any(b"\n" in chunk.buffers()[2].to_pybytes() for chunk in column.chunks):
            own = pc.count_substring(column, "\n").fill_null(0).to_numpy()
            separators = pc.count_substring(column, layout.separator).fill_null(0).to_numpy()
            breaks += own
            swallowed |= (own > 0) & (separators >= len(cells) - 1)
    lines = np.asarray(lines + np.cumsum(breaks) - breaks)
    if swallowed.any():
        raise DataError(
            f"{name} line {lines[swallowed.argmax()]}: a quote opens here and takes in "
            "the rows below; close it or remove it"
        )
    return lines


def _check_surplus(table: Table, named: int) -> None:
    """Cells beyond the header may mean that every column is shifted."""
    for cells in table.cells[named:]:
        filled = pc.not_equal(pc.utf8_trim_whitespace(cells), "").fill_null(False).to_numpy()
        if filled.any():
            raise DataError(
                f"{table.place(filled.argmax())} has {len(table.cells)} cells, "
                f"not {named}: give every column a name in the header"
            )


def _check_last_cell(table: Table) -> None:
    """A file that stops within its last number has all its cells, but too few decimals."""
    if len(table) <= _FEWEST_FOR_A_HABIT:
        return
    *others, last = (cell or "" for cell in table.cells[-1][-1000:].to_pylist())

    def decimals(cell: str) -> int:
        found = re.search(r"[.,](\d*)", cell) if re.fullmatch(NUMBER, cell.strip()) else None
        return len(found[1]) if found else 0

    if decimals(last) < min(map(decimals, others)):
        raise DataError(
            f"{table.place(-1)} seems cut short: it ends in {quoted(last)}, with fewer decimals "
            "than any row above. Export the file again, or if it is whole, end it with a line break"
        )
