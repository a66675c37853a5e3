"""The reasons for a forecast, on simulated engines whose faulty sensors are known."""

import numpy as np
import pytest

from airline import model, records
from fedphm.rul.data.simulator.records import DEAD_SENSOR
from fedphm.rul.operations.drivers import signed
from fedphm.source import Source


def drivers(text):
    return {
        name: float(moved) for name, moved in (each.split() for each in text.split("; ") if each)
    }


def explained(rows, kind="trend"):
    table = model(model=kind).predict(rows, explain=True)
    return dict(zip(table["unit"].astype(int), table["drivers"].map(drivers), strict=True))


@pytest.mark.parametrize("kind", ["trend", "mlp"])
def test_a_worn_engine_is_explained_by_the_sensors_that_its_fault_moves(kind):
    test, faulty = records().test, records().lives.set_index("unit")["sensors"]
    left, found = test.groupby("unit")["rul"].last(), explained(test, kind)
    assert all(found[unit] for unit in left.index[left < 50])
    right = [sensor in faulty[unit] for unit in found for sensor in found[unit]]
    assert np.mean(right) > 0.95


def test_a_healthy_engine_is_given_no_reason():
    young = records().train.query("cycle <= 40")
    assert np.mean([bool(each) for each in explained(young).values()]) < 0.1


def test_a_move_is_in_the_sensors_own_units_whatever_the_regime():
    rows = records().train.query("unit == 1")[:-20]
    sensor, before = next(iter(explained(rows)[1].items()))
    shifted = rows.assign(**{sensor: rows[sensor] + before / 2 * (rows["cycle"] > 60)})
    assert explained(shifted)[1][sensor] == pytest.approx(1.5 * before, rel=0.1)


def test_a_dead_sensor_is_no_reason():
    assert any(DEAD_SENSOR in each for each in explained(records().test).values())
    assert not any(DEAD_SENSOR in each for each in explained(records("dead-sensor").test).values())


def test_an_engine_has_the_same_reasons_alone_and_under_the_airlines_names(tmp_path):
    whole = model().predict(records().test, explain=True, rank=True).iloc[0]
    sensor = whole["drivers"].split()[0]
    records().test.rename(columns={sensor: "EGT"}).to_csv(tmp_path / "own.csv")
    source = Source(path=tmp_path / "own.csv", columns={sensor: "EGT"})
    alone = model().predict(source, explain=True, units=[whole["unit"]], all_cycles=True)
    assert alone["drivers"].iloc[-1] == whole["drivers"].replace(f"{sensor} ", "EGT ")
    assert set(alone["drivers"][:-1]) == {""}


def test_a_move_is_written_with_three_digits_and_no_exponent():
    assert list(map(signed, (12345.0, -0.000012345, 0.5))) == ["+12300", "-0.0000123", "+0.5"]
