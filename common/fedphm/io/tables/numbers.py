"""Numbers as spreadsheets write them: with a decimal comma, or with their thousands set apart."""

import re
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from fedphm.io.tables.errors import CellError

_PLAIN = r"[+-]?([0-9]+{mark}?[0-9]*|{mark}[0-9]+)([eE][+-]?[0-9]+)?"
_GROUPED = r"[+-]?[1-9][0-9]{{0,2}}({gap}[0-9]{{2,3}})*{gap}[0-9]{{3}}({mark}[0-9]*)?"
_GAPS = "'’ \u00a0\u202f\u2009"
_NO_READING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
_DIGITS_ALIKE = str.maketrans("23456789", "1" * 8)
_OTHER = {".": ",", ",": "."}

EITHER_WAY = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
"""1,234 is a thousand or so in London, and about one in Berlin."""


def _pattern(mark: str) -> str:
    own, gap = re.escape(mark), f"[{_OTHER[mark]}{_GAPS}]"
    return f"({_PLAIN.format(mark=own)}|{_GROUPED.format(mark=own, gap=gap)})"


NUMBER = f"({_pattern('.')}|{_pattern(',')})"
_FITS = {mark: re.compile(_pattern(mark)).fullmatch for mark in _OTHER}


def shown_mark(cells: Sequence[str]) -> str | None:
    """The decimal mark of most of the cells that can be read in one way only."""
    shapes = Counter("\0".join(cells).translate(_DIGITS_ALIKE).split("\0"))  # they are few
    votes = {mark: sum(shapes[s] for s in filter(fits, shapes)) for mark, fits in _FITS.items()}
    return max(votes, key=votes.__getitem__) if votes["."] != votes[","] else None


def parse_numbers(strings: pa.ChunkedArray, mark: str | None) -> pa.ChunkedArray:
    """Floats, with null for an empty cell. `mark` is the decimal mark, if anything has shown it."""
    strings = pc.replace_substring(strings, "−", "-")
    strings = pc.if_else(pc.is_in(pc.ascii_lower(strings), pa.array(_NO_READING)), None, strings)
    shown, mark = mark is not None, mark or "."
    try:
        return _floats(pc.replace_substring(strings, _OTHER[mark], "?"), mark)
    except pa.ArrowInvalid:
        wrong = pc.invert(_matches(strings, f"{_pattern(mark)}|(?i:[+-]?inf(inity)?)"))
    # A column that writes one thousand in full does not set any apart.
    if not shown or pc.any(_matches(strings, r"[+-]?[0-9]{4}.*")).as_py():
        unsure = pc.and_(_matches(strings, EITHER_WAY), pc.match_substring(strings, _OTHER[mark]))
        wrong = pc.or_(wrong, unsure)
    if pc.any(wrong).as_py():
        example = f"1234{mark}5"
        raise CellError(
            wrong.fill_null(False).to_numpy(), f"not a number such as {example}; correct the cell"
        )
    return _floats(pc.replace_substring_regex(strings, f"[{_OTHER[mark]}{_GAPS}]", ""), mark)


def ungrouped(counts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers without their separators. As a count, 1.003 has one meaning, wherever it is."""
    if not pc.all(_matches(counts, r"|0|[1-9][0-9]{0,2}([.,][0-9]{3})*")).as_py():
        return counts
    if pc.all(_matches(counts, r"|[0-9]+[.,]000")).as_py():  # three decimals, perhaps
        return counts
    return pc.replace_substring_regex(counts, "[.,]", "")


def _matches(strings: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(strings, f"^({pattern})$")


def _floats(strings: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    return (strings if mark == "." else pc.replace_substring(strings, mark, ".")).cast(pa.float64())
