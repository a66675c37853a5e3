"""Opening any source as a `Table`. Files, folders and databases differ in nothing after that."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fedphm.io.tables.limits import check_size, checked
from fedphm.io.tables.sources.files import read_table
from fedphm.io.tables.sources.folders import read_folder
from fedphm.io.tables.table import Check, Table, arrow_column, held
from fedphm.location import Database
from fedphm.source import Source
lazy from fedphm.io.tables.sources.sql import read_query


def open_table(
    data: Source | pd.DataFrame,
    *,
    headerless: Sequence[str] = (),
    check: Check = lambda _: None,
    apart: Sequence[Path] = (),
) -> Table:
    """The table of any source, under the federation's names for its columns.

    `check` sees each file or sheet of it. A folder is read without the paths `apart`.
    """
    if isinstance(data, pd.DataFrame):
        check(table := table_of(data))
        return table

    def check_named(table: Table) -> None:
        check(table.aliased(data.columns))

    def read(file: Path, check: Check) -> Table:
        return read_table(file, headerless=headerless, sheet=data.sheet, check=check)

    place = data.path
    if isinstance(place, Database) or (data.query and place.is_file()):
        database = place if isinstance(place, Database) else Database(f"sqlite:///{place}")
        check_named(table := read_query(database, data.query))
    elif place.is_dir():
        table = read_folder(place, read, check_named, apart)
    else:
        table = read(place, check_named)
    return table.aliased(data.columns)


def table_of(frame: pd.DataFrame) -> Table:
    """Rows are counted from 0, as `iloc` counts them. Named index levels count as columns."""
    name = "the data frame"
    check_size(name, rows=len(frame))
    if levels := [level for level in frame.index.names if level and level not in frame.columns]:
        frame = frame.reset_index(levels)
    cells = [held(arrow_column(values)) for _, values in frame.items()]
    header = [str(label) for label in frame.columns]
    return checked(Table(name, header, cells, np.arange(len(frame)), "row").without_empty_rows())
