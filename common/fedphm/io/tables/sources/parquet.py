"""A Parquet file as a `Table`. Of a large one, a column is read only when it is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa
lazy from pyarrow.parquet import ParquetFile

from fedphm.errors import DataError
from fedphm.io.tables import scratch
from fedphm.io.tables.limits import check_size
from fedphm.io.tables.table import Column, Table, held

PARQUET = b"PAR1"
"""How such a file starts."""


def read_parquet(name: str, file: pa.NativeFile) -> Table:
    with _undamaged(name):
        opened = ParquetFile(file)
        about, header = opened.metadata, opened.schema_arrow.names
        unpacked = sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups))
    as_numbers = 8 * about.num_rows * about.num_columns
    check_size(name, size=max(unpacked, as_numbers), rows=about.num_rows)

    def read(position: int) -> pa.ChunkedArray:
        column = header[position]
        with _undamaged(name):  # a reader serves one thread
            reader = ParquetFile(file, metadata=about, pre_buffer=False)
            namesakes = reader.read([column], use_threads=False)
            return namesakes[header[:position].count(column)]

    cells: list[Column] = [partial(read, position) for position in range(len(header))]
    if max(unpacked, as_numbers) <= scratch.IN_MEMORY:
        with _undamaged(name):
            cells = list(map(held, opened.read(use_threads=False).columns))
    rows = np.arange(1, about.num_rows + 1, dtype=np.int32)
    return Table(name, header, cells, rows, "row").without_empty_rows()


@contextmanager
def _undamaged(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except pa.ArrowException, OSError, ValueError:
        raise DataError(f"{name} is a damaged or incomplete Parquet file; copy it again") from None
