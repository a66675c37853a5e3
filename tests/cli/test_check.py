"""`fedphm check`, on records as an airline has them before it joins."""

import json
import sqlite3
import tomllib
from contextlib import closing

import pytest

from fedphm.gear.data.simulator import simulate_gearbox
from fedphm.registry import parse_config
from fedphm.rul.check import check_records
from fedphm.rul.data.simulator.records import simulate_records
from fedphm.source import Source

THEIRS = {"unit": "Engine Serial", "cycle": "CSN", "setting_1": "Altitude", "setting_2": "Mach"}
THEIRS |= {"setting_3": "TRA"}


def checked(path, guess=True, **options):
    return check_records(Source(path=path, **options), parse_config({}), guess=guess)


def saved(rows, folder):
    rows.to_csv(path := folder / "fleet.csv", index=False)
    return path


@pytest.fixture(scope="module")
def plain():
    return simulate_records(engines=3).train


def test_an_unmapped_file_gets_a_table_with_which_it_passes(fedphm, plain, tmp_path):
    rows = plain.assign(hours=plain.cycle * 2.5, RUL_est=plain.cycle % 7, base="LHR")
    saved(rows.rename(columns=THEIRS), tmp_path)
    first = fedphm("check", "fleet.csv")
    first.fails("training would be refused", "no column unit")
    assert "Engines: 3. Lives: 3. Failures: 3." in first.out

    data, run = first.out.split("config:\n\n")[1:]
    data = tomllib.loads(data.split("To tell")[0])["data"]
    assert data["columns"] == {"unit": "Engine Serial", "cycle": "CSN"}
    assert tomllib.loads(run)["run"] == {
        "settings": ["Altitude", "Mach", "TRA"],
        "sensors": [f"sensor_{number}" for number in range(1, 22)],
    }
    assert checked(**data).refusal is None


def test_dirty_data_is_counted_and_is_no_reason_to_fail(fedphm, tmp_path):
    records = simulate_records("unmarked-overhauls", engines=3)
    rows = records.train
    rows.loc[[50, 90], "sensor_2"], rows.loc[7, "sensor_3"] = -9999, None
    rows.loc[100:119, "sensor_4"] = rows.sensor_4[99]
    report = json.loads(fedphm("check", saved(rows, tmp_path), "--json").succeeds().out)
    troubles = {
        column["name"]: counts
        for column in report["columns"]
        if any(counts := [column[key] for key in ("gaps", "placeholders", "stuck_stretches")])
    }
    assert troubles == {"sensor_2": [0, 2, 0], "sensor_3": [1, 0, 0], "sensor_4": [0, 0, 1]}
    assert report["suspected_overhauls"] == [
        {"unit": str(life.unit), "at": f"cycle {life.first}"}
        for life in records.lives[1:6:2].itertuples()
    ]


def test_dates_phases_and_events_are_recognised(tmp_path):
    records = simulate_records("overhauls", "washes", "dates", "phases", engines=3)
    names = {"unit": "ESN", "time": "FlightDate", "phase": "Flight Phase"}
    records.events.rename(columns=names).to_csv(events := tmp_path / "shop.csv", index=False)
    report = checked(saved(records.train.rename(columns=names), tmp_path), events=events)
    kinds = records.events.event.value_counts()
    assert report.data["columns"] == names
    assert (report.engines, report.lives, report.counted_in) == (3, 6, "days")
    assert (report.failures, report.maintenance) == (kinds["failure"], kinds["wash"])


def test_a_database_with_no_word_of_failures_is_described_and_refused(plain, tmp_path):
    with closing(sqlite3.connect(tmp_path / "fleet.db")) as database:
        plain.drop(columns="failed").to_sql("flights", database, index=False)
    report = checked(f"sqlite:///{tmp_path}/fleet.db", query="flights")
    assert "does not say which engines failed" in report.refusal
    assert report.failures is None
    assert report.ages["longest"] == plain.cycle.max()


def test_a_models_columns_are_checked_as_training_reads_them(plain, tmp_path):
    report = checked(saved(plain.drop(columns="sensor_4"), tmp_path), guess=False)
    assert report.refusal is None
    assert any("no readings of sensor_4" in finding for finding in report.findings)

    rows = plain.astype({"sensor_4": object})
    rows.loc[5, "sensor_4"] = "oops"
    report = checked(saved(rows, tmp_path))
    assert "line 7" in report.refusal
    assert "oops" in next(c.why_unused for c in report.columns if c.name == "sensor_4")


@pytest.mark.parametrize("content", ["", "a,b\n", "a,b\n1.5,x\n", "unit,cycle\n1,1\n", "\0\1\2"])
def test_what_is_no_fleet_is_refused_and_never_raises(tmp_path, content):
    (path := tmp_path / "odd.csv").write_text(content)
    assert "odd.csv" in checked(path).refusal


def test_gear_data_is_recognised(fedphm, tmp_path):
    simulate_gearbox(tmp_path / "gear", recordings=14)
    folder = next(p.parent for p in (tmp_path / "gear").rglob("*level_0*"))
    report = json.loads(fedphm("check", folder, "--json").succeeds().out)
    assert report["task"] == "gear"
    assert sum(report["levels"].values()) == len(list(folder.rglob("V*")))


def test_the_phm_2025_engines_need_no_map(real_data):
    folder = real_data / "phm2025"
    report = checked(folder / "readings.csv", events=folder / "events.csv")
    assert (report.engines, report.failures, len(report.settings)) == (4, 22, 5)
    believed = {column.name: (column.low, column.high) for column in report.columns}
    assert 1200 < believed["Sensed_T3"][0] < believed["Sensed_T3"][1] < 1600
