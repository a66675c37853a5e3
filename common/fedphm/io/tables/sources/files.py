"""One file as a `Table`. Its content tells its format, not its name."""

import gzip
import os
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from fedphm.errors import DataError
from fedphm.io.tables import limits
from fedphm.io.tables.limits import check_size, checked
from fedphm.io.tables.sources.delimited import parse_text
from fedphm.io.tables.sources.workbooks import WORKBOOKS, read_workbook
from fedphm.io.tables.table import Check, Table

_GZIP, _PARQUET, _SQLITE = b"\x1f\x8b", b"PAR1", b"SQLite format 3\0"
_MOST_GZIP_GAINS = 1032
_CHUNK = 4 << 20


def read_table(
    path: Path,
    *,
    headerless: Sequence[str] = (),
    sheet: str | None = None,
    check: Check = lambda _: None,
) -> Table:
    """Read delimited text, Parquet or a workbook, gzipped or not.

    Text without a header is taken to have the columns `headerless`. `check` refuses a table
    that is not the one sought, and so picks a workbook's sheet if `sheet` does not.
    """
    name, content = str(path), _content(path)
    if content.startswith(_SQLITE):
        raise DataError(f"{path} is an SQLite database; say what to read from it with --query")
    if content.startswith(WORKBOOKS):
        return read_workbook(name, content, headerless, sheet, check)
    is_parquet = content.startswith(_PARQUET)
    table = checked(
        _parquet(name, content) if is_parquet else parse_text(name, content, headerless)
    )
    check(table)
    return table


def _content(path: Path) -> bytes:
    chunks, size, lines = [], 0, 0
    try:
        with path.open("rb") as file:
            stored, packed = os.fstat(file.fileno()).st_size, file.peek().startswith(_GZIP)
            check_size(str(path), size=stored)
            if packed and stored * _MOST_GZIP_GAINS > limits.MAX_BYTES:
                # Its last bytes give the unpacked size modulo 2³², which spares unpacking it.
                file.seek(-4, os.SEEK_END)
                claimed = int.from_bytes(file.read(), "little")
                file.seek(0)
                if claimed <= stored * _MOST_GZIP_GAINS:
                    check_size(f"{path}, unless it is cut short,", size=claimed)
            stream = gzip.GzipFile(fileobj=file) if packed else file
            while chunk := stream.read(_CHUNK):
                chunks.append(chunk)
                size += len(chunk)
                if not chunks[0].startswith((_PARQUET, *WORKBOOKS)):
                    lines += chunk.count(b"\n")
                check_size(str(path), size=size, rows=lines - 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError(f"{path} is a damaged or incomplete gzip file; copy it again") from None
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    return b"".join(chunks)


def _parquet(name: str, content: bytes) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(pa.BufferReader(content), pre_buffer=False)
        about = file.metadata
        unpacked = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
        as_numbers = 8 * about.num_rows * about.num_columns
        check_size(name, size=max(unpacked, as_numbers), rows=about.num_rows)
        content_table = file.read(use_threads=False)
    except (pa.ArrowException, OSError, ValueError):
        raise DataError(f"{name} is a damaged or incomplete Parquet file; copy it again") from None
    rows = np.arange(len(content_table)) + 1
    table = Table(name, content_table.column_names, content_table.columns, rows, "row")
    return table.without_empty_rows()
