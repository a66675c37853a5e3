"""How large a table may be, wherever it comes from."""

from fedphm.errors import DataError
from fedphm.io.tables.errors import NoRowsError
from fedphm.io.tables.table import Table
from fedphm.types import MAX_ROWS

MAX_BYTES = 5_000_000_000
"""Of a file, and of its content once unpacked."""
MAX_WORKBOOK_BYTES = 2_000_000_000
"""The same for a workbook, which is held in memory whole."""


def checked(table: Table) -> Table:
    if not len(table):
        raise NoRowsError(f"{table.name} has no rows")
    check_size(table.name, rows=len(table))
    return table


def check_size(name: str, *, size: int = 0, rows: int = 0, workbook: bool = False) -> None:
    most = MAX_WORKBOOK_BYTES if workbook else MAX_BYTES
    if size > most or rows > MAX_ROWS:
        limit = f"{MAX_ROWS:,} rows" if rows > MAX_ROWS else f"{most / 1e9:g} GB, unpacked"
        raise DataError(
            f"{name} is over the limit of {limit}; leave out unused columns or old rows"
        )
