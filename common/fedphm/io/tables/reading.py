"""Opening a file or a data frame as a `Table`, within the limits on size."""

import gzip
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fedphm.errors import DataError
from fedphm.io.tables.delimited import parse_text
from fedphm.io.tables.table import Table
from fedphm.source import Source
from fedphm.types import MAX_ROWS

MAX_BYTES = 2_000_000_000
"""Of a file, and of its content once unpacked."""

_GZIP, _PARQUET = b"\x1f\x8b", b"PAR1"
_MOST_GZIP_GAINS = 1032
_CHUNK = 4 << 20


def open_table(data: Source | pd.DataFrame, *, headerless: Sequence[str] = ()) -> Table:
    """The table of any source, under the federation's names for its columns."""
    if isinstance(data, pd.DataFrame):
        return table_of(data)
    return read_table(data.path, headerless=headerless).aliased(data.columns)


def read_table(path: Path, *, headerless: Sequence[str] = ()) -> Table:
    """Read delimited text or Parquet, gzipped or not. The content tells which, not the name.

    Text without a header is taken to have the columns `headerless`.
    """
    name, content = str(path), _content(path)
    if content.startswith(_PARQUET):
        return _checked(_parquet(name, content))
    return _checked(parse_text(name, content, headerless))


def table_of(frame: pd.DataFrame) -> Table:
    """Rows are counted from 0, as `iloc` counts them. Named index levels count as columns."""
    name = "the data frame"
    _check_size(name, rows=len(frame))
    if levels := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(levels)
    cells = [_arrow(values) for _, values in frame.items()]
    header = [str(label) for label in frame.columns]
    return _checked(Table(name, header, cells, np.arange(len(frame)), "row").without_empty_rows())


def _arrow(values: "pd.Series[Any]") -> pa.ChunkedArray:
    try:
        return pa.table([pa.array(values)], [""])[0]
    except (pa.ArrowException, OverflowError):  # objects of mixed types
        return _arrow(values.astype("string"))


def _content(path: Path) -> bytes:
    chunks, size, lines = [], 0, 0
    try:
        with path.open("rb") as file:
            stored, packed = os.fstat(file.fileno()).st_size, file.peek().startswith(_GZIP)
            _check_size(str(path), size=stored)
            if packed and stored * _MOST_GZIP_GAINS > MAX_BYTES:
                # Its last bytes give the unpacked size modulo 2³², which spares unpacking it.
                claimed = int.from_bytes(os.pread(file.fileno(), 4, stored - 4), "little")
                if claimed <= stored * _MOST_GZIP_GAINS:
                    _check_size(f"{path}, unless it is cut short,", size=claimed)
            stream = gzip.GzipFile(fileobj=file) if packed else file
            while chunk := stream.read(_CHUNK):
                chunks.append(chunk)
                size += len(chunk)
                if not chunks[0].startswith(_PARQUET):
                    lines += chunk.count(b"\n")
                _check_size(str(path), size=size, rows=lines - 1)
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
        _check_size(name, size=max(unpacked, as_numbers), rows=about.num_rows)
        content_table = file.read(use_threads=False)
    except (pa.ArrowException, OSError, ValueError):
        raise DataError(f"{name} is a damaged or incomplete Parquet file; copy it again") from None
    rows = np.arange(len(content_table)) + 1
    table = Table(name, content_table.column_names, content_table.columns, rows, "row")
    return table.without_empty_rows()


def _checked(table: Table) -> Table:
    if not len(table):
        raise DataError(f"{table.name} has no rows")
    _check_size(table.name, rows=len(table))
    return table


def _check_size(name: str, *, size: int = 0, rows: int = 0) -> None:
    if size > MAX_BYTES or rows > MAX_ROWS:
        limit = f"{MAX_ROWS:,} rows" if rows > MAX_ROWS else f"{MAX_BYTES / 1e9:g} GB, unpacked"
        raise DataError(
            f"{name} is over the limit of {limit}; leave out unused columns or old rows"
        )
