"""One file as a `Table`. Its content tells its format, not its name."""

import gzip
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import pyarrow as pa

from fedphm.errors import DataError
from fedphm.io.tables.limits import check_size, checked
from fedphm.io.tables.scratch import IN_MEMORY, writing_scratch
from fedphm.io.tables.sources.delimited import parse_text
from fedphm.io.tables.sources.lines import count_lines
from fedphm.io.tables.sources.parquet import PARQUET, read_parquet
from fedphm.io.tables.sources.workbooks import WORKBOOKS, read_workbook
from fedphm.io.tables.table import Check, Table

_GZIP, _SQLITE = b"\x1f\x8b", b"SQLite format 3\0"
_CHUNK = 1 << 20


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
    name = str(path)
    with _unpacked(path) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        start = file.read(len(_SQLITE))
        file.seek(0)
        if start == _SQLITE:
            raise DataError(f"{path} is an SQLite database; say what to read from it with --query")
        if start.startswith(WORKBOOKS):
            check_size(name, size=size, workbook=True)
            return read_workbook(name, file.read(), headerless, sheet, check)
        if start.startswith(PARQUET):
            table = read_parquet(name, pa.OSFile(os.dup(file.fileno())))
        else:
            table = parse_text(name, file, size, headerless)
    check(checked(table))
    return table


@contextmanager
def _unpacked(path: Path) -> Iterator[IO[bytes]]:
    """Known to be within the limits. A pipe or a gzip file is copied, so that it can be sought."""
    try:
        with path.open("rb") as file, SpooledTemporaryFile(IN_MEMORY) as copy:
            check_size(str(path), size=os.fstat(file.fileno()).st_size)
            start = file.peek()
            if start.startswith(_GZIP) or not file.seekable():
                stream = gzip.GzipFile(fileobj=file) if start.startswith(_GZIP) else file
                for chunk in _measured(str(path), stream):
                    with writing_scratch():
                        copy.write(chunk)
                yield copy
                return
            if not start.startswith(PARQUET):  # which states its size
                sum(map(len, _measured(str(path), file)))
            yield file
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise DataError(f"{path} is a damaged or incomplete gzip file; copy it again") from None
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error


def _measured(name: str, stream: BufferedIOBase) -> Iterator[bytes]:
    size = lines = 0
    chunk = stream.read(_CHUNK)
    is_text = not chunk.startswith((PARQUET, *WORKBOOKS))
    while chunk:
        size += len(chunk)
        lines += is_text and count_lines(chunk)
        check_size(name, size=size, rows=lines - 1)
        yield chunk
        chunk = stream.read(_CHUNK)
