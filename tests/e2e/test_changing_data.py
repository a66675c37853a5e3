"""Data that grows during a run, and runs that are finished, never begun, or not there at all."""

import shutil
import stat
from functools import partial

import numpy as np
import pytest

import faults
from deployment import NAMES
from engines import as_frame, shares, training_fleet
from fedphm_client.state import read_state
from harness import rounds, summary, until, weights


@pytest.fixture
def files(site, fleet):
    parts = shares(training_fleet(fleet), 3)
    return {name: site.give(name, as_frame(part)) for name, part in zip(NAMES, parts, strict=True)}


def test_a_run_trains_on_the_data_as_it_was_through_any_restart(site, files):
    site.nodes("alpha", "bravo")
    charlie = site.node("charlie", prepare=partial(faults.hold, 2, gate := site.folder / "gate"))
    server, folder = site.server("--rounds", 3), site.folder / "charlie.node"
    charlie.says("holding")
    state = read_state(folder)
    assert (state.connected, state.stage, state.rounds, state.secure) == (
        True,
        "training",
        3,
        False,
    )
    assert {stat.S_IMODE(file.stat().st_mode) for file in folder.glob("snapshot/*/*")} == {0o600}
    server.kill()
    charlie.kill()

    originals = {name: file.read_text() for name, file in files.items()}
    last_row = originals["alpha"].splitlines()[-1].rsplit(",", 3)[0]
    files["alpha"].write_text(f"{originals['alpha']}{last_row},new,1,0\n")
    files["charlie"].unlink()
    site.node("charlie").says("going on with the run")
    site.server("--resume").succeeds()
    assert all(record["participants"] == list(NAMES) for record in rounds(site.run))
    assert not list(site.folder.glob("*.node/snapshot"))
    assert read_state(folder).stage == "finished"

    server = site.server("--rounds", 1, out="without").succeeds()
    assert "charlie is left out: it cannot use its data" in server.err
    assert "charlie.csv" in read_state(folder).refusal

    gate.touch()
    for name, file in files.items():
        file.write_text(originals[name])
    site.server("--rounds", 3, out="unbroken").succeeds()
    assert np.array_equal(weights(site.run), weights(site.folder / "unbroken"))


def test_a_finished_run_never_changes_and_is_delivered_without_quorum_or_data(site, files, fleet):
    server = site.server("--rounds", 2, "--data", fleet)
    for name in ("alpha", "bravo"):
        site.node(name, "--once")
    charlie = site.node("charlie", prepare=partial(faults.hold, 2, site.folder / "never"))
    charlie.says("holding").kill()
    assert "the model did not reach charlie" in server.succeeds().err
    before = {file: file.read_bytes() for file in site.run.iterdir()}

    site.server("--resume", "--wait", 0.2).fails("did not reach charlie")
    files["charlie"].unlink()
    server = site.server("--resume", "--quorum", 1)
    site.node("charlie", "--once").succeeds()
    server.succeeds()
    assert before == {file: file.read_bytes() for file in site.run.iterdir()}
    model = before[site.run / "model.safetensors"]
    assert all(site.models(name) == {summary(site.run)["run"]: model} for name in NAMES)


def test_options_are_saved_first_and_nothing_to_resume_is_an_error(site, fleet):
    site.invite("alpha")
    site.server("--resume", out="mistyped").fails("mistyped holds no run to resume")
    site.start("run", "--data", fleet, "--out", "mistyped", "--resume").fails("no run to resume")
    assert not (site.folder / "mistyped").exists()

    site.server("--rounds", 2, "--seed", 7).says("waiting up to").kill()
    site.run_options(model="trend", seed=8)
    site.node("alpha")
    site.server("--resume").succeeds()
    config = summary(site.run)["config"]
    assert (config["model"], config["rounds"], config["seed"]) == ("mlp", 2, 7)


def test_a_path_that_does_not_resolve_is_an_error_and_loses_no_test_set(site, fleet):
    shutil.copytree(fleet, site.folder / "data")
    site.start("run", "--data", "absent/../data", "--out", "run").fails("does not exist")
    site.server("--data", "absent/../data").fails("does not exist")


def test_a_run_that_can_learn_nothing_is_abandoned_and_not_told_to_resume(site, fleet):
    site.give("alpha", as_frame(training_fleet(fleet)).assign(failed=0))
    node = site.node("alpha")
    assert "--resume" not in site.server().fails("fail").err
    node.says("ended without a model")
    until(lambda: read_state(site.folder / "alpha.node").stage == "abandoned")
    assert not (site.folder / "alpha.node/snapshot").exists()
    assert node.running
