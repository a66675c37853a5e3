"""A coordinator that stays up, and what it says of a run that is worse than its last."""

import time
from functools import partial

import pytest

import faults
from deployment import NAMES
from fedphm import load_model
from harness import rounds, summary, until


def folders(site):
    return sorted((site.folder / "runs").glob("*"))


def test_three_runs_with_a_kill_between_and_within_them_end_whole(site):
    site.invite(*NAMES)
    site.run_options(model="mlp")
    *_, charlie = site.nodes(*NAMES)
    start = partial(site.server, "--rounds", 3, out="runs")

    assert (
        start("--every", "1h", prepare=partial(faults.die_while_writing, "report", 1)).wait() == -9
    )
    start("--every", "1h").says("next run at").kill()  # a restart does not bring the next forward
    assert (folders(site)[0] / "report.html").exists()
    assert len(folders(site)) == 1

    charlie.kill()
    charlie = site.node("charlie", prepare=partial(faults.hold, 3, gate := site.folder / "gate"))
    server = start("--every", "1s")
    charlie.says("holding")
    server.kill()
    gate.touch()
    server = start("--every", "1s", "--seed", 5).says("resuming after round 2")
    until(lambda: len(list(site.folder.glob("runs/*/report.html"))) >= 3, "the third run")
    server.kill()

    first, second, third = folders(site)[:3]
    for folder in (first, second, third):
        assert [record["round"] for record in rounds(folder)] == [1, 2, 3]
        told, model = summary(folder), (folder / "model.safetensors").read_bytes()
        assert load_model(folder).provenance.run == told["run"]
        assert told["config"]["secure_aggregation"]
        assert all(site.models(name)[told["run"]] == model for name in NAMES)
    assert [summary(folder)["config"]["seed"] for folder in (first, second, third)] == [0, 0, 5]
    assert summary(third)["previous"]["run"] == summary(second)["run"]


def test_between_runs_it_enrols_nodes_and_hands_a_missed_model_over(site):
    site.invite(*NAMES)
    server = site.server("--rounds", 2, "--every", "30d", out="runs")
    site.nodes("alpha", "bravo")
    charlie = site.node("charlie", prepare=partial(faults.hold, 2, site.folder / "never"))
    charlie.says("holding").kill()
    server.says("next run at")

    site.invite("delta")
    site.node("delta").says("connected")
    site.node("charlie")
    server.says("sent the latest model to charlie")
    assert site.models("charlie") == site.models("alpha") != site.models("delta") == {}


def test_it_survives_a_failed_run_and_does_not_take_it_up_again(site):
    site.invite("alpha")
    server = site.server("--rounds", 1, "--wait", 0.2, "--every", "1h", out="runs")
    server.says("only 0 of 1 nodes").says("next run at").kill()
    (failed,) = folders(site)
    assert "only 0 of 1 nodes" in (failed / "failure.txt").read_text()
    assert "--resume" not in server.err

    time.sleep(1)
    site.node("alpha")
    site.server("--rounds", 1, "--every", "1s", out="runs").says("finished")
    assert (folders(site)[1] / "summary.json").exists()
    assert not (failed / "summary.json").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--every 30", "30d"),
        ("--every 0d", "30d"),
        ("--every 1d --resume", "leave out --resume"),
        ("--every 1d --rounds 0", "--rounds 0"),
        ("--every 1d --test absent.csv", "absent.csv"),
    ],
)
def test_a_schedule_that_could_never_run_is_refused_at_once(site, options, words):
    site.server(*options.split()).fails(words)


def test_the_coordinator_warns_of_a_run_much_worse_than_its_last(site):
    site.invite("alpha", of=1)
    node = site.node("alpha")
    options = ("--rounds", 3, "--local-epochs", 3)
    for out in ("first", "second"):
        assert "much worse" not in site.server(*options, out=out).succeeds().err
    assert summary(site.folder / "second")["previous"]["ratio"] == 1

    node.kill()
    site.node("alpha", prepare=partial(faults.scale_updates, 0.25))
    assert "much worse than the last" in site.server(*options).succeeds().err
    assert summary(site.run)["previous"]["much_worse"]
