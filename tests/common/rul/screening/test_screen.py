"""Screening removes what a feed got wrong, and nothing that an engine really did."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from fedphm.registry import parse_config
from fedphm.rul.config import CMAPSS_SENSORS
from fedphm.rul.data import reader
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.data.simulator.records import simulate_records
from fedphm.rul.screening import Screen, screen
from fedphm.source import Source

CONFIG = parse_config({"sensors": CMAPSS_SENSORS})
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def same(one, other):
    names = (*Fleet.of_rows, *Fleet.of_lives, "lengths")
    return all(pd.DataFrame(getattr(one, n)).equals(pd.DataFrame(getattr(other, n))) for n in names)


def untouched(fleet):
    return same(screened(fleet), fleet)


def examine(fleet):
    return Screen(fleet).examine(fleet)


@cache
def records(*troubles):
    return simulate_records(*troubles, engines=12, seed=4)


@cache
def fleet(*troubles, part="train"):
    made = records(*troubles)
    events = made.events if part == "train" and len(made.events) else None
    return reader.read_histories(getattr(made, part), CONFIG, events)


def engine(rows=None):
    one = fleet().select(np.arange(12) == 0)
    return one.thin(one.seen <= rows) if rows else one


def history(*sensors):
    """One engine with no settings."""
    rows, ends = len(sensors[0]), (np.zeros(1), np.zeros(1, bool))
    columns = np.arange(1, rows + 1), np.zeros((rows, 0)), np.column_stack(sensors).astype(float)
    return Fleet(np.array(["a"]), np.array([rows]), *ends, *columns)


def edited(clean, field, cells, change):
    values = getattr(clean, field).copy()
    values[cells] = change(values[cells])
    return replace(clean, **{field: values})


def screened(dirty):
    return screen(dirty, CONFIG, "fleet.csv")


def noise(rows, seed=0):
    return np.random.default_rng(seed).standard_normal(rows)


@pytest.mark.parametrize(
    "trouble",
    ["plain", "continuous", "duty", "phases", "washes", "overhauls", "lacks-sensors", "long-lives"],
)
def test_a_sound_fleet_is_returned_itself(trouble, caplog):
    sound = fleet(trouble)
    caplog.clear()
    assert untouched(sound)
    assert not caplog.records


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 8, 20, 40, None])
def test_so_is_one_history_of_any_length(rows):
    assert untouched(engine(rows))


@pytest.mark.parametrize("conditions", ["plain", "continuous", "phases"])
def test_exactly_the_placeholders_are_rejected(conditions, caplog):
    dirty = fleet(conditions, "placeholders")
    wrong, clean = dirty.sensors != fleet(conditions).sensors, screened(dirty)
    assert (np.isnan(clean.sensors) == wrong).all()
    assert (clean.rejected == wrong.sum(axis=1)).all()
    assert f"fleet.csv: {wrong.sum()} readings are placeholders" in caplog.text


@pytest.mark.parametrize("rows", [np.s_[:1], np.s_[-1:], np.s_[50:80], np.s_[-30:]])
@pytest.mark.parametrize(
    "change", [lambda x: -9999, lambda x: 0, lambda x: 65535, lambda x: 40 * x]
)
def test_placeholders_are_found_in_runs_and_at_either_end(rows, change):
    dirty = edited(engine(), "sensors", (rows, 3), change)
    assert (np.isnan(screened(dirty).sensors) == (dirty.sensors != engine().sensors)).all()


def test_an_unmistakable_code_needs_no_other_reading():
    assert screened(edited(engine(1), "sensors", (0, 3), lambda x: -9999)).rejected.tolist() == [1]


def test_a_spike_is_rejected_and_the_same_jump_kept_where_it_lasts():
    spike = edited(engine(), "sensors", (np.s_[90:92], 3), lambda x: 1.3 * x)
    assert np.flatnonzero(screened(spike).rejected).tolist() == [90, 91]
    for rows in (1, 2, 6, 40):
        jump = edited(engine(), "sensors", (np.s_[-rows:], 3), lambda x: 1.3 * x)
        assert untouched(jump)


@pytest.mark.parametrize(
    "sensor",
    [
        pytest.param((1 + np.exp(np.arange(-380, 20) / 3)) * (1 + noise(400) / 9), id="steep rise"),
        pytest.param(np.maximum(noise(400) + np.arange(400) / 50, 0), id="clipped at zero"),
        pytest.param(np.r_[np.zeros(300), 5 + noise(100) / 10], id="zero until a fault"),
        pytest.param(np.r_[0, 40, 65, 75, 80 + noise(396) / 5], id="starting up"),
        pytest.param(noise(400) > -1.8, id="a flag"),
        pytest.param(np.round(np.arange(400) / 90 + noise(400) / 5), id="quantised"),
        pytest.param(np.repeat(noise(40), 10), id="sampled every tenth cycle"),
        pytest.param(np.full(400, 518.67), id="constant"),
    ],
)
def test_honest_sensors_are_left_alone(sensor):
    honest = history(sensor, 100 + noise(400, seed=1))
    assert untouched(honest)


def test_a_zero_that_belongs_to_a_regime_is_kept():
    shut = edited(fleet(), "sensors", (fleet().settings[:, 2] == 60, 3), lambda x: 0)
    assert untouched(shut)


@pytest.mark.parametrize(("row", "stands_in"), [(70, 69), (0, 1)])
@pytest.mark.parametrize("code", [-9999, 4000, 0])
def test_a_row_with_a_wild_setting_loses_its_readings(row, stands_in, code):
    sound = fleet("continuous")
    clean = screened(edited(sound, "settings", (row, 0), lambda x: code))
    assert (clean.settings[row] == sound.settings[stands_in]).all()
    assert np.flatnonzero(clean.rejected).tolist() == [row]
    assert np.isnan(clean.sensors[row]).all()
    assert np.isnan(clean.sensors).sum() == 21


@pytest.mark.parametrize("lives", [12, 1])
def test_a_frozen_feed_becomes_a_blank_one(lives):
    frozen, blank = (
        fleet(trouble, part="test").select(np.arange(12) < lives)
        for trouble in ("frozen-feed", "blank-feed")
    )
    np.testing.assert_array_equal(screened(frozen).sensors, blank.sensors)
    assert not screened(frozen).rejected.any()


def test_one_stuck_sensor_is_found_and_one_repeated_row_is_not():
    stuck = edited(engine(), "sensors", (np.s_[60:75], 3), lambda x: x[0])
    assert np.argwhere(np.isnan(screened(stuck).sensors)).tolist() == [
        [n, 3] for n in range(61, 75)
    ]
    twice = history(*(np.insert(noise(50, seed), 9, noise(50, seed)[9]) for seed in range(9)))
    assert untouched(twice)


@pytest.mark.parametrize("also", ["plain", "continuous", "phases", "placeholders"])
def test_an_unmarked_overhaul_starts_a_life(also, caplog):
    joined, truth = (
        fleet("unmarked-overhauls", also),
        records("unmarked-overhauls", also).lives[:24],
    )
    lives = screened(replace(joined, known=np.ones(12, bool), left=np.full(12, 7)))
    assert (lives.origin + 1).tolist() == truth["first"].tolist()
    assert (lives.cycle[lives.first] == 1).all()
    assert lives.suspected.tolist() == lives.known.tolist() == [False, True] * 12
    assert lives.left.tolist() == [0, 7] * 12
    assert f"engine 1 reads like new from cycle {truth['first'][1]}," in caplog.text


def test_an_overhaul_shows_three_rows_later():
    wear = np.r_[np.linspace(0, 12, 150), np.zeros(3)]
    assert examine(history(100 + wear + noise(153), 50 - wear)).overhauls.tolist() == [150]


@pytest.mark.parametrize(
    "offset",
    [
        pytest.param(np.repeat([0, 12, 0], 100), id="a spell under other conditions"),
        pytest.param(np.r_[np.linspace(0, 12, 200), np.linspace(8, 14, 100)], id="a partial gain"),
        pytest.param(np.r_[np.linspace(0, 12, 150), np.linspace(12, 0, 150)], id="the seasons"),
        pytest.param(np.r_[np.linspace(0, 12, 200), [0] * 5, [12] * 95], id="a dip"),
    ],
)
def test_other_returns_are_no_overhaul(offset):
    assert not len(
        examine(history(100 + offset + noise(300), 50 - offset + noise(300, 1))).overhauls
    )


def real(path, **columns):
    return reader.read_training(Source(path=path, run_to_failure=True), parse_config(columns))


def test_real_units_are_left_alone(real_data):
    cells = real_data / "batteries" / "train.parquet"
    for sound in (
        real(real_data / "cmapss" / "train_FD001.txt.gz"),
        real(cells, settings=[], sensors=list(pd.read_parquet(cells))[2:-1]),
        real(
            real_data / "filters" / "train.parquet",
            settings=["dust_feed"],
            sensors=["differential_pressure", "flow_rate"],
        ),
    ):
        assert untouched(sound)


def test_three_engines_of_nasas_fd004_do_go_back_to_new(real_data):
    nasas = real(real_data / "cmapss" / "train_FD004.txt.gz")
    assert untouched(nasas)  # under NASA's own name they stay as published
    lives = screened(replace(nasas, one_life_each=False))
    assert lives.units[lives.suspected].tolist() == ["71", "179", "185"]
    assert not np.isnan(lives.sensors).any()


def test_a_move_to_other_settings_is_no_overhaul():
    worn = history(np.linspace(0, 60, 400) + noise(400))
    moved = replace(worn, settings=(worn.cycle[:, None] > 150) * 1.0)
    assert untouched(moved)


def test_a_glitch_that_the_feed_keeps_making_is_rejected_at_either_end_too():
    rows = [0, *range(40, 400, 50), 399]
    dirty = edited(history(100 + noise(400)), "sensors", rows, lambda x: x / 2)
    assert np.flatnonzero(screened(dirty).rejected).tolist() == rows
