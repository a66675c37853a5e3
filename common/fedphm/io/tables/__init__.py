"""The one reader of tabular files. Whatever it refuses, it refuses by file, line and cause."""

from fedphm.io.tables.reading import open_table, read_table
from fedphm.io.tables.table import Table, column_key

__all__ = ["Table", "column_key", "open_table", "read_table"]
