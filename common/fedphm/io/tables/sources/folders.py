"""A folder of exports, or of Parquet partitions, as one `Table`."""

import logging
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from fedphm.errors import WrongKindError
from fedphm.io.parallel import in_parallel
from fedphm.io.tables.errors import NoRowsError
from fedphm.io.tables.limits import check_size
from fedphm.io.tables.scratch import Scratch
from fedphm.io.tables.stack import stacked
from fedphm.io.tables.table import Check, Table, held
from fedphm.source import SIMULATED_MARKER

log = logging.getLogger(__name__)

_TABLE = re.compile(r"(?i)(.*\.(csv|tsv|txt|dat|parquet|parq|pq|xls[xmb]?|ods)|[^.]+)(\.gz)?")
_ASIDE = re.compile(r"(?i)[._~].*|(readme|licen[cs]e|sha\d+sums|thumbs\.db|desktop\.ini).*|.*\.md")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def read_folder(
    folder: Path, read: Callable[[Path, Check], Table], check: Check, apart: Collection[Path]
) -> Table:
    """Every table in `folder` and below it, except those at or below the paths `apart`."""
    files = list(_tables(folder, {path.resolve() for path in apart}))
    if not files:
        raise WrongKindError(f"{folder} holds no CSV, text, Parquet or Excel file")
    check_size(str(folder), size=sum(file.stat().st_size for file in files))
    scratch = Scratch()

    def put_by(file: Path) -> tuple[Table | None, int]:
        """The file's table, which no longer needs the file, and the bytes of its cells."""
        try:
            part = _read_part(file, folder, read, check)
        except NoRowsError:
            return None, 0
        kept, size = [], 0
        for column in part.cells:
            kept.append(scratch.column(cells := column()))
            size += cells.nbytes
        return replace(part, cells=kept), size

    parts, size, rows = [], 0, 0
    for part, own in in_parallel(put_by, files, "opening files"):
        if part:
            size, rows = size + own, rows + len(part)
            check_size(str(folder), size=size // 2, rows=rows)  # cells take more room than text
            parts.append(part)
    if not parts:
        raise NoRowsError(f"no file of {folder} has any rows")
    return stacked(str(folder), parts)


def _read_part(file: Path, root: Path, read: Callable[[Path, Check], Table], check: Check) -> Table:
    inside = file.relative_to(root.parent) if root.name else file
    return _with_partition(read(file, lambda table: check(_with_partition(table, inside))), inside)


def _with_partition(table: Table, file: Path) -> Table:
    """`table`, with a column for each folder above `file` that is named like `unit=17`."""
    for name, is_pair, value in (folder.partition("=") for folder in file.parent.parts):
        if is_pair and unquote(name) not in table:
            cells = pa.repeat("" if value == _NO_VALUE else unquote(value), len(table))
            table = replace(
                table,
                header=[*table.header, unquote(name)],
                cells=[*table.cells, held(pa.chunked_array([cells]))],
            )
    return table


def _tables(folder: Path, seen: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if _ASIDE.fullmatch(path.name) or path.name == SIMULATED_MARKER or path.resolve() in seen:
            continue
        seen.add(path.resolve())
        if path.is_dir():
            yield from _tables(path, seen)
        elif _TABLE.fullmatch(path.name):
            yield path
        else:
            log.warning("%s is not named like a table, and is left out", path)
