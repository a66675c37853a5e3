"""A server that dies at any moment, or runs out of disk, loses at most the round in flight."""

import shutil
from functools import partial

import numpy as np
import psutil
import pytest

import faults
from deployment import NAMES
from harness import QUICK, rounds, weights

OPTIONS = ("--rounds", 6, "--server-momentum", 0.5)


def figures(folder):
    return [(record["round"], record["validation"], record["test"]) for record in rounds(folder)]


def test_a_run_killed_in_every_kind_of_write_ends_as_an_unbroken_one(site, fleet):
    site.invite(*NAMES)
    site.nodes(*NAMES)
    options = (*OPTIONS, "--data", fleet)
    site.server(*options, out="unbroken").succeeds()

    deaths = [
        ("checkpoint", 1),  # the first of all
        ("checkpoint", 3),  # the one that holds the statistics
        ("checkpoint", 5),  # round 2's, after round 1's line
        ("metrics", 3),  # in the middle of a line
        ("metrics", 1),  # while dropping that line again
        ("model", 1),
        ("summary", 1),
    ]
    for name, occurrence in deaths:
        die = partial(faults.die_while_writing, name, occurrence)
        assert site.server(*options, "--start-or-resume", prepare=die).wait() == -9
    site.server("--resume", "--data", fleet).succeeds()

    assert np.array_equal(weights(site.run), weights(site.folder / "unbroken"))
    assert figures(site.run) == figures(site.folder / "unbroken")
    assert not list(site.run.glob(".*.partial"))


def test_the_order_of_replies_does_not_change_the_weights(site):
    site.invite(*NAMES)
    for out, delays in (("forwards", (0, 0.15, 0.3)), ("backwards", (0.3, 0.15, 0))):
        server = site.server("--rounds", 3, out=out)
        nodes = [
            site.node(name, "--once", prepare=partial(faults.dawdle, delay))
            for name, delay in zip(NAMES, delays, strict=True)
        ]
        for command in (server, *nodes):
            command.succeeds()
    assert np.array_equal(weights(site.folder / "forwards"), weights(site.folder / "backwards"))


def test_resuming_with_other_options_or_data_is_refused_by_name(fedphm, fleet, tmp_path):
    data = shutil.copytree(fleet, tmp_path / "data")
    run = ("run", "--data", data, "--out", "run")
    die = partial(faults.die_while_writing, "metrics", 2)
    assert fedphm(*run, *QUICK, prepare=die).wait() == -9

    fedphm(*run, "--resume", "--mu", 0.5).fails("--mu was 0.01 and is now 0.5")
    for name, words in (("RUL_FD004.txt", "test data"), ("train_FD004.txt", "data has changed")):
        original = (data / name).read_text()
        (data / name).write_text(original.replace("\n", "7\n", 1).replace(" 1 ", " 0 ", 1))
        fedphm(*run, "--resume").fails("cannot resume", words)
        (data / name).write_text(original)
    fedphm(*run, "--resume", "--wait", 90).succeeds()
    assert [record["round"] for record in rounds(tmp_path / "run")] == [1, 2, 3]


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs Linux's prlimit")
def test_a_failed_write_is_named_and_leaves_the_last_checkpoint_whole(site):
    site.invite("alpha")
    gate = site.folder / "gate"
    server = site.server("--rounds", 3)
    site.node("alpha", prepare=partial(faults.hold, 2, gate)).says("holding")
    before = (site.run / "checkpoint.safetensors").read_bytes()
    psutil.Process(server.pid).rlimit(psutil.RLIMIT_FSIZE, (len(before) // 2,) * 2)
    gate.touch()
    server.fails("cannot write", "checkpoint.safetensors")
    assert (site.run / "checkpoint.safetensors").read_bytes() == before
    site.server("--resume").succeeds()
    assert [record["round"] for record in rounds(site.run)] == [1, 2, 3]
