"""What the views make of a state, and how charts are drawn."""

import math
import re
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedphm.registry import load_task, parse_config
from fedphm.views.axes import ticks
from fedphm.views.charts import Chart, Confusion, Series
from fedphm.views.svg import draw
from fedphm.views.text import duration_text
from fedphm_server.dashboard.curves import progress_charts
from fedphm_server.dashboard.pages import _pages
from fedphm_server.dashboard.results import result_tables
from fedphm_server.dashboard.sections import Sections
from fedphm_server.dashboard.status import Status
from fedphm_server.run_state import RoundRecord, RunState

MARKUP = "<img src=x>\u202e"
finite = st.floats(-1e12, 1e12)


@pytest.fixture
def state():
    return RunState(load_task(parse_config({"rounds": 100})), stage="training")


def post(state, participants=("a",), seconds=1.0, **left_out):
    number = len(state.records) + 1
    state.left_out = left_out
    state.post(
        RoundRecord(
            round=number,
            seconds=seconds,
            participants=list(participants),
            left_out=left_out,
            validation={"rmse": 1 / number, "mae": 1 / number},
        )
    )


def test_each_node_has_a_state_and_a_reason_and_those_in_trouble_come_first(state):
    roster = dict.fromkeys(("n10", "n2", "slow", "back"), "online")
    roster |= {"dead": "enrolled", "new": "invited", "out": "revoked", "never": "revoked"}
    status = Status(state, lambda: roster)
    post(state, ["n10", "n2", "slow", "dead", "out"], back="it restarted")
    status.refresh()
    post(state, ["n10", "n2", "slow", "back", "out"], dead="it went offline")
    post(state, ["n10", "n2", "slow", "back", "out"], dead="offline")
    state.left_out = {"dead": "offline", "slow": "no reply within 5 s"}
    status.refresh()
    assert [(node.name, node.state, node.rounds, node.note) for node in status.nodes()] == [
        ("dead", "offline", 1, "missed rounds 2–3: offline"),
        ("new", "awaited", 0, "invited, but has not enrolled yet"),
        ("out", "revoked", 3, ""),
        ("slow", "left out", 3, "no reply within 5 s"),
        ("back", "online", 2, "missed round 1: it restarted"),
        ("n2", "online", 3, ""),
        ("n10", "online", 3, ""),
    ]


def test_the_time_left_follows_the_latest_pace_and_needs_one(state):
    status = Status(state)
    assert status.seconds_left is None
    for seconds in [1] * 39 + [3600] * 10:
        post(state, seconds=seconds)
    assert status.round == 0
    status.refresh()
    assert status.seconds_left == pytest.approx(50 * 3600, abs=60)
    state.stage = "waiting"
    status.refresh()
    assert status.seconds_left is None


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0.25, "0.25 s"),
        (9.96, "10 s"),
        (59.7, "1 min"),
        (3725, "1 h 2 min"),
        (9e4, "1 d 1 h"),
        (7776e3, "90 d"),
    ],
)
def test_durations_read_naturally(seconds, text):
    assert duration_text(seconds) == text


def test_others_text_stays_text(state):
    post(state, [MARKUP], **{MARKUP + "2": MARKUP})
    state.stage, state.failure = "failed", MARKUP
    chart = Chart(MARKUP, MARKUP, MARKUP, [Series(MARKUP, [MARKUP], [1], "bars")])
    sections = Sections(Status(state)).current()
    table = Confusion(MARKUP, [MARKUP], [MARKUP], [[1]])
    for html in (
        sections["state"],
        sections["nodes"],
        _pages.macro("widgets.html", "chart", chart),
        _pages.macro("widgets.html", "confusion", table),
    ):
        assert "&lt;img src=x&gt;" in html
        assert "<img" not in html
        assert "\u202e" not in html


def test_figures_of_one_kind_share_a_table_and_a_list_becomes_rows():
    test = {
        "last_cycle": {"rmse": 2.5, "n": 3, "cap": None},
        "by_age": {"alpha": 0.2, "at": [{"age": 1, "hits": 4}, {"age": 2, "hits": 5}]},
        "simulated": True,
    }
    errors, by_age = result_tables({"test": test, "validation": {"rmse": 3.5, "n": 9}})
    assert errors.rows == [
        ("test, last cycle", {"rmse": "2.50", "n": "3"}),
        ("validation", {"rmse": "3.50", "n": "9"}),
    ]
    assert by_age.columns == ["alpha", "age", "hits"]
    assert [cells["hits"] for _, cells in by_age.rows] == ["4", "5"]


def test_a_long_run_is_drawn_from_few_points_with_both_its_ends(state):
    for _ in range(2000):
        post(state)
    (series,) = progress_charts(state.task, state.records)[0].series
    assert len(series.x) <= 301
    assert (series.x[0], series.x[-1], series.y[-1]) == (1, 2000, 1 / 2000)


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
