"""A sheet of an Excel or OpenDocument workbook as a `Table`, through calamine."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

lazy from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from fedphm.errors import DataError
from fedphm.io.tables.errors import NoRowsError
from fedphm.io.tables.limits import check_size, checked
from fedphm.io.tables.numbers import EITHER_WAY
from fedphm.io.tables.sources.delimited import parse_text
from fedphm.io.tables.table import Check, Table, column_key

_ZIP = b"PK\x03\x04"
WORKBOOKS = (_ZIP, b"\xd0\xcf\x11\xe0")
"""How such a file starts."""

_OPEN_DOCUMENT = b"vnd.oasis.opendocument"
_EXTENT = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_BYTES_A_CELL = 32  # calamine holds a sheet's whole rectangle, however empty
_reads_either_way = re.compile(EITHER_WAY).fullmatch


def read_workbook(
    name: str, content: bytes, headerless: Sequence[str], wanted: str | None, check: Check
) -> Table:
    """The sheet `wanted`, or else the only visible one that passes `check`."""
    tables: dict[str, Table] = {}
    faults: list[DataError] = []
    for sheet in _sheets(name, content, wanted):
        try:
            table = _table(f"{name} sheet {sheet.name}", sheet, headerless)
            check(table)
            tables[sheet.name] = table
        except DataError as fault:
            faults.append(fault)
    if len(tables) > 1:
        raise DataError(
            f"{name} has several sheets that would do, {', '.join(tables)}; "
            "choose one with --sheet, or for events with --events-sheet"
        )
    if not tables:
        raise faults[0] if faults else NoRowsError(f"{name} has no rows")
    return tables.popitem()[1]


def _sheets(name: str, content: bytes, wanted: str | None) -> list[CalamineSheet]:
    """The largest first, since that is most likely the one whose fault the user should hear of."""
    try:
        merges = _OPEN_DOCUMENT not in content[:100]  # of which calamine cannot read them
        if content.startswith(_ZIP):
            _check_unpacked(name, content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        about = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if wanted:
            chosen = [each for each in about if column_key(each.name) == column_key(wanted)]
            if not chosen:
                raise DataError(
                    f"{name} has no sheet {wanted}; it has {', '.join(book.sheet_names)}"
                )
        else:
            chosen = [each for each in about if each.visible == SheetVisibleEnum.Visible]
        sheets = [book.get_sheet_by_name(each.name, load_merged_cells=merges) for each in chosen]
    except CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, OSError:
        raise DataError(
            f"{name} is a damaged workbook, one with a password, or an archive of another kind; "
            "unpack it, or save it again as .xlsx without a password"
        ) from None
    return sorted((sheet for sheet in sheets if sheet.height), key=lambda sheet: -sheet.height)


def _check_unpacked(name: str, content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(name, size=sum(member.file_size for member in archive.infolist()), workbook=True)
        for member in archive.infolist():
            with archive.open(member) as stream:
                if extent := _EXTENT.search(stream.read(4096)):
                    width = sum(
                        26**n * (ord(c) - 64) for n, c in enumerate(extent[1].decode()[::-1])
                    )
                    place = (
                        f"{name}, with a cell as far out as {b''.join(extent.groups()).decode()},"
                    )
                    check_size(place, size=width * int(extent[2]) * _BYTES_A_CELL, workbook=True)


def _table(name: str, sheet: CalamineSheet, headerless: Sequence[str]) -> Table:
    """By way of text, so that titles, headers and numbers typed as text are read as in a CSV."""
    rows = sheet.to_python(skip_empty_area=False)
    with suppress(MergedCellsNotSupported):
        for (top, column), (bottom, _) in sheet.merged_cell_ranges:
            for row in rows[top + 1 : bottom + 1]:  # an id merged down stands in all its rows
                row[column : column + 1] = rows[top][column : column + 1]
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_text, row) for row in rows)
    content = text.getvalue().encode()
    table = parse_text(name, io.BytesIO(content), len(content), headerless, "\t")
    return checked(replace(table, counted_in="row"))


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return " ".join(str(cell).splitlines())
    text = repr(cell).removesuffix(".0")
    return f"{text}0" if _reads_either_way(text) else text
