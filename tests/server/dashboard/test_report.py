"""`report.html` and `fedphm report`."""

import html
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import ActionChains, Keys

from fedphm.views.text import number_text
from fedphm_server.dashboard.pages.history import HistoryPage
from fedphm_server.service import Service
from harness import rounds, summary

STORED = Path(__file__).parents[2] / "support/stored/0.1.0"
SMALL = ("--nodes", 2, "--dashboard", "off")


def found(pattern, page):
    return [html.unescape(text) for text in re.findall(pattern, page)]


def titles(page):
    return found(r"<figcaption>(.*?)</figcaption>", page)


def legend(page):
    return list(dict.fromkeys(found(r"</i><span>(.*?)</span>", page)))


def test_a_report_opens_with_plain_sentences_and_explains_every_figure(browser, runs):
    browser.get(url := (runs / "prox/report.html").as_uri())
    last = summary(runs / "prox")["test"]["last_cycle"]
    error, by_age = (f"{number_text(last[key])} cycles" for key in ("rmse", "age_only_rmse"))
    opening = browser.texts(".lead")[0]
    assert f"typically {error} off" in opening
    assert f"age alone, it would be {by_age} off" in opening

    rows = [row.split("\t") for row in browser.texts("#results tbody tr")]
    assert rows[0][:4] == ["Typical error (RMSE)", error, by_age, "lower"]
    assert rows[1][:2] == ["Intervals that held", f"{last['coverage']:.1%}"]
    for _, value, _, better, meaning in rows:
        assert re.fullmatch(r"\S+(%| [a-z ]+)", value)
        assert better in ("lower", "higher", "near 90%")
        assert meaning.endswith(".")
    assert len({row[0] for row in rows if row[1].endswith("points")}) == 1
    assert not re.search("alpha lambda|common cap|last_cycle", browser.texts("main")[0])

    captions = browser.texts("figcaption")
    assert any(caption.startswith("Predicted against true") for caption in captions)
    assert len(browser.texts(".drawing")) == len(captions)
    assert "SIMULATED" in browser.texts(".notice")[0]
    assert (browser.requests(), browser.complaints()) == ({url}, [])


def test_a_report_names_no_node_and_no_path_and_the_operators_record_does(runs, fleet):
    report, record = ((runs / "prox" / f).read_text() for f in ("report.html", "operator.html"))
    own = rounds(runs / "prox")[-1]["nodes"]["node-1"]
    error = f">{number_text(own['validation']['rmse'])} cycles<"
    for private in ("node-1", f">{own['rows']:,}<", error, str(fleet), str(runs)):
        assert private in record
        assert private not in report


def test_a_gear_report_and_its_overlay_give_the_delivered_models_accuracy(
    fedphm, browser, runs, tmp_path
):
    rng, level = np.random.default_rng(0), np.tile([0, 1, 2], 120)
    features = {f"feature_{n}": level + rng.normal(size=len(level)) / 3 for n in range(4)}
    conditions = {"rpm": rng.choice([600, 900], len(level)), "torque": 100}
    pd.DataFrame({"level": level, **conditions, **features}).to_csv(tmp_path / "a.csv", index=False)
    options = ("--task", "gear", "--false-alarms", 0.4, "--rounds", 8, *SMALL)
    fedphm("run", "--data", "a.csv", "--out", "gear", *options).succeeds()
    test = summary(tmp_path / "gear")["test"]
    assert test["accuracy"] != rounds(tmp_path / "gear")[-1]["test"]["accuracy"]
    delivered = f"{test['accuracy']:.1%}"

    browser.get((tmp_path / "gear/report.html").as_uri())
    assert delivered in browser.texts(".lead")[0]
    for place in (".tiles dd", "#results td", "#curves .legend b"):
        assert browser.texts(place)[0] == delivered
    right = sum(int(count) for count in browser.texts(".confusion .right") if count != "·")
    assert right == round(test["accuracy"] * test["n"])

    fedphm("report", "gear").succeeds()
    browser.get((tmp_path / "runs.html").as_uri())
    assert browser.texts(".legend b")[0] == browser.texts("#runs td")[0] == delivered
    fedphm("report", "gear", runs / "prox").fails("is a gear run", "runs of one task")


