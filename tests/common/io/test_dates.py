"""Dates as people write them, and those whose day and month cannot be told apart."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedphm.errors import DataError
from fedphm.io.tables import open_table


def read(*cells, order=None):
    seconds = open_table(pd.DataFrame({"unit": 1, "time": cells})).seconds("time", order)
    return [None if np.isnan(each) else pd.Timestamp(each, unit="s") for each in seconds]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y/%m/%d %H:%M:%S",
        "%Y%m%d %H:%M:%S",
        "%d.%m.%Y %H:%M:%S",
        "%d/%m/%y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%d-%b-%y %H:%M:%S",
        "%d%b%Y %H:%M:%S",
        "%A, %B %d, %Y, %I:%M:%S%p",
    ],
)
@given(st.lists(st.integers(946_684_800, 1_700_000_000), max_size=5))
def test_a_column_in_any_usual_form_comes_back(form, seconds):
    times = [pd.Timestamp("1999-12-31 12:05"), *(pd.Timestamp(s, unit="s") for s in seconds)]
    assert read(*(time.strftime(form) for time in times)) == times


def test_zones_become_utc_and_forms_may_be_mixed():
    cells = "2024-03-01 01:00+01:00", "29 Feb 2024 19:00 -0500", "1st March 2024", "2024-03-01", ""
    assert read(*cells) == [pd.Timestamp("2024-03-01")] * 4 + [None]


def test_day_and_month_are_told_by_the_column_or_by_the_option():
    assert read("01/02/2024", "13/02/2024")[0].month == 2
    assert read("01/02/2024", "02/13/2024")[0].month == 1
    assert [read("01/02/03", order=order)[0].day for order in ("dmy", "mdy", "ymd")] == [1, 2, 3]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "row 1: .* 1 February 2024 or 2 January 2024.*--date-order"),
        (["24-01-13"], "may be 24 January 2013 or 13 January 2024"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "row 2: time is '01/15/2024', not a date"),
        (["2024-02-28", "2024-02-30"], "row 1: time is '2024-02-30', not a date"),
        (["2024-02-28", "1900-01-01"], "row 1"),
        (["2024-02-28 25:00"], "not a date"),
        ([45292], "not a date"),
    ],
)
def test_what_is_ambiguous_or_no_date_is_refused(cells, message):
    with pytest.raises(DataError, match=message):
        read(*cells)
