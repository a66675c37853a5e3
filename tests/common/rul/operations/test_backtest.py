"""Replaying a fleet's history, and telling figures that are in-sample."""

from dataclasses import replace

import numpy as np
import pytest

from airline import ENGINES, model, records
from fedphm.rul.operations import backtest_text
from fedphm.rul.operations.backtest import backtest
from fedphm.rul.operations.replay import outcome_weights
from fedphm.source import Source

SOURCE = Source(path="engines.csv")


def replayed(rows, trained=None, **options):
    trained = trained or model()
    return backtest(trained, trained.read(rows), SOURCE, **options)


def test_the_model_warns_in_time_where_age_alone_is_early_or_late():
    test = replayed(records().train)
    assert (test.within, test.lives, len(test.failures)) == (30, ENGINES, ENGINES)
    assert test.forecast.warned > 0.9 * ENGINES > test.age_only.warned > 0
    assert test.forecast.false_alarms < 0.1 * ENGINES < test.age_only.false_alarms
    assert 20 < test.forecast.median_lead < 40
    assert test.forecast.rmse < test.age_only.rmse / 1.5
    assert 0.85 < test.forecast.coverage < 0.99
    assert not any(each.drifted for each in test.drift)


def test_a_lead_is_the_life_left_at_the_first_warning_of_the_network_that_withheld_the_engine():
    rows, trained = records().train.query("unit == 7"), model()
    fleet = trained.read(rows)
    risk = trained.forecast(fleet, np.arange(len(rows)), withheld=True).forecast.risk(20.0)
    test = replayed(rows, within=20)
    assert test.failures[0].lead == len(rows) - 1 - np.argmax(risk >= 0.5)
    assert test.failures[0].age_only_lead == len(rows) - test.age_limit


def test_batches_change_nothing(monkeypatch):
    whole = replayed(records().train)
    monkeypatch.setattr("fedphm.rul.data.fleet.BATCH", 3000)
    assert backtest_text.report(replayed(records().train)) == backtest_text.report(whole)


def test_a_model_with_one_network_is_replayed_on_what_it_withheld():
    test = replayed(records().train, model(model="mlp"))
    assert 0 < test.lives < ENGINES / 3
    assert f"leaves out {ENGINES - test.lives} lives" in backtest_text.report(test)


def test_a_model_that_cannot_withhold_is_said_to_be_in_sample():
    stats = {name: value for name, value in model().stats.items() if name != "fold_salt"}
    assert "in-sample" in backtest_text.report(
        replayed(records().train, replace(model(), stats=stats))
    )


def test_a_recalibrated_sensor_shows_as_drift_in_its_own_units():
    rows = records().test.drop(columns="rul")
    offset = 5 * model().model.scaling.sensors.scale[0, 0]
    test = replayed(rows.assign(sensor_2=rows["sensor_2"] + offset))
    assert [each.sensor for each in test.drift if each.drifted] == ["sensor_2"]
    assert test.drift[0].moved == pytest.approx(offset, rel=0.2)
    assert (test.failures, test.forecast.median_lead) == ([], None)


def test_known_lives_stand_for_those_that_were_not_watched_to_their_end():
    rng = np.random.default_rng(0)
    life, watched = rng.integers(1, 100, 50_000), rng.integers(1, 150, 50_000)
    left, exact = np.minimum(life, watched), life <= watched
    assert left[exact].mean() < 45
    assert np.average(left, weights=outcome_weights(left, exact)) == pytest.approx(50, abs=0.5)


def test_evaluate_tells_training_data_from_test_data(tmp_path, caplog):
    other = records(seed=1, engines=5).train
    tables = {"all": records().train, "part": records().train.query("unit < 9"), "other": other}
    for name, rows in (tables | {"held": records().test}).items():
        rows.to_csv(tmp_path / f"{name}.csv")

    def told(name, training=None):
        return model().evaluate(tmp_path / f"{name}.csv", training).get("in_sample")

    assert (told("held"), caplog.text) == (None, "")
    assert (told("all"), told("part"), told("other")) == ("yes", "possibly", "possibly")
    assert "in-sample" in caplog.text
    own = Source(path=tmp_path / "all.csv")
    assert (told("part", own), told("other", own), told("held", own)) == ("yes", None, None)
