"""What secure aggregation costs: whole runs on FD004 with and without it, taken in turns."""

import os
from statistics import median

from benchmarks.runs import data, federate, heading, main, row, scratch

REPEATS = int(os.environ.get("REPEATS", 3))
MODES = ("--no-secure-aggregation", "--secure-aggregation")


def table():
    heading("Model", "Nodes", "Plain (s)", "Secure (s)", "Ratio", "Plain RMSE", "Secure RMSE")
    for model, nodes in (("mlp", 4), ("trend", 4), ("trend", 8)):
        options = ("--data", data("cmapss"), "--model", model, "--nodes", nodes)
        turns = [[run(*options, mode) for mode in MODES] for _ in range(REPEATS)]
        plain, secure = (median(turn[side]["wall"] for turn in turns) for side in (0, 1))
        errors = (each["test"]["last_cycle"]["rmse"] for each in turns[0])
        row(model, nodes, plain, secure, secure / plain, *errors)


def run(*options):
    with scratch() as folder:
        return federate(folder / "run", *options)


if __name__ == "__main__":
    main(table)
