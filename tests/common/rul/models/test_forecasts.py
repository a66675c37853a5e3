"""Both models as users meet them: trained by real processes, then asked for forecasts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from engines import as_frame, examples, prepare, training_fleet
from fedphm import ConfigError, load_model
from fedphm.io.model_file import Provenance
from fedphm.learning.training import train_round
from fedphm.rul.data.simulator.nasa_format import simulate_fleet
from fedphm.source import Source
from harness import Command, summary, weights

TREND = ("--model", "trend", "--nodes", 2, "--rounds", 30)
RECIPES = {"mlp": ("--nodes", 2, "--rounds", 10), "trend": TREND}


@pytest.fixture(scope="module", params=RECIPES)
def run(request, fleet, tmp_path_factory):
    out = tmp_path_factory.mktemp(request.param) / "run"
    command = Command(["run", "--data", fleet, "--out", out, *RECIPES[request.param]], out.parent)
    try:
        command.succeeds()
    finally:
        command.kill()
    return out


@pytest.fixture(scope="module")
def model(run):
    return load_model(run)


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    """Engines run to failure, on which nothing has trained."""
    folder = tmp_path_factory.mktemp("unseen")
    simulate_fleet(folder, engines=20, seed=2)
    return training_fleet(folder)


def every_cycle(model, fleet):
    return model.predict(as_frame(fleet).drop(columns="failed"), all_cycles=True)


def rmse(model, fleet, cap=125):
    errors = every_cycle(model, fleet)["rul"].clip(upper=cap) - fleet.labels(cap)[0]
    return np.sqrt(np.mean(errors**2))


def test_a_forecast_has_an_interval_around_it_and_notes(model, unseen):
    table, cap = every_cycle(model, unseen), model.model.cap
    assert list(table) == ["unit", "cycle", "rul", "rul_low", "rul_high", "note"]
    bounds = table[["rul_low", "rul", "rul_high"]].to_numpy()
    assert (np.diff(bounds, prepend=0, append=cap) >= 0).all()
    assert np.array_equal(bounds, bounds.round(2))
    assert set(table["note"]) == {"simulated", "at_cap simulated"}
    assert (table["note"][table["rul"] == cap] == "at_cap simulated").all()
    assert table["rul"][table["note"] == "at_cap simulated"].min() >= cap - 0.5
    assert set(every_cycle(replace(model, provenance=Provenance()), unseen)["note"]) == {
        "",
        "at_cap",
    }


def test_intervals_cover_engines_never_seen(model, unseen):
    for fleet in (unseen, unseen.thin(unseen.cycle > 100), unseen.thin(unseen.cycle % 5 == 0)):
        table, (labels, _) = every_cycle(model, fleet), fleet.labels(model.model.cap)
        assert 0.8 < pd.Series(labels).between(table["rul_low"], table["rul_high"]).mean() < 0.995


@pytest.mark.parametrize("rows", [1, 2, 31, 140])
def test_later_rows_never_change_an_earlier_forecast(model, unseen, rows):
    earlier = unseen.seen <= rows
    expected = every_cycle(model, unseen)[earlier].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        every_cycle(model, unseen.thin(earlier)), expected, atol=0, rtol=0
    )


def test_a_new_engine_with_one_cycle_is_forecast_healthy(model, unseen):
    table = model.predict(as_frame(unseen).head(1))
    assert table["rul"].item() > 110


@pytest.mark.parametrize("rows", [1, 30])
def test_a_worn_engine_first_seen_mid_life_is_not_taken_for_healthy(model, unseen, rows):
    left, _ = unseen.labels(None)
    table = model.predict(as_frame(unseen.thin((left >= 12) & (left < 12 + rows))))
    assert table["rul"].median() < 35
    assert table["note"].str.contains("partial_history").all()


def test_sparse_rows_and_missing_readings_are_forecast_well(model, unseen):
    holes = np.random.default_rng(0).random(unseen.sensors.shape) < 0.05
    patchy = replace(unseen, sensors=np.where(holes, np.nan, unseen.sensors))
    assert rmse(model, patchy) < rmse(model, unseen) + 1
    assert rmse(model, unseen.thin(unseen.cycle % 10 == 0)) < 20  # a constant scores over 40


@pytest.mark.parametrize(
    ("column", "value", "note"),
    [
        ("setting_2", 0.45, "out_of_range"),
        ("sensor_4", -9999, "bad_readings"),
        ("cycle", 50_000, "out_of_range"),
    ],
)
def test_a_row_unlike_any_trained_on_is_flagged(model, unseen, column, value, note):
    frame = as_frame(unseen).head(50)
    frame.loc[49, column] = value
    table = model.predict(frame, all_cycles=True)
    assert table["note"].str.contains(note).tolist() == [False] * 49 + [True]
    assert table["rul"].notna().all()


def test_rank_puts_the_most_urgent_engine_first(model, fleet):
    file = fleet / "test_FD004.txt"
    plain, ranked = model.predict(file), model.predict(file, rank=True)
    assert ranked["rul"].tolist() == sorted(plain["rul"]) != plain["rul"].tolist()
    histories = model.predict(file, rank=True, all_cycles=True)
    latest = histories.groupby("unit", sort=False).tail(1)
    pd.testing.assert_frame_equal(latest.reset_index(drop=True), ranked)


def test_an_unknown_option_is_named(model, fleet):
    with pytest.raises(ConfigError, match=r"no option ranked.*all_cycles, rank"):
        model.predict(fleet / "test_FD004.txt", ranked=True)


def test_evaluate_scores_the_intervals_that_predict_prints(model, run, fleet):
    figures, table = model.evaluate(fleet), model.predict(fleet / "test_FD004.txt")
    assert figures == summary(run)["test"]
    true = pd.Series(np.loadtxt(fleet / "RUL_FD004.txt")).clip(upper=model.model.cap)
    last = figures["last_cycle"]
    assert last["coverage"] == true.between(table["rul_low"], table["rul_high"]).mean()
    assert last["width"] == pytest.approx((table["rul_high"] - table["rul_low"]).mean(), abs=0.01)
    assert figures["alpha_lambda"]["at"][0]["accuracy"] > 0.5
    assert figures["prognostic_horizon"]["mean"] > 50

    _, *histories, _ = model.test_set(Source(path=fleet)).plots(model)
    (low, high), forecast = histories[0].series[0].band, histories[0].series[0].y
    assert np.less_equal(low, forecast).all()
    assert 0 < np.subtract(high, low).mean() < model.model.cap / 2


def test_no_member_learns_from_the_engines_that_it_validates_on(unseen):
    stats, _ = prepare([unseen], model="trend")

    def members(fleet):
        own = examples(fleet, stats, model="trend")
        start = own.model.network().vector.numpy()
        network = own.model.network(train_round(own.model, own, start, name="node", round_number=1))
        return network.infer(own.model.inputs(own.model.scale(unseen), unseen.last)), own, network

    honest, own, network = members(unseen)
    relabelled, *_ = members(replace(unseen, left=np.where(np.arange(20) == 3, 60, 0)))
    assert (honest == relabelled).all(axis=(1, 2)).sum() == 1
    assert own.validate(network)["n"] == own.rows == len(unseen.cycle)


def test_censored_engines_are_not_taken_for_failures(fedphm, fleet, unseen, tmp_path):
    whole = training_fleet(fleet)
    failed = np.arange(28) < 10
    lengths = np.where(failed, whole.lengths, np.random.default_rng(0).integers(1, whole.lengths))
    censored = replace(whole.thin(whole.seen <= whole.by_row(lengths)), known=failed)
    for name, known in (("censored", failed), ("as-failures", np.ones(28, bool))):
        as_frame(replace(censored, known=known)).to_parquet(tmp_path / f"{name}.parquet")
        fedphm("run", "--data", f"{name}.parquet", "--out", name, *TREND).succeeds()
    proper, naive = (load_model(tmp_path / name) for name in ("censored", "as-failures"))
    assert rmse(proper, unseen) < 0.85 * rmse(naive, unseen)
    assert summary(tmp_path / "censored")["learned_from"]["failures"] == 10


def test_engines_that_live_long_and_report_seldom_are_learned_as_well(
    fedphm, fleet, unseen, tmp_path
):
    def slowed(engines):
        return replace(engines, cycle=engines.cycle * 100)

    as_frame(slowed(training_fleet(fleet))).to_parquet(tmp_path / "slow.parquet")
    fedphm("run", "--data", "slow.parquet", "--out", "run", *TREND).succeeds()
    assert rmse(load_model(tmp_path / "run"), slowed(unseen), 12_500) < 100 * 12


def test_trend_gives_the_same_weights_twice_and_runs_on_uncapped_labels(fedphm, fleet, tmp_path):
    for out in ("first", "second"):
        options = ("--model", "trend", "--nodes", 2, "--rounds", 2, "--labels", "linear")
        fedphm("run", "--data", fleet, "--out", out, *options).succeeds()
    assert np.array_equal(weights(tmp_path / "first"), weights(tmp_path / "second"))
    assert summary(tmp_path / "first")["test"]["last_cycle"]["coverage"] > 0.7


@pytest.mark.slow
def test_trend_halves_the_papers_error_on_fd004(fedphm, real_data, tmp_path):
    fedphm("run", "--data", real_data / "cmapss", "--out", "run", "--model", "trend").succeeds()
    last = summary(tmp_path / "run")["test"]["last_cycle"]
    assert last["rmse"] < 11  # one seed; the benchmark takes the mean of five
    assert 0.87 < last["coverage"] < 0.96
