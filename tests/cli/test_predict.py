"""`fedphm predict` and `fedphm evaluate` on an airline's own files."""

import csv
import io
import json
import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedphm import load_model
from fedphm.io.csv_export import csv_chunks
from fedphm.rul.config import CMAPSS_COLUMNS
from fedphm.rul.evaluation.plots import engine_charts
from harness import QUICK, Command, summary


@pytest.fixture(scope="module")
def run(fleet, tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    Command(("run", "--data", fleet, "--out", "run", "--nodes", 1, *QUICK), folder).succeeds()
    return folder / "run"


@pytest.fixture
def frame(fleet):
    return pd.read_csv(fleet / "test_FD004.txt", sep=" ", names=CMAPSS_COLUMNS)


def printed(command):
    return pd.read_csv(
        io.StringIO(command.succeeds().out), dtype={"unit": str, "note": str}, keep_default_na=False
    )


def test_the_command_prints_what_python_returns(fedphm, run, fleet, frame):
    for flags, options in (
        ((), {}),
        (("--all-cycles", "--rank"), {"all_cycles": True, "rank": True}),
    ):
        table = printed(fedphm("predict", run, fleet / "test_FD004.txt", *flags))
        expected = load_model(run).predict(frame, **options)
        assert len(table) == (len(frame) if flags else 28)
        pd.testing.assert_frame_equal(table, expected, check_dtype=False, check_categorical=False)


def test_own_names_are_mapped_by_flag_or_by_a_nodes_config(fedphm, run, fleet, frame, tmp_path):
    frame["rul"] = np.loadtxt(fleet / "RUL_FD004.txt")[frame["unit"] - 1]
    own = frame.rename(columns={"unit": "ESN", "sensor_2": "T24"}).sample(frac=1, random_state=0)
    own.to_parquet(tmp_path / "own.parquet")
    (tmp_path / "node.toml").write_text('[data.columns]\nunit = "ESN"\nsensor_2 = "T24"\n')

    fedphm("predict", run, "own.parquet").fails("no column unit", "ESN", "--column")
    mapped = fedphm("predict", run, "own.parquet", "--column=unit=ESN", "--column=sensor_2=T24")
    assert mapped.succeeds().out == fedphm("predict", run, fleet).succeeds().out
    evaluated = fedphm("evaluate", run, "--data", "own.parquet", "--column", "node.toml")
    assert json.loads(evaluated.succeeds().out) == summary(run)["test"]


def test_ids_stay_text_in_a_spreadsheet(fedphm, run, frame, tmp_path):
    ids = {1: "007", 2: "=1+1", 3: "ESN-é,3"}
    frame.assign(unit=frame["unit"].map(ids)).dropna().to_csv(tmp_path / "own.csv")
    plain = fedphm("predict", run, "own.csv", env={"LC_ALL": "C"})
    assert printed(plain)["unit"].tolist() == ["007", "'=1+1", "ESN-é,3"]
    assert "--spreadsheet" in plain.err
    sheet = fedphm("predict", run, "own.csv", "--spreadsheet")
    assert printed(sheet)["unit"].tolist() == ['="007"', "'=1+1", "ESN-é,3"]
    assert sheet.out.startswith("\ufeff")


@given(st.lists(st.tuples(st.text('=+-@ \t\r\n,;"a1'), st.floats(-1e9, 1e9)), min_size=1))
def test_no_text_becomes_a_formula_and_numbers_stay_exact(rows):
    content = b"".join(csv_chunks(pd.DataFrame(rows, columns=["unit", "rul"]))).decode()
    _, *read = csv.reader(io.StringIO(content, newline=""))
    for (text, number), (cell, figure) in zip(rows, read, strict=True):
        assert (cell.removeprefix("'"), float(figure)) == (text, number)
        assert not cell.lstrip().startswith(("=", "+", "-", "@"))


def test_one_engine_is_printed_and_plotted(fedphm, run, fleet, tmp_path):
    table = printed(fedphm("predict", run, fleet, "--unit", 3, "--plot", "3.svg"))
    assert table["unit"].tolist() == ["3"]
    assert "Engine 3 (SIMULATED)" in (tmp_path / "3.svg").read_text()


def test_a_plot_shows_the_most_urgent_engines_with_their_intervals():
    history = pd.DataFrame(
        {"unit": list("aabbcdef"), "cycle": [1, 2, 1, 2, 1, 1, 1, 1], "note": ""}
    )
    history["rul"] = [1, 90, 50, 5, 30, 20, 10, 80]
    charts = engine_charts(
        history.assign(rul_low=history["rul"] - 1, rul_high=history["rul"] + 2), None
    )
    assert [chart.title.split()[1] for chart in charts] == ["b:", "e:", "d:", "c:"]
    assert charts[0].title.endswith("5 cycles left (4 to 7)")
    assert charts[0].series[0].band == ([49, 4], [52, 7])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--unit 99", ["--unit 99", "no such engine"]),
        ("--plot plot.bmp", ["plot.bmp", ".png"]),
        ("--column unit", ["NAME=YOURS"]),
        ("--column absent.toml", ["absent.toml"]),
    ],
)
def test_a_bad_option_gets_one_message_and_prints_nothing(fedphm, run, fleet, options, words):
    assert fedphm("predict", run, fleet, *options.split()).fails(*words).out == ""


def _close_the_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    os.dup2(writing, 1)


def test_a_closed_pipe_ends_the_command_quietly(fedphm, run, fleet):
    command = fedphm("predict", run, fleet, "--all-cycles", prepare=_close_the_pipe)
    command.wait()
    assert [line for line in command.err.splitlines() if "SIMULATED" not in line] == []
