"""Each strategy against each fault, with 2 of 8 real nodes misbehaving on FD004."""

from functools import partial
from statistics import mean

import faults
from benchmarks.runs import data, heading, main, row, scratch
from harness import starter, summary

BAD = ("node-0", "node-1")
FAULTS = {
    "none": None,
    "sign-flipped": partial(faults.scale_updates, -1, BAD),
    "hundredfold": partial(faults.scale_updates, 100, BAD),
    "wrong labels": partial(faults.wrong_labels, BAD),
}
SEEDS = range(2)


def table():
    heading("Strategy", *FAULTS)
    for strategy in ("fedavg", "median", "trimmed-mean", "krum"):
        row(
            strategy,
            *(mean(rmse(strategy, fault, seed) for seed in SEEDS) for fault in FAULTS.values()),
        )


def rmse(strategy, fault, seed):
    options = ("--data", data("cmapss"), "--nodes", 8, "--strategy", strategy, "--seed", seed)
    with scratch() as folder, starter(folder) as start:
        start("run", "--out", "run", *options, prepare=fault).succeeds()  # the nodes inherit it
        return summary(folder / "run")["test"]["last_cycle"]["rmse"]


if __name__ == "__main__":
    main(table)
