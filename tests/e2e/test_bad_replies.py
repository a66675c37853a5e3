"""One node's bad replies are left out and named, and leave no mark on the model."""

from functools import partial

import numpy as np
import pytest

import faults
from deployment import NAMES
from fedphm import load_model
from harness import rounds, summary, weights

REASONS = {
    "nan": "NaN or infinity",
    "shape": "wrong shape",
    "infinity": "NaN or infinity",
    "keys": "wrong keys",
    "count": "absurd count",
    "old": "old round",
    "negative": "absurd count",
    "enormous": "outside its bounds",
    "longer": "far longer than was declared",
}


def test_a_bad_update_is_as_good_as_none(site):
    site.invite(*NAMES)
    site.nodes("alpha", "bravo")
    results = {}
    for out, fault in (
        ("spoilt", partial(faults.spoil, "train", list(REASONS))),
        ("silent", partial(faults.crash_with, "no update")),
    ):
        charlie = site.node("charlie", "--once", prepare=fault)
        site.server("--rounds", len(REASONS), out=out).succeeds()
        charlie.wait()
        results[out] = weights(site.folder / out)
    assert np.array_equal(results["spoilt"], results["silent"])
    for record, reason in zip(rounds(site.folder / "spoilt"), REASONS.values(), strict=True):
        assert reason in record["left_out"]["charlie"]


def test_bad_sums_do_not_reach_the_scaling(site):
    site.invite(*NAMES)
    site.nodes("alpha", "bravo")
    site.server("--rounds", 1, "--nodes", 2, out="clean").succeeds()
    clean = load_model(site.folder / "clean").stats
    ways = [way for way in REASONS if way not in ("enormous", "longer")]
    site.node("charlie", prepare=partial(faults.spoil, "prepare", ways))
    for first in (0, 2, 4):  # a node has two chances in each run
        server = site.server("--rounds", 1, out=f"run-{first}").succeeds()
        spoilt = load_model(site.folder / f"run-{first}").stats
        assert all(np.array_equal(clean[name], spoilt[name]) for name in clean)
        assert all(REASONS[way] in server.err for way in ways[first : first + 2])


@pytest.mark.parametrize("strategy", ["median", "trimmed-mean", "krum"])
def test_a_robust_strategy_learns_beside_a_hostile_node(site, fleet, strategy):
    names = [f"n{index}" for index in range(5)]
    site.invite(*names, of=5)
    site.nodes(*names[1:])
    site.node("n0", prepare=partial(faults.scale_updates, -5))
    options = ("--rounds", 10, "--local-epochs", 10, "--data", fleet)
    site.server(*options, "--strategy", strategy).succeeds()
    site.server(*options, out="mean").succeeds()
    robust, mean = (summary(site.folder / out)["test"]["all_cycles"] for out in ("run", "mean"))
    assert robust["rmse"] < 0.9 * mean["rmse"]
