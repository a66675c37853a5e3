"""From the bytes of a text file to a `Table` of strings, through Arrow's parser."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fedphm.errors import DataError, WrongKindError
from fedphm.io.parallel import in_parallel
from fedphm.io.tables.errors import NoRowsError
from fedphm.io.tables.numbers import NUMBER
from fedphm.io.tables.scratch import Kept, Scratch
from fedphm.io.tables.sources.layout import BLANKS, Layout, find_layout
from fedphm.io.tables.sources.lines import LONGEST_LINE, PIECE, pieces, single_spaced
from fedphm.io.tables.table import Table, held, quoted
from fedphm.types import Array

MAX_COLUMNS = 10_000
_SAMPLE_LINES = 100
_FEWEST_FOR_A_HABIT, _RECENT_ROWS = 50, 1000


def parse_text(
    name: str, file: IO[bytes], size: int, headerless: Sequence[str], separator: str | None = None
) -> Table:
    """`file` has `size` bytes, and is parsed a piece at a time."""
    rest = pieces(name, file)
    _, first = next(rest, (0, b""))
    sample = list(islice(io.BytesIO(first[:LONGEST_LINE]), _SAMPLE_LINES))
    lines = [line.decode(errors="ignore") for line in sample]  # it may end mid-character
    layout = find_layout(lines, header_optional=bool(headerless), separator=separator)
    if layout is None:
        raise DataError(f"{name} is empty, or starts with {_SAMPLE_LINES} empty lines")
    header, scratch = _header(name, layout, headerless), Scratch()
    if not (body := first[sum(map(len, sample[: layout.above])) :]):
        raise NoRowsError(f"{name} has a header and no rows")

    def parse(piece: tuple[int, bytes]) -> tuple[list[Kept], Array, bool]:
        above, text = piece
        cells, lines = _parse(name, text, replace(layout, above=above), len(header))
        part = Table(name, header, list(map(held, cells)), lines).without_empty_rows()
        _check_surplus(part, len(layout.header or headerless))
        kept = [scratch.keep(column()) for column in part.cells]
        return kept, part.lines.astype(np.int32), text[-1:].isspace()

    parsed = in_parallel(parse, chain([(layout.above, body)], rest), "parsing", size // PIECE + 1)
    kept, numbers, ends_a_line = zip(*parsed, strict=True)
    table = Table(
        name,
        header,
        [partial(scratch.fetch, column) for column in zip(*kept, strict=True)],
        np.concatenate(numbers),
        headerless=layout.header is None,
        decimal_mark=layout.decimal_mark,
    )
    if not ends_a_line[-1]:
        _check_last_cell(table)
    return table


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


def _parse(
    name: str, text: bytes, layout: Layout, width: int
) -> tuple[list[pa.ChunkedArray], Array]:
    """The columns, and each row's line. Empty lines stay as rows, so that the count is true."""
    body = single_spaced(text) if layout.separator == BLANKS else np.frombuffer(text, np.uint8)
    has_quotes = b'"' in text
    skipped: list[int] = []
    ragged: list[csv.InvalidRow] = []

    def on_ragged(row: csv.InvalidRow) -> str:
        if row.text.replace(layout.separator, "").strip():
            ragged.append(row)
        skipped.append(row.number - 1)
        return "error" if ragged else "skip"

    names = [str(position) for position in range(width)]
    if not body.size:  # it was all blanks
        return [pa.chunked_array([], pa.string())] * width, np.zeros(0, int)
    try:
        cells = csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=LONGEST_LINE),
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
    for column in table.cells[named:]:
        filled = pc.not_equal(pc.utf8_trim_whitespace(column()), "").fill_null(False).to_numpy()
        if filled.any():
            raise DataError(
                f"{table.place(filled.argmax())} has {len(table.cells)} cells, "
                f"not {named}: give every column a name in the header"
            )


def _check_last_cell(table: Table) -> None:
    """A file that stops within its last number has all its cells, but too few decimals."""
    if len(table) <= _FEWEST_FOR_A_HABIT:
        return
    *others, last = (cell or "" for cell in table.cells[-1]()[-_RECENT_ROWS:].to_pylist())

    def decimals(cell: str) -> int:
        found = re.search(r"[.,](\d*)", cell) if re.fullmatch(NUMBER, cell.strip()) else None
        return len(found[1]) if found else 0

    if decimals(last) < min(map(decimals, others)):
        raise DataError(
            f"{table.place(-1)} seems cut short: it ends in {quoted(last)}, with fewer decimals "
            "than any row above. Export the file again, or if it is whole, end it with a line break"
        )