def test_any_of_eighty_rounds_can_be_read_by_keyboard_or_pointer(browser, runs):
    browser.get((runs / "untested/report.html").as_uri())
    errors = [number_text(record["validation"]["rmse"]) for record in rounds(runs / "untested")]
    for keys, number in (((Keys.HOME,), 1), ((Keys.RIGHT, Keys.PAGE_DOWN), 12), ((Keys.END,), 80)):
        heading, line, _ = browser.read_chart("#curves", *keys)
        assert heading == f"round {number}"
        assert f"cap 130 {errors[number - 1]} · 2 nodes" in line

    label = browser.find_element("xpath", "//*[@class='axis x']//*[name()='text'][.='40']")
    ActionChains(browser).move_to_element_with_offset(label, 0, -80).perform()
    heading, line, _ = browser.readout("#curves")
    assert (heading, errors[39] in line) == ("round 40", True)


@pytest.mark.parametrize(("media", "width"), [("screen", 360), ("print", 700)])
def test_a_phone_and_a_printer_keep_every_column(fedphm, browser, runs, tmp_path, media, width):
    fedphm("report", runs / "avg", runs / "prox").succeeds()
    browser.set_media(media)
    browser.set_width(width)
    for page in (runs / "prox/report.html", runs / "prox/operator.html", tmp_path / "runs.html"):
        browser.get(page.as_uri())
        assert len(browser.texts("tbody td")) >= 10
        assert browser.cut_off("tbody td, tbody th, dd, figure") == []
        assert not browser.overflows()


def test_a_finished_runs_pages_stand_when_it_is_resumed(fedphm, runs, fleet, tmp_path):
    report = shutil.copytree(runs / "prox", tmp_path / "run") / "report.html"
    written = report.stat().st_mtime_ns
    fedphm("run", "--data", fleet, "--out", "run", "--resume").succeeds()
    assert report.stat().st_mtime_ns == written


@pytest.mark.parametrize("run", ["trend", "mlp", "gear", "mlp-unfinished"])
def test_a_run_of_the_first_release_still_shows(fedphm, tmp_path, run):
    fedphm("report", STORED / run).succeeds()
    assert "<svg" in (tmp_path / "runs.html").read_text()


@pytest.mark.parametrize(("run", "words"), [("trend", "14.03 cycles off"), ("gear", "to 100.0%")])
def test_a_run_of_the_first_release_shows_in_the_history(tmp_path, run, words):
    shutil.copytree(STORED / run, tmp_path / "20260101-000000")
    assert words in HistoryPage(Service(history=tmp_path), dict).sections()["state"]


def test_a_run_with_no_test_data_reports_its_validation(runs):
    page = (runs / "untested" / "report.html").read_text()
    assert legend(page) == ["validation, all cycles, cap 130", "validation, by age alone, cap 130"]


def test_a_resumed_run_reports_all_its_rounds(fedphm, fleet, tmp_path):
    options = ("--data", fleet, "--out", "run", "--rounds", 30, "--local-epochs", 3, *SMALL)
    run = fedphm("run", *options).says("nodes 2/2", times=2)
    run.signal(signal.SIGTERM)
    assert run.wait() != 0
    assert "Stopped" in (tmp_path / "run" / "report.html").read_text()

    fedphm("run", *options, "--resume").succeeds()
    page = (tmp_path / "run" / "report.html").read_text()
    assert "Finished" in page
    for record in rounds(tmp_path / "run")[:-1]:
        assert f"{number_text(record['validation']['rmse'])} · 2 nodes" in html.unescape(page)

    fedphm("run", *options, "--resume", "--seed", 9).fails("cannot resume")
    assert (tmp_path / "run" / "report.html").read_text() == page


def test_runs_with_different_caps_meet_under_the_common_cap_only(fedphm, runs, tmp_path):
    fedphm("report", runs / "avg", runs / "prox").succeeds()
    page = (tmp_path / "runs.html").read_text()
    measures = ("Typical error (RMSE)", "Average error (MAE)")
    assert titles(page) == [f"{measure}: test, last cycle, cap 125" for measure in measures]
    assert legend(page) == ["strategy fedavg (simulated)", "strategy fedprox (simulated)"]
    errors = {
        n: summary(runs / n)["test"]["last_cycle_common_cap"]["rmse"] for n in ("avg", "prox")
    }
    for rmse in errors.values():
        assert f"<b>{number_text(rmse)} cycles</b>" in page
    assert f"The best is <b>strategy fed{min(errors, key=errors.get)} " in page
    assert str(runs) not in page


def test_runs_with_the_same_options_go_by_their_folders(fedphm, runs, tmp_path):
    shutil.copytree(runs / "prox", tmp_path / "<b>copy")
    (tmp_path / "<b>copy" / "summary.json").unlink()
    shutil.copytree(runs / "prox", tmp_path / "prox")
    fedphm("report", "prox", "<b>copy", "--out", "both.html").succeeds()
    page = (tmp_path / "both.html").read_text()
    assert legend(page) == ["prox (simulated)", "<b>copy (simulated)"]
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
