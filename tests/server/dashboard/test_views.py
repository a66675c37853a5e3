"""What the views make of a state."""

import pytest

from fedphm.registry import load_task, parse_config
from fedphm.views.charts import Chart, Confusion, Series
from fedphm.views.text import duration_text
from fedphm_server.dashboard.pages import pages
from fedphm_server.dashboard.pages.curves import panels, round_points
from fedphm_server.dashboard.pages.options import in_force
from fedphm_server.dashboard.pages.run import RunPage
from fedphm_server.dashboard.status import Status
from fedphm_server.job import Job
from fedphm_server.run_folder import RunFolder
from fedphm_server.run_state import REVOKED, RoundRecord

MARKUP = "<img src=x>\u202e"


@pytest.fixture
def job(tmp_path):
    return Job(load_task(parse_config({"rounds": 100})), RunFolder(tmp_path))


@pytest.fixture
def state(job):
    job.state.stage = "training"
    return job.state


def post(state, participants=("a",), seconds=1.0, **left_out):
    number = len(state.records) + 1
    state.left_out = left_out
    state.post(
        RoundRecord(
            round=number,
            seconds=seconds,
            participants=list(participants),
            left_out=left_out,
            validation={"rmse": 1 / number, "mae": 1 / number, "n": 9},
        )
    )


def test_each_node_has_a_state_and_a_reason_and_those_in_trouble_come_first(job, state):
    roster = dict.fromkeys(("n10", "n2", "slow", "back"), "online")
    roster |= {"dead": "enrolled", "new": "invited", "out": "revoked", "never": "revoked"}
    status = Status(job, lambda: roster)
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


def test_the_time_left_follows_the_latest_pace_but_no_outage_and_needs_one(job, state):
    status = Status(job)
    assert status.seconds_left is None
    for seconds in [1] * 39 + [3600] * 9 + [86_400]:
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


def test_others_text_stays_text(job, state):
    post(state, [MARKUP], **{MARKUP + "2": MARKUP})
    state.stage, state.failure = "failed", MARKUP
    chart = Chart(MARKUP, MARKUP, MARKUP, [Series(MARKUP, [MARKUP], [1], "bars")])
    sections = RunPage(Status(job)).sections()
    table = Confusion(MARKUP, [MARKUP], [MARKUP], [[1]])
    for html in (
        sections["state"],
        sections["nodes"],
        pages.macro("widgets.html", "chart", chart),
        pages.macro("widgets.html", "confusion", table),
    ):
        assert "&lt;img src=x&gt;" in html
        assert "<img" not in html
        assert "\u202e" not in html


def test_a_long_run_is_drawn_from_few_points_with_both_its_ends(state):
    for _ in range(2000):
        post(state)
    (series,) = panels(round_points(state.task.captions, state.records, None), "", named=False)[
        0
    ].chart.series
    assert len(series.x) <= 501
    assert (series.x[0], series.x[-1], series.y[-1]) == (1, 2000, 1 / 2000)


def test_a_node_stays_revoked_where_there_is_no_roster(job, state):
    post(state, ["a", "b"])
    post(state, ["a"], b=REVOKED)
    state.stage = "finished"
    assert [node.state for node in Status(job).nodes()] == ["revoked", "took part"]


def test_options_show_the_values_in_force():
    config = parse_config({"wait": 259_200, "nodes": 5, "strategy": "fedavg"})
    shown = {flag: option.value for flag, option in in_force(config, {"cap": 700}).items()}
    wanted = {"wait": "3 d", "quorum": "3", "mu": "0.0", "cap": "700", "regimes": "from the data"}
    assert shown.items() >= wanted.items()
    assert "–" not in shown.values()


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ({}, "removes 75% of that error"),
        ({"age_only_rmse": 10.5}, "little better than that. Do not plan removals"),
        ({"age_only_rmse": 9.0}, "no better than that. Do not plan removals"),
        ({"coverage": 0.87}, "plan on an interval's lower end"),
        ({"coverage": 0.8}, "allow a wider margin"),
        ({"n": 5}, "these figures are rough"),
    ],
)
def test_the_verdict_follows_the_figures(job, figures, words):
    last = {"rmse": 10.0, "age_only_rmse": 40.0, "coverage": 0.9, "width": 30, "n": 100, "cap": 90}
    learned = {"units": 50, "failures": 40, "time_unit": "days"}
    summary = {"validation": None, "test": {"last_cycle": last | figures}, "learned_from": learned}
    text = " ".join(job.task.captions.verdict(summary))
    assert words in text
    assert "10.00 days off" in text


def test_under_secure_aggregation_the_nodes_show_without_figures_and_the_page_says_why(tmp_path):
    job = Job(load_task(parse_config({"secure_aggregation": True})), RunFolder(tmp_path))
    post(job.state, ["a", "b", "c"])
    sections = RunPage(Status(job)).sections()
    assert "secure aggregation hides their own figures" in sections["nodes"]
    assert "Update norm" not in sections["nodes"]
    assert "Validation on 3 nodes" in sections["state"]
