"""The one reader of tabular files. Whatever it refuses, it refuses by file, line and cause."""

from fedphm.tables.reading import read_table, table_of
from fedphm.tables.table import Table, column_key

__all__ = ["Table", "column_key", "read_table", "table_of"]
