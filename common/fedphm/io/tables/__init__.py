"""The one reader of tables. Whatever it refuses, it refuses by file, line and cause."""

from fedphm.io.tables.dates import DAY
from fedphm.io.tables.errors import NoDatesError, NoRowsError
from fedphm.io.tables.reading import open_table
from fedphm.io.tables.scratch import Scratch
from fedphm.io.tables.sources.files import read_table
from fedphm.io.tables.table import Column, Table, column_key

__all__ = [
    "DAY",
    "Column",
    "NoDatesError",
    "NoRowsError",
    "Scratch",
    "Table",
    "column_key",
    "open_table",
    "read_table",
]
