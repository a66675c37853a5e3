"""Default options on simulated fleets with a real fleet's troubles, trained by real processes."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from engines import prepare, shares, training_fleet
from fedphm import ConfigError, DataError, load_model
from fedphm.rul.config import PAPER_SENSORS
from fedphm.rul.data.simulator.records import LONG, simulate_records
from fedphm.rul.models.distribution import AgeOnly
from harness import Command, rounds, summary

SENSORS = list(PAPER_SENSORS)
OPTIONS = {"trend": ("--model", "trend", "--rounds", 25), "mlp": ()}


@cache
def records(*troubles):
    return simulate_records(*troubles, engines=60)


def train(folder, frame, *options, events=()):
    frame.to_parquet(folder / "train.parquet")
    if len(events):
        events.to_parquet(folder / "events.parquet")
        options += ("--events", "events.parquet")
    return Command(("run", "--data", "train.parquet", "--out", "run", *options), folder)


def trained(folder, trouble, model="trend"):
    fleet = records(trouble)
    train(folder, fleet.train, *OPTIONS[model], events=fleet.events).succeeds()
    return load_model(folder / "run")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return cache(lambda model: trained(tmp_path_factory.mktemp(model), "plain", model))


def latest(model, trouble, unit=1, **options):
    """Each test engine's last forecast beside the truth, both capped as NASA's are."""
    fleet = records(trouble)
    events = fleet.test_events if len(fleet.test_events) else None
    table = model.predict(fleet.test.drop(columns="rul"), events=events, **options)
    table["true"] = fleet.test.groupby("unit")["rul"].last().to_numpy()
    lives = ["rul", "rul_low", "rul_high", "true"]
    return table.assign(**(table[lives] / unit).clip(upper=125))


def rmse(table):
    return np.sqrt(np.mean((table["rul"] - table["true"]) ** 2))


def coverage(table):
    return table["true"].between(table["rul_low"], table["rul_high"]).mean()


def noted(table, note):
    return table["note"].str.contains(note)


@pytest.mark.parametrize(
    ("trouble", "worse"),
    [
        ("long-lives", 1.15),
        ("continuous", 1.3),
        ("young", 1.6),
        ("one-failing-node", 1.6),
        ("placeholders", 1.15),
        ("lacks-sensors", 1.2),
        ("overhauls", 1.3),
        ("dates", 1.15),
        ("phases", 1.15),
    ],
)
def test_a_troubled_fleet_is_forecast_nearly_as_well_as_a_plain_one(
    plain, tmp_path, trouble, worse
):
    model = trained(tmp_path, trouble)
    table = latest(model, trouble, LONG if trouble == "long-lives" else 1)
    assert rmse(table) < worse * rmse(latest(plain("trend"), "plain"))
    assert coverage(table) >= 0.8
    assert model.model.usual_gap == pytest.approx(LONG if trouble == "long-lives" else 1, rel=0.01)
    assert not any(record["left_out"] for record in rounds(tmp_path / "run"))
    assert ("counted_in" in table) == (model.model.time_unit == "days") == (trouble == "dates")


@pytest.mark.parametrize(("trouble", "seen"), [("duty", "duty"), ("washes", "maintained")])
def test_the_model_sees_use_and_maintenance_only_where_they_differ(plain, tmp_path, trouble, seen):
    model = trained(tmp_path, trouble)
    assert model.stats[f"usage/{seen}"].any()
    assert not plain("trend").stats[f"usage/{seen}"].any()
    validation = model.provenance.validation
    assert validation["rmse"] < 0.6 * validation["age_only_rmse"]
    assert validation["log_score"] < validation["age_only_log_score"]
    assert validation["concordance"] > 0.85


@pytest.mark.parametrize("model", OPTIONS)
def test_the_cap_is_a_round_number_over_two_thirds_of_a_life(plain, model):
    lives = records("plain").train.groupby("unit")["cycle"].max()
    assert 2 / 3 <= plain(model).model.cap / lives.median() < 0.85
    assert plain(model).provenance.options["cap"] == plain(model).model.cap == 150


@pytest.mark.parametrize("model", OPTIONS)
@pytest.mark.parametrize("trouble", ["blank-feed", "frozen-feed", "blank-setting"])
def test_a_dead_feed_counts_down_widens_and_is_noted(plain, model, trouble):
    stale, fresh = (latest(plain(model), each) for each in (trouble, "plain"))
    assert noted(stale, "stale").all()
    assert not noted(fresh, "stale").any()
    assert coverage(stale) >= 0.8
    assert rmse(stale) < rmse(fresh) + 12
    worn = fresh["true"] < 40
    assert (stale["rul_high"] - stale["rul_low"])[worn].mean() > (
        fresh["rul_high"] - fresh["rul_low"]
    )[worn].mean()


@pytest.mark.parametrize("model", OPTIONS)
@pytest.mark.parametrize(
    ("trouble", "note"),
    [("dead-sensor", "bad_readings"), ("unmarked-overhauls", "suspected_overhaul")],
)
def test_a_dead_sensor_or_an_unmarked_overhaul_does_not_mislead(plain, model, trouble, note):
    table = latest(plain(model), trouble)
    assert coverage(table) >= 0.8
    assert noted(table, note).mean() > 0.8


@pytest.mark.parametrize("model", OPTIONS)
def test_an_engine_that_wears_in_an_unknown_way_is_not_called_healthy(plain, model):
    rows = records("plain").train.drop(columns="failed").query("unit <= 12")
    usual = rows.groupby([rows["setting_1"].round(), rows["unit"]])[SENSORS].transform(
        lambda x: x.head(8).mean()
    )
    # Each moves as far as it did, but every other sensor the opposite way.
    rows[SENSORS] = usual + (rows[SENSORS] - usual) * np.resize([2, -2], len(SENSORS))
    table = plain(model).predict(rows)
    assert noted(table, "out_of_range").all()
    assert (table["rul_low"] < 30).all()
    assert (table["rul_high"] - table["rul_low"] > 50).all()


def test_an_engine_older_than_any_seen_is_noted_and_has_a_wider_interval(plain):
    rows = records("plain").train.drop(columns="failed").query("unit == 1").tail(60).head(40)
    oldest = records("plain").train["cycle"].max()
    young, old = (plain("trend").predict(rows.assign(cycle=rows["cycle"] + n)) for n in (0, oldest))
    assert [noted(table, "beyond_experience").item() for table in (young, old)] == [False, True]
    assert (old["rul_high"] - old["rul_low"]).item() > 2 * (
        young["rul_high"] - young["rul_low"]
    ).item()


@pytest.mark.parametrize("model", OPTIONS)
def test_risk_agrees_with_the_intervals_and_with_what_happens(plain, model):
    wide, narrow = (latest(plain(model), "plain", within=[30, 60], coverage=c) for c in (0.9, 0.5))
    assert (wide["rul_low"] <= narrow["rul_low"]).all()
    assert (wide["rul_high"] - wide["rul_low"]).mean() > 1.5 * (
        narrow["rul_high"] - narrow["rul_low"]
    ).mean()
    assert ((wide["risk_30"] > 0.05) == (wide["rul_low"] < 30)).all()
    assert (wide["risk_30"] <= wide["risk_60"]).all()
    assert np.mean((wide["risk_30"] - (wide["true"] <= 30)) ** 2) < 0.06
    with pytest.raises(ConfigError, match=r"at most 150 cycles.*--cap 200"):
        latest(plain(model), "plain", within=200)


def test_failed_engines_are_noted_and_ranked_last(plain):
    fleet = records("plain")
    both = pd.concat([fleet.train, fleet.test.drop(columns="rul").assign(failed=0)])
    assert (
        noted(plain("trend").predict(both, rank=True), "failed").tolist()
        == [False] * 60 + [True] * 60
    )


def test_with_cycles_and_dates_a_forecast_has_a_date_from_recent_use(plain):
    table = latest(plain("trend"), "dates-and-cycles").query("rul < 100")
    days = (pd.to_datetime(table["rul_date"]) - pd.to_datetime(table["date"])).dt.days
    assert np.allclose(days, table["rul"] / (2 + table["unit"].astype(int) % 3), atol=1.1)
    with pytest.raises(DataError, match="counts life in cycles"):
        latest(plain("trend"), "dates")


def test_sensors_that_tell_nothing_leave_few_units_about_as_well_off_as_age_alone(tmp_path):
    rng, fleet = np.random.default_rng(0), records("plain").train
    own = rng.normal(size=(61, len(SENSORS)))[fleet["unit"]]
    fleet = fleet.assign(**dict(zip(SENSORS, (own + rng.normal(size=own.shape)).T, strict=True)))
    fleet.query("unit > 12").to_parquet(tmp_path / "test.parquet")
    train(
        tmp_path, fleet.query("unit <= 12"), *OPTIONS["trend"], "--test", "test.parquet"
    ).succeeds()
    test = summary(tmp_path / "run")["test"]["all_cycles"]
    assert test["rmse"] < 1.05 * test["age_only_rmse"]


@pytest.mark.parametrize(
    ("trouble", "options", "words"),
    [
        ("no-failures", (), "0 failures, and a model needs at least 3"),
        ("plain", ("--lr", 1), "lower --lr"),
    ],
)
def test_a_run_that_learned_nothing_delivers_nothing(tmp_path, trouble, options, words):
    run = train(tmp_path, records(trouble).train, *OPTIONS["trend"], *options).fails(words)
    assert "--resume" not in run.err
    assert not (tmp_path / "run" / "model.safetensors").exists()


def test_a_node_that_counts_days_beside_nodes_that_count_cycles_is_told(site, tmp_path):
    names = ("a", "b", "days")
    site.invite(*names)
    records("dates").train.to_parquet(tmp_path / "days.parquet")
    site.edit("days", data={"path": "days.parquet"})
    *_, told = site.nodes(*names)
    server = site.server("--rounds", 1, "--no-secure-aggregation").succeeds()
    assert "days is left out: it counts life in days, and the federation in cycles" in server.err
    told.says("add a cycle column")
    assert summary(site.run)["learned_from"]["units"] == 14


@pytest.mark.parametrize("model", OPTIONS)
def test_a_worn_engine_whose_record_counts_from_its_first_row_is_not_called_new(plain, model):
    rows = records("plain").train.drop(columns="failed").groupby("unit").tail(3)
    table = plain(model).predict(rows.assign(cycle=rows.groupby("unit").cumcount() + 1))
    assert table["rul"].median() < {"trend": 45, "mlp": 75}[model]  # a new engine gets over 140


def test_a_phase_that_the_model_does_not_know_is_never_taken_for_a_healthy_reading(tmp_path):
    model, test = trained(tmp_path, "phases", "mlp"), records("phases").test.drop(columns="rul")
    with pytest.raises(DataError, match="no phase that the model knows"):
        model.predict(test.assign(phase=test["phase"] + "-2"))
    renamed = test["phase"].where(test["cycle"] < 5, test["phase"] + "-2")
    assert noted(model.predict(test.assign(phase=renamed)), "stale").all()


def test_a_stay_on_the_ground_does_not_put_the_date_off(plain):
    rows = records("plain").train.drop(columns="failed").query("unit == 1").iloc[:-40]
    days = rows["cycle"] / 4 + 180 * (rows["cycle"] > rows["cycle"].max() - 20)
    (row,) = (
        plain("trend")
        .predict(rows.assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")))
        .itertuples()
    )
    assert (pd.Timestamp(row.rul_date) - pd.Timestamp(row.date)).days < 1.5 * row.rul / 4


def test_age_alone_never_gives_an_older_engine_longer_once_past_all_experience(plain):
    table = plain("trend").model.life_table
    left, _ = AgeOnly(table, table.oldest * np.array([1, 2, 5, 20])).moments(150)
    assert (np.diff(left) < 0.01).all()


def test_a_node_without_the_settings_that_the_others_have_is_told_so(fleet):
    odd, *others = shares(training_fleet(fleet))
    _, refusals = prepare([replace(odd, settings=0 * odd.settings, lacks_settings=True), *others])
    assert {n: each.reason for n, each in refusals.items()} == {
        0: "it has no settings, and most nodes have"
    }
