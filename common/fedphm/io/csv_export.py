"""Writing a table as CSV in which no cell can become a spreadsheet's formula."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_ROWS_AT_A_TIME = 65_536
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
# Text that a spreadsheet reads as a number or a date, and shows otherwise: 007, 1E5, 3-4, MAR1.
_CONVERTED = (
    r"(?i)^(0\d+|\d{12,}|\d+e[+-]?\d+|\d+([-/.:,]\d+)+"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)[-/ ]?\d{1,4})$"
)


def csv_chunks(frame: pd.DataFrame, *, spreadsheet: bool = False) -> Iterator[bytes]:
    """UTF-8, with numbers in their shortest exact form and an apostrophe ahead of any formula.

    With `spreadsheet`, text such as 007 is written as ="007", which only a spreadsheet undoes.
    """
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    names = _cells(pa.array(table.column_names), spreadsheet).to_pylist()
    yield f"{','.join(names)}\n".encode("utf-8-sig" if spreadsheet else "utf-8")
    for batch in table.to_batches(_ROWS_AT_A_TIME):
        cells = [_cells(column, spreadsheet) for column in batch.columns]
        lines = pc.binary_join_element_wise(*cells, ",").to_pylist()
        yield "\n".join([*lines, ""]).encode()


def converted_by_spreadsheets(frame: pd.DataFrame) -> str | None:
    """A text of `frame` that a spreadsheet would not show as it is written, if there is one."""
    for _, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        distinct = pa.array(column.drop_duplicates()).cast(pa.string())
        if found := distinct.filter(pc.match_substring_regex(distinct, _CONVERTED)):
            return str(found[0].as_py())
    return None


def _cells(values: pa.Array, spreadsheet: bool) -> pa.Array:
    text = values.cast(pa.string()).fill_null("")
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return text
    encoded = text.dictionary_encode()
    text = _wrapped(encoded.dictionary, _FORMULA, "'", "")
    if spreadsheet:
        text = _wrapped(text, _CONVERTED, '="', '"')
    text = _wrapped(pc.replace_substring(text, '"', '""'), r'[",;\t\r\n]', '"', '"')
    return text.take(encoded.indices)


def _wrapped(text: pa.Array, pattern: str, before: str, after: str) -> pa.Array:
    wrapped = pc.binary_join_element_wise(before, text, after, "")
    return pc.if_else(pc.match_substring_regex(text, pattern), wrapped, text)
