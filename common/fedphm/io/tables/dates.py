"""Dates and times as people write them. Day and month are never guessed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fedphm.io.tables.errors import CellError, NoDatesError
from fedphm.source import DateOrder
from fedphm.types import Array

DAY = 86_400
TIMESTAMP = pa.timestamp("s")
EARLIEST, LATEST = (pd.Timestamp(year, 1, 1).timestamp() for year in (1950, 2200))

_DAY_AND_CLOCK = r"(?s)^(?P<day>.*?)(?:(?:T|,? +)(?P<clock>[0-9]{1,2}:[0-9]{2}.*))?$"
_CLOCK = re.compile(
    r"(?P<hour>\d+):(?P<minute>[0-5]\d)(:(?P<second>[0-5]\d)([.,]\d+)?)?\s*(?P<half>[ap]m)?"
    r"\s*(z|utc|gmt)?((?P<sign>[+-])(?P<hours>[01]\d):?(?P<minutes>\d\d)?)?",
    re.I,
)
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b")
_CERTAIN = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_BY_ORDER = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
_NOT_A_DATE = "not a date such as 2024-03-31 or 2024-03-31 14:05"


def parse_dates(cells: pa.ChunkedArray, order: DateOrder | None) -> Array:
    """From text or `TIMESTAMP` to whole seconds since 1970 in UTC, with NaN for an empty cell."""
    stamped = cells.type == TIMESTAMP
    filled = (cells.is_valid() if stamped else pc.not_equal(cells, "")).to_numpy()
    no_dates = CellError(filled, f"{_NOT_A_DATE}; export the column as dates", NoDatesError)
    if stamped:
        seconds = cells.cast(pa.int64()).to_numpy().astype(float)
    else:
        seconds = _iso(pc.if_else(filled, cells, None))
    if seconds is None:
        parts = pc.extract_regex(cells, _DAY_AND_CLOCK)
        if pc.count_distinct(pc.struct_field(parts, 0)).as_py() > (LATEST - EARLIEST) / DAY:
            raise no_dates  # more than there are days, and too many to try one by one
        (days, day), (clocks, clock) = (_distinct(pc.struct_field(parts, n)) for n in (0, 1))
        seconds = _days(days, day, order)[day] + np.array(list(map(_clock, clocks)))[clock]
    if (wrong := filled & ~((seconds >= EARLIEST) & (seconds < LATEST))).any():
        if np.array_equal(wrong, filled):
            raise no_dates
        raise CellError(wrong, f"{_NOT_A_DATE}; correct the cell")
    return np.asarray(seconds)


def _iso(strings: pa.ChunkedArray) -> Array | None:
    """Arrow is quick at the one form that databases and Parquet give."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            micros = strings.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy()
            return np.asarray(np.floor(micros / 1e6))
    return None


def _distinct(strings: pa.ChunkedArray) -> tuple[list[str], Array]:
    values = strings.unique()
    return values.to_pylist(), pc.index_in(strings, values).to_numpy()


def _days(texts: Sequence[str], codes: Array, order: DateOrder | None) -> Array:
    """Each text's midnight, in the order of day and month that makes dates of the most."""
    words = list(map(_words, texts))
    certain = np.array([_midnight(each, _CERTAIN) for each in words])
    readings = {
        name: np.fmin(certain, [_midnight(each, _BY_ORDER[name]) for each in words])
        for name in ([order] if order else get_args(DateOrder))
    }
    soon = pd.Timestamp(date.today() + timedelta(366)).timestamp()  # 15/03/31 is not in 2031
    merit = {
        name: ((~np.isnan(days)).sum(), (days < soon).all(where=~np.isnan(days)))
        for name, days in readings.items()
    }
    best, *rivals = (name for name in merit if merit[name] == max(merit.values()))
    for rival in rivals:
        if (differ := np.abs(readings[best] - readings[rival]) > 0).any():
            one, other = (
                f"{pd.Timestamp(readings[name][differ][0], unit='s'):%d %B %Y}".lstrip("0")
                for name in (best, rival)
            )
            raise CellError(
                differ[codes],
                f"which may be {one} or {other}; pass --date-order {best} or {rival}, "
                "or set date_order under a node's [data]",
            )
    return np.asarray(readings[best])


def _words(text: str) -> str:
    """Year, month and day, in the text's order, with a month's name cut to three letters."""
    if re.fullmatch(r"\d{8}", text):
        return f"{text[:4]} {text[4:6]} {text[6:]}"
    words = re.findall(r"[^\W\d]+|\d+", _FILLER.sub("", text.casefold()))
    return " ".join(word[:3] if word.isalpha() else word for word in words if word)


def _midnight(words: str, formats: Sequence[str]) -> float:
    if words.count(" ") == 2:
        for form in formats:
            with suppress(ValueError):
                return (datetime.strptime(words, form) - datetime(1970, 1, 1)).total_seconds()
    return np.nan


def _clock(text: str) -> float:
    """Seconds from midnight, UTC."""
    if not (found := _CLOCK.fullmatch(text or "0:00")):
        return np.nan
    hour, minute, second, hours, minutes = (
        int(part or 0) for part in found.group("hour", "minute", "second", "hours", "minutes")
    )
    if hour > (12 if found["half"] else 24):
        return np.nan
    if half := found["half"]:
        hour = hour % 12 + 12 * (half.lower() == "pm")
    ahead = (hours * 60 + minutes) * (-1 if found["sign"] == "-" else 1)
    return (hour * 60 + minute - ahead) * 60 + second
