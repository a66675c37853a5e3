"""Each simulated trouble is really there, and changes nothing else."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from fedphm.rul.config import CMAPSS_SENSORS, PAPER_SENSORS
from fedphm.rul.data.simulator.nasa_format import simulate_fleet
from fedphm.rul.data.simulator.records import simulate_records

SENSORS = list(CMAPSS_SENSORS)


@cache
def fleet(*troubles):
    return simulate_records(*troubles, engines=12, seed=1)


def last_rows(rows):
    return rows.groupby("unit").last()


def test_the_clean_fleet_of_a_seed_stays_what_it_was(tmp_path):
    simulate_fleet(tmp_path, engines=5, seed=3)
    assert np.loadtxt(tmp_path / "test_FD004.txt").sum() == pytest.approx(11472793.937, abs=1e-2)


def test_a_fault_moves_its_own_sensors_and_no_others():
    for life in fleet().lives[:12].itertuples():
        rows = fleet().train.query(f"unit == {life.unit}")
        offsets = rows[list(PAPER_SENSORS)] - rows.groupby(rows.setting_1.round()).transform("mean")
        rise = offsets.corrwith(rows.cycle.astype(float) ** 4).dropna().abs()
        assert set(rise[list(PAPER_SENSORS)].nlargest(6).index) == set(life.sensors)


@pytest.mark.parametrize(
    ("trouble", "failed"),
    [("plain", range(1, 13)), ("one-failing-node", [4, 8, 12]), ("no-failures", [])],
)
def test_who_fails(trouble, failed):
    assert last_rows(fleet(trouble).train).query("failed == 1").index.tolist() == list(failed)


def test_in_a_young_fleet_only_the_shortest_lives_have_ended():
    ends = last_rows(fleet("young").train)
    assert ends.failed.sum() == 4
    assert (ends.cycle[ends.failed == 0] == ends.cycle.max()).all()


def test_long_lives_are_the_same_flights_further_apart():
    long, plain = fleet("long-lives").test, fleet().test
    assert long[SENSORS].equals(plain[SENSORS])
    assert (long.rul == 40 * plain.rul).all()
    assert ((long.rul + long.cycle).groupby(long.unit).nunique() == 1).all()


def test_conditions_can_be_continuous_and_duty_sets_life():
    assert fleet("continuous").train.setting_1.round(1).nunique() > 100
    engines = fleet("duty").train.groupby("unit")
    assert engines.setting_3.mean().corr(engines.size()) < -0.8


@pytest.mark.parametrize(
    ("trouble", "columns", "rows"),
    [("blank-feed", 21, 30), ("blank-setting", 1, 30), ("dead-sensor", 1, 60)],
)
def test_outages_blank_the_end_of_a_test_history(trouble, columns, rows):
    blank = fleet(trouble).test.isna()
    assert blank.any().sum() == columns
    assert blank.any(axis=1).groupby(fleet().test.unit).sum().max() == rows
    assert fleet(trouble).train.equals(fleet().train)


def test_a_frozen_feed_repeats_one_row():
    ends = fleet("frozen-feed").test.groupby("unit").tail(31)
    assert (ends.groupby("unit")[SENSORS].nunique() == 1).all(axis=None)


def test_placeholders_are_rare_and_one_node_lacks_sensors():
    changed = fleet("placeholders").train[SENSORS] != fleet().train[SENSORS]
    assert 0.001 < changed.mean(axis=None) < 0.003
    assert fleet("lacks-sensors").train.dropna().unit.unique().tolist() == [
        unit for unit in range(1, 13) if unit % 4
    ]


def test_overhauls_are_in_the_events_unless_unmarked():
    marked, unmarked = fleet("overhauls"), fleet("unmarked-overhauls")
    assert marked.events.cycle.tolist() == marked.lives["last"][:24].tolist()
    assert set(marked.test_events.event) == {"failure", "overhaul"}
    pd.testing.assert_frame_equal(marked.test, unmarked.test)
    assert unmarked.events.empty
    assert unmarked.train.failed.all()


def test_washes_dates_and_phases_combine():
    records = fleet("washes", "dates", "phases")
    assert list(records.train)[:3] == ["unit", "time", "phase"]
    assert len(records.train) == 2 * len(fleet().train)
    assert set(records.events.event) == {"wash", "failure"}
    assert not records.events.duplicated().any()
    assert {"cycle", "time"} < set(fleet("dates-and-cycles").train)
