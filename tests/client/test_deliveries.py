"""Which model a node has in use, as models arrive."""

import json
import logging
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from airline import model, records, write_node
from fedphm import ConfigError, DataError
from fedphm_client import deliveries
from fedphm_client.deliveries import keep_model, model_in_use, read_choice, use

OLD_MODEL = Path(__file__).parents[1] / "support/stored/0.1.0/trend/model.safetensors"


@pytest.fixture
def node(tmp_path):
    node = write_node(tmp_path, records().train.query("unit <= 30"))
    deliver(node, "first", model())
    return node


def deliver(node, run, trained):
    keep_model(node, run, trained.to_bytes())
    return read_choice(node).verdicts.get(run)


def in_use(node):
    return model_in_use(node).parent.name


def test_a_worse_model_is_kept_but_not_used(node, caplog):
    verdict = deliver(node, "second", model("bad"))
    assert (verdict.accepted, verdict.basis, in_use(node)) == (False, "own", "first")
    assert deliveries.delivered_runs(node) == ["first", "second"]
    assert "model second is rejected, and first stays in use: RMSE" in caplog.text


def test_a_model_as_good_takes_over_though_its_folds_and_cap_differ(node, caplog):
    caplog.set_level(logging.INFO)
    verdict = deliver(node, "second", model("other", seed=1, cap=150))
    assert (verdict.accepted, verdict.basis, in_use(node)) == (True, "own", "second")
    assert "model second is now in use" in caplog.text


@pytest.mark.parametrize("data", ["three failures", "no failures", "gone"])
def test_where_its_own_engines_cannot_tell_the_federations_figures_do(node, tmp_path, data):
    rows = records().train.query("unit <= 3")
    write_node(tmp_path, rows.assign(failed=0) if data == "no failures" else rows)
    if data == "gone":
        (tmp_path / "engines.csv").unlink()
    bad, good = (
        deliver(node, "bad", model("bad")),
        deliver(node, "good", model("other", seed=1, cap=150)),
    )
    assert (bad.accepted, good.accepted, in_use(node)) == (False, True, "good")
    assert bad.basis == good.basis == "federation"
    assert "the federation's figures decide" in bad.reason


def test_a_model_that_needs_a_column_that_the_node_lacks_does_not_take_over(node):
    task = model().task
    config = task.config.model_copy(update={"settings": ("setting_1", "setting_2", "altitude")})
    unfit = replace(model(), task=type(task)(replace(task.model, config=config)))
    verdict = deliver(node, "second", unfit)
    assert (verdict.accepted, in_use(node)) == (False, "first")
    assert "altitude" in verdict.reason


def test_a_pin_holds_against_new_models_until_it_is_lifted(node):
    deliver(node, "second", model("other", seed=1, cap=150))
    use(node, "fir")
    assert deliver(node, "third", model()).accepted
    assert in_use(node) == "first"
    use(node, "auto")
    assert in_use(node) == "third"
    for wanted in ("fourth", "", "../runs/first"):
        with pytest.raises(ConfigError, match="names no single model"):
            use(node, wanted)


def test_delivering_a_run_again_changes_nothing(node):
    deliver(node, "second", model("other", seed=1, cap=150))
    before = read_choice(node)
    deliver(node, "first", model())
    assert read_choice(node) == before


def test_a_model_is_not_used_until_it_has_a_verdict(node, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(deliveries, "judge", lambda *_: 1 / 0)
        assert deliver(node, "second", model()) is None
    assert in_use(node) == "first"
    deliveries.judge_waiting(node)
    assert in_use(node) == "second"


def test_damage_to_a_model_or_to_the_choice_loses_no_other(node):
    keep_model(node, "torn", b"not a model")
    assert in_use(node) == "first"
    with pytest.raises(DataError):
        use(node, "torn")
    (node.folder / "models.json").write_text("{")
    keep_model(node, "third", model().to_bytes())
    assert deliveries.model_path(node, "third").exists()
    with pytest.raises(DataError, match=r"models\.json is damaged"):
        model_in_use(node)


def test_a_model_from_before_verdicts_is_in_use_and_is_compared_fairly(tmp_path):
    node = write_node(tmp_path, records().train)
    node.run_folder("old").mkdir(parents=True)
    shutil.copy(OLD_MODEL, node.run_folder("old"))
    assert in_use(node) == "old"
    verdict = deliver(node, "new", model())
    assert (verdict.accepted, in_use(node)) == (True, "new")
    assert "cannot tell which engines it trained on" in verdict.reason


def test_the_commands_use_the_model_in_use_with_the_nodes_own_names(fedphm, tmp_path):
    own = records().train.query("unit <= 12").rename(columns={"unit": "ESN"})
    node = write_node(tmp_path, own, columns={"unit": "ESN"})
    fedphm("predict", "acme.toml").fails("holds no model")
    deliver(node, "good", model())
    deliver(node, "bad", model("bad"))

    def by_file(run):
        arguments = node.run_folder(run), "engines.csv", "--column", "unit=ESN", "--explain"
        return fedphm("predict", *arguments).succeeds().out

    elsewhere = {"FEDPHM_DATA": "absent.csv"}
    assert fedphm("predict", "acme.toml", "--explain", env=elsewhere).succeeds().out == by_file(
        "good"
    )
    listing = fedphm("models", "acme.toml").succeeds().out.splitlines()
    assert "accepted, in use" in listing[2]
    assert "rejected" in listing[3]
    assert "Replayed 12 lives with 12 failures" in fedphm("backtest", "acme.toml").succeeds().out
    assert json.loads(fedphm("evaluate", "acme.toml").succeeds().out)["in_sample"] == "yes"

    (tmp_path / "bare.toml").write_text('name = "acme"\nfolder = "acme.node"')
    assert fedphm("models", "bare.toml").succeeds().out.splitlines() == listing

    listed = json.loads(fedphm("models", "acme.toml", "--use", "bad", "--json").succeeds().out)
    assert [(each["run"], each["pinned"]) for each in listed] == [("good", False), ("bad", True)]
    assert fedphm("predict", "acme.toml", "engines.csv", "--explain").succeeds().out == by_file(
        "bad"
    )
