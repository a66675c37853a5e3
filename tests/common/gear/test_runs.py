"""The gear task through real processes."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest

from fedphm import load_model
from harness import starter, summary, weights

SMALL = ("--task", "gear", "--nodes", 2, "--width", 16, "--dashboard", "off")
BRIEF = (*SMALL, "--rounds", 2)


def printed(command):
    return pd.read_csv(io.StringIO(command.succeeds().out))


@pytest.fixture(scope="module")
def run(table, tmp_path_factory):
    """Trained without level 3."""
    folder = tmp_path_factory.mktemp("gear-run")
    with starter(folder) as start:
        options = (*SMALL, "--rounds", 15, "--holdout", "level=3")
        start("run", "--data", table, "--out", "run", *options).succeeds()
    return folder / "run"


def test_seen_levels_are_learned_and_a_withheld_one_is_interpolated(run):
    test = summary(run)["test"]
    assert test["seen"]["accuracy"] > 0.95
    assert test["unseen"]["n"] == 128
    assert test["unseen"]["accuracy"] > 0.5


def test_evaluate_scores_the_holdout_of_the_training_data_and_all_of_any_other(
    fedphm, run, features, table, tmp_path
):
    copy = shutil.copy(table, tmp_path / "copy.csv")
    assert (
        json.loads(fedphm("evaluate", run, "--data", copy).succeeds().out) == summary(run)["test"]
    )
    features[::2].to_csv(tmp_path / "other.csv", index=False)
    assert load_model(run).evaluate(tmp_path / "other.csv")["n"] == len(features) / 2


def test_the_printed_submission_earns_the_evaluated_score(fedphm, run, features, tmp_path):
    features[::2].to_csv(tmp_path / "labelled.csv", index=False)
    features[::2].drop(columns="level").to_csv(tmp_path / "blind.csv", index=False)
    rows = printed(fedphm("predict", run, "blind.csv"))
    assert list(rows) == ["sample_id", *(f"prob_{level}" for level in range(11)), "confidence"]
    shares = rows.filter(like="prob_").to_numpy()
    assert shares.sum(axis=1).max() <= 1
    worth = 1 - 0.5 * np.abs(features["level"].to_numpy()[::2, None] - np.arange(11))
    score = ((shares * worth).sum(axis=1) * np.where(rows["confidence"], 1, 0.2)).sum()
    assert score == pytest.approx(load_model(run).evaluate(tmp_path / "labelled.csv")["score"])


def test_a_recordings_answer_does_not_depend_on_its_batch(run, features):
    model, batch = load_model(run), features[::17].assign(sample_id=lambda frame: frame.index)
    alone = pd.concat([model.grade(batch[at : at + 1]) for at in range(len(batch))])
    assert {"seen", "interpolated"} <= set(alone["kind"])
    together = model.grade(batch.iloc[:, ::-1])
    pd.testing.assert_frame_equal(alone.reset_index(drop=True), together, atol=0.0011)
    assert together.filter(like="p_").sum(axis=1).between(0.9, 1).all()


def test_a_model_refuses_other_features_and_engine_options(fedphm, run, gearbox, table):
    fedphm("predict", run, gearbox / "test").fails("lacks feature_0", "8 in all")
    fedphm("predict", run, table, "--all-cycles").fails("--all-cycles", "gear model")


def test_the_holdout_has_no_say_in_the_model(fedphm, features, table, tmp_path):
    spoilt = features.copy()
    spoilt.loc[spoilt["level"] == 3, "feature_1"] *= 100
    spoilt.to_csv(tmp_path / "spoilt.csv", index=False)
    for name, data in (("a", table), ("b", "spoilt.csv")):
        fedphm("run", "--data", data, "--out", name, *BRIEF, "--holdout", "level=3").succeeds()
    assert np.array_equal(weights(tmp_path / "a"), weights(tmp_path / "b"))
    limits = [load_model(tmp_path / name).calibration["thresholds"] for name in "ab"]
    assert np.array_equal(*limits)


def test_secure_aggregation_gives_the_same_model(fedphm, table, tmp_path):
    for name, options in (("plain", ()), ("masked", ("--secure-aggregation",))):
        fedphm("run", "--data", table, "--out", name, *BRIEF, "--nodes", 3, *options).succeeds()
    plain, masked = (load_model(tmp_path / name) for name in ("plain", "masked"))
    assert plain.stats["names"].tobytes() == masked.stats["names"].tobytes()
    assert masked.weights == pytest.approx(plain.weights, abs=1e-3)
    assert masked.calibration["thresholds"] == pytest.approx(
        plain.calibration["thresholds"], abs=0.01
    )


def test_a_node_with_other_columns_is_told_which_and_the_rest_train(site, features, tmp_path):
    tables = {
        "alpha": features[::3],
        "bravo": features[1::3].iloc[:, ::-1],
        "charlie": features[2::3].rename(columns={"feature_7": "feature_seventh"}),
    }
    for name, own in tables.items():
        own.to_csv(tmp_path / f"{name}.csv", index=False)
        site.start("invite", "home", name, "--out", f"{name}.toml").succeeds()
    *_, odd = (site.node(name, "--data", f"{name}.csv", "--once") for name in tables)
    server = site.server(*BRIEF, "--nodes", 3).succeeds()
    odd.fails("feature columns")
    assert "lacks feature_7 and has in addition feature_seventh" in odd.err
    assert "charlie is left out" in server.err
    assert summary(site.run)["validation"]["n"] == len(tables["alpha"]) + len(tables["bravo"])


def test_the_demo_learns_from_raw_signals_and_says_that_they_are_simulated(fedphm, tmp_path):
    demo = fedphm("demo", *SMALL, "--rounds", 6, "--out", "run").succeeds()
    assert "SIMULATED" in demo.err.splitlines()[0]
    test = summary(tmp_path / "run")["test"]
    assert test["simulated"]
    assert test["likeliest_accuracy"] > 0.8
    one = fedphm("grade", "run", tmp_path / "cache/simulated-gearbox/test/1_V2100_300N.txt")
    assert printed(one)[["sample_id", "level", "kind"]].to_numpy().tolist() == [[1, 0, "seen"]]
    assert "SIMULATED" in one.err


def test_cross_validation_tests_every_recording_once_a_repeat(fedphm, features, table, tmp_path):
    options = ("--nodes", 1, "--width", 8, "--rounds", 2, "--repeats", 1)
    out = fedphm("cross-validate", "--data", table, "--out", "cv", *options).succeeds().out
    tests = [run["test"] for run in json.loads((tmp_path / "cv/study.json").read_text())["runs"]]
    assert sum(test["n"] for test in tests) == len(features)
    (mean,) = (line for line in out.splitlines() if "mean" in line)
    assert f"{np.mean([test['accuracy'] for test in tests]):.3f}" in mean
    fedphm("cross-validate", "--data", table, "--out", "cv").fails("not an empty folder")


def test_the_level_study_sets_every_grader_beside_the_control(fedphm, table, tmp_path):
    options = ("--nodes", 1, "--width", 16, "--rounds", 4, "--level", 1, "--level", 6)
    out = fedphm("leave-level-out", "--data", table, "--out", "study", *options).succeeds().out
    first, top = json.loads((tmp_path / "study/study.json").read_text())["runs"]
    assert (first["control"]["mae"], top["control"]["mae"]) == (1, 4)
    assert (first["interior"], top["interior"]) == (True, False)
    assert first["ordinal"]["mae"] == summary(tmp_path / "study/level-1")["test"]["unseen"]["mae"]
    assert "Level 6 withheld: cluster" in out
    assert (tmp_path / "study/level-6.png").read_bytes().startswith(b"\x89PNG")


def test_a_study_passes_on_its_runs_complaint(fedphm, table):
    options = ("--data", table, "--out", "cv", "--partition", "speed", "--nodes", 5)
    fedphm("cross-validate", *options).fails("5 nodes cannot share 4 speeds")


@pytest.mark.slow
def test_the_defaults_grade_the_challenges_features(fedphm, real_data, tmp_path):
    data = real_data / "phm2023" / "train_features.csv"
    for seed in range(5):
        fedphm("run", "--task", "gear", "--data", data, "--out", seed, "--seed", seed).succeeds()
    assert np.mean([summary(tmp_path / str(seed))["test"]["accuracy"] for seed in range(5)]) >= 0.97


@pytest.mark.slow
def test_real_raw_signals_are_graded_under_a_withheld_load(fedphm, real_data, tmp_path):
    options = "--task gear --holdout condition --torque-column load_hp --sample-rate 12000"
    data = real_data / "cwru" / "index.csv"
    for fold in range(4):
        fedphm("run", "--data", data, "--out", fold, "--fold", fold, *options.split()).succeeds()
    tests = [summary(tmp_path / str(fold))["test"] for fold in range(4)]
    assert [test["n"] for test in tests] == [3] * 4
    assert np.mean([test["accuracy"] for test in tests]) > 0.8  # chance gives a third
