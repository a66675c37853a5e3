"""`report.html` and `fedphm report`."""

import html
import re
import shutil
import signal

import numpy as np
import pandas as pd
import pytest

from fedphm.views.text import number_text
from harness import QUICK, Command, rounds, summary

SMALL = ("--nodes", 2, "--dashboard", "off")


def found(pattern, page):
    return [html.unescape(text) for text in re.findall(pattern, page)]


def titles(page):
    return found(r"<figcaption>(.*?)</figcaption>", page)


def legend(page):
    return list(dict.fromkeys(found(r"</i><span>(.*?)</span>", page)))


@pytest.fixture(scope="module")
def runs(fleet, tmp_path_factory):
    """A folder of finished runs. Tests must not change it."""
    folder = tmp_path_factory.mktemp("runs")
    shutil.copy(fleet / "train_FD004.txt", folder)
    for name, options in {
        "prox": ("--data", fleet),
        "avg": ("--data", fleet, "--strategy", "fedavg", "--seed", 1, "--cap", 100),
        "untested": ("--data", "train_FD004.txt"),
    }.items():
        Command(("run", "--out", name, *QUICK, *SMALL, *options), folder).succeeds()
    return folder


def test_a_report_has_the_runs_figures_charts_options_and_source(runs, fleet):
    page, test = (runs / "prox" / "report.html").read_text(), summary(runs / "prox")["test"]
    assert titles(page)[:2] == ["RMSE (cycles)", "MAE (cycles)"]
    assert any(title.startswith("Predicted against true") for title in titles(page))
    assert sum(title.startswith("Test engine") for title in titles(page)) > 1
    assert {"unsmoothed", "true"} <= set(legend(page))
    assert any(label.startswith("forecast") for label in legend(page))
    assert page.count("<svg") == len(titles(page))
    for protocol in ("last_cycle", "all_cycles", "last_cycle_uncapped"):
        assert f">{number_text(test[protocol]['rmse'])}<" in page
    for text in ("Finished", "SIMULATED", "<dt>strategy</dt><dd>fedprox</dd>", str(fleet)):
        assert text in page
    assert found(r'(?:src|href)="(.*?)"', page) == ["data:,"]


def test_a_run_with_no_test_data_reports_its_validation(runs):
    page = (runs / "untested" / "report.html").read_text()
    assert legend(page) == ["validation, all cycles, cap 130"]


def test_a_gear_run_reports_its_confusion_table_and_joins_no_engine_run(fedphm, runs, tmp_path):
    rng, level = np.random.default_rng(0), np.tile([0, 1, 2], 120)
    features = {f"feature_{n}": level + rng.normal(size=len(level)) for n in range(4)}
    conditions = {"rpm": rng.choice([600, 900], len(level)), "torque": 100}
    pd.DataFrame({"level": level, **conditions, **features}).to_csv(tmp_path / "a.csv", index=False)
    fedphm("run", "--task", "gear", "--data", "a.csv", "--out", "gear", *QUICK, *SMALL).succeeds()

    page, test = (tmp_path / "gear/report.html").read_text(), summary(tmp_path / "gear")["test"]
    assert "Accuracy" in titles(page)
    counts = found(r'--share: [\d.]+">(\d+)</td>', page)
    right = found(r'class="right[^>]*>(\d+)</td>', page)
    assert sum(map(int, counts)) == test["n"]
    assert sum(map(int, right)) == round(test["accuracy"] * test["n"])
    fedphm("report", "gear", runs / "prox").fails("is a gear run", "runs of one task")


def test_a_resumed_run_reports_all_its_rounds(fedphm, fleet, tmp_path):
    options = ("--data", fleet, "--out", "run", "--rounds", 30, "--local-epochs", 3, *SMALL)
    run = fedphm("run", *options).says("nodes 2/2", times=2)
    run.signal(signal.SIGTERM)
    assert run.wait() != 0
    assert "Stopped" in (tmp_path / "run" / "report.html").read_text()

    fedphm("run", *options, "--resume").succeeds()
    page = (tmp_path / "run" / "report.html").read_text()
    assert "Finished" in page
    for record in rounds(tmp_path / "run"):
        assert f'"{number_text(record["validation"]["rmse"])}"' in html.unescape(page)

    fedphm("run", *options, "--resume", "--seed", 9).fails("cannot resume")
    assert (tmp_path / "run" / "report.html").read_text() == page


def test_runs_with_different_caps_meet_under_the_common_cap_only(fedphm, runs, tmp_path):
    fedphm("report", runs / "avg", runs / "prox").succeeds()
    page = (tmp_path / "runs.html").read_text()
    assert titles(page) == [f"{m} (cycles): test, last cycle, cap 125" for m in ("RMSE", "MAE")]
    assert legend(page) == ["strategy fedavg (simulated)", "strategy fedprox (simulated)"]
    for name in ("avg", "prox"):
        rmse = summary(runs / name)["test"]["last_cycle_common_cap"]["rmse"]
        assert f"<b>{number_text(rmse)}</b>" in page


def test_runs_with_the_same_options_go_by_their_folders(fedphm, runs, tmp_path):
    shutil.copytree(runs / "prox", tmp_path / "<b>copy")
    (tmp_path / "<b>copy" / "summary.json").unlink()
    fedphm("report", runs / "prox", "<b>copy", "--out", "both.html").succeeds()
    page = (tmp_path / "both.html").read_text()
    assert legend(page) == [f"{runs / 'prox'} (simulated)", "<b>copy (simulated)"]
    assert "<b>copy" not in page


def test_runs_that_cannot_be_shown_together_are_refused(fedphm, runs, tmp_path):
    fedphm("report", runs / "avg", runs / "untested").fails("no figure", "in the same way")
    fedphm("report", runs / "avg", "absent").fails("absent", "not a run's folder")
    copy = shutil.copytree(runs / "prox", tmp_path / "copy")
    fedphm("report", copy, "--out", copy / "summary.json").fails("ends in .html")
    fedphm("report", copy, "--out", copy / "report.html").fails("own report")
    (copy / "metrics.jsonl").write_text("{}\n")
    fedphm("report", copy).fails("no round to show").says("metrics.jsonl line 1 is damaged")
    assert not (tmp_path / "runs.html").exists()
