"""How charts are drawn for pages."""

import json
import math
import re
from datetime import date
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedphm.views.axes import log_ticks, ticks
from fedphm.views.charts import Chart, Event, Series
from fedphm.views.svg import draw

finite = st.floats(-1e12, 1e12)


def test_a_point_is_drawn_where_the_axes_say():
    series = [Series("a", [0, 10, 20], [20.5, 23, 24.5], "points")]
    svg = ElementTree.fromstring(draw(Chart("", "", "", series)))
    guides = {
        g.findtext("{*}text"): g.find("{*}path").get("d")
        for g in svg.findall(".//{*}g[{*}text][{*}path]")
    }
    middle = svg.findall(".//{*}circle")[1]
    assert float(middle.get("cx")) == pytest.approx(float(guides["10"][1:].split()[0]))
    assert float(middle.get("cy")) == pytest.approx(float(guides["23"].split()[1]))


def test_lines_with_one_label_stay_separate_lines():
    lines = [Series("a", [0, 1], [y, y + 1], "faint") for y in range(3)]
    svg = ElementTree.fromstring(draw(Chart("", "", "", lines)))
    paths = svg.findall(".//{*}g[@class='mark colour-0 faint']/{*}path")
    assert [len(path.get("d").split()) for path in paths] == [4, 4, 4]


@given(finite, finite)
def test_ticks_are_few_and_cover_the_values(a, b):
    low, high = sorted((a, b))
    marks, slack = ticks(low, high), 1e-9 * max(1, abs(low), abs(high))
    assert 2 <= len(marks) <= 10
    assert marks[0] - slack <= low <= high <= marks[-1] + slack
    assert all(left < right for left, right in pairwise(marks))


@given(
    st.lists(st.tuples(finite, finite | st.sampled_from([math.nan, math.inf])), max_size=5),
    st.sampled_from(["line", "faint", "dashed", "points", "bars"]),
)
def test_any_series_is_drawn_with_finite_coordinates(points, style):
    x, y = [point[0] for point in points], [point[1] for point in points]
    svg = draw(Chart("", "", "", [Series("a", x, y, style, band=(y, y))]))
    assert bool(svg) == any(map(math.isfinite, y))
    assert not re.search(r"\b(nan|inf)\b", svg)


@given(st.floats(1e-9, 1e12), st.floats(1e-9, 1e12))
def test_ticks_on_a_log_scale_are_few_and_cover_the_values(a, b):
    low, high = sorted((a, b))
    marks = log_ticks(low, high)
    assert 2 <= len(marks) <= 11
    assert marks[0] <= low <= high <= marks[-1]


def test_a_readout_lies_on_its_point_and_gives_its_date_band_and_event():
    days = [date(2026, 1, 1), date(2026, 1, 11), date(2026, 3, 1)]
    series = Series("a", days, [90.0, 9.0, 3.0], band=([80, 7, 1], [99, 12, 5]))
    chart = Chart("", "", "", [series], [Event(days[1], "wash")], "log", decimals=0)
    svg = ElementTree.fromstring(draw(chart))
    x, heading, (_, y, text) = json.loads(svg.get("data-readout"))["stops"][1]
    assert (heading, text) == ("2026-01-11 · wash", "9 (7 to 12)")

    origin = re.findall(r"[\d.]+", svg.find(".//{*}g[@transform]").get("transform"))
    dot = svg.findall(".//{*}circle")[1]
    drawn = [float(dot.get(key)) + float(at) for key, at in zip(("cx", "cy"), origin, strict=True)]
    assert [x, y] == pytest.approx(drawn, abs=0.1)
