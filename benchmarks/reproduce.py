"""The first paper's tables and figures, through the real federation, beside its own numbers.

Rosero, Silva and Ribeiro (2020) give a learning rate of 0.001 and no batch size. This uses 512.
Their text says SGD, which at that rate and batch size hardly moves, so Table 3 is run with both
SGD and Adam, and the rest with Adam. Like theirs, "best" is chosen on test data, for comparison
alone. They do not say which test cycles they score, so both protocols are shown.
"""

from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.runs import data, federate, heading, main, row, scratch
from fedphm.views.charts import Chart, Series
from fedphm.views.images import save_charts

PLOT = Path(__file__).parents[1] / "docs" / "reproduction.png"
PAPER = ("--lr", 0.001, "--lr-schedule", "constant", "--batch-size", 512, "--round-timeout", 3600)
EARLY_STOP = ("--local-epochs", 180, "--patience", 10)
FEDAVG = ("--strategy", "fedavg")
TABLE_1 = {"linear": "60.93 / 83.56", "piecewise": "18.13 / 25.53"}
TABLE_3 = {
    1: "18.13 / 25.53",
    2: "17.17 / 23.53 (11)",
    4: "16.41 / 20.90 (3)",
    8: "18.70 / 23.92 (3)",
}
FIGURE_5 = {
    "FedAvg, early stop": (*FEDAVG, *EARLY_STOP),
    "FedAvg, 60 epochs": (*FEDAVG, "--local-epochs", 60),
    "FedAvg, 20 epochs": (*FEDAVG, "--local-epochs", 20),
}
FIGURE_6 = {
    f"FedProx, μ = {mu}": ("--mu", mu, "--local-epochs", 20) for mu in (0.001, 0.01, 0.1, 1)
}


@cache
def run(*options):
    """Each round's test figures."""
    with scratch() as folder:
        done = federate(folder / "run", "--data", data("cmapss"), *PAPER, *options)
    return [record["test"] for record in done["rounds"]]


def errors(test, protocol="last_cycle"):
    return f"{test[protocol]['mae']:.2f} / {test[protocol]['rmse']:.2f}"


def by_nodes(count, optimizer="adam"):
    return run(*FEDAVG, *EARLY_STOP, "--rounds", 12, "--nodes", count, "--optimizer", optimizer)


def maes(tests):
    return [test["last_cycle"]["mae"] for test in tests]


def table1():
    heading("Labels", "Paper", "Last cycle", "All cycles")
    for labels, theirs in TABLE_1.items():
        (test,) = run(*FEDAVG, *EARLY_STOP, "--rounds", 1, "--nodes", 1, "--labels", labels)
        row(labels, theirs, errors(test), errors(test, "all_cycles"))


def table3():
    heading(
        "Nodes", "Paper, best (round)", "Best (round)", "Final", "Final, all cycles", "Final, SGD"
    )
    for count, theirs in TABLE_3.items():
        tests = by_nodes(count)
        best = int(np.argmin(maes(tests)))
        final = (
            errors(tests[-1]),
            errors(tests[-1], "all_cycles"),
            errors(by_nodes(count, "sgd")[-1]),
        )
        row(count, theirs, f"{errors(tests[best])} ({best + 1})", *final)


def figures():
    curves = {
        name: maes(run(*options, "--rounds", 60)) for name, options in (FIGURE_5 | FIGURE_6).items()
    }
    heading(
        "Curve", "MAE at round 12", "At round 60", "Mean change a round, last 30", "Rises, last 30"
    )
    for name, curve in curves.items():
        changes = np.diff(curve[-31:])
        row(name, curve[11], curve[-1], f"{np.abs(changes).mean():.3f}", int((changes > 0).sum()))

    def chart(title, named):
        lines = [Series(name, range(1, len(curve) + 1), curve) for name, curve in named.items()]
        theirs = Series("the paper's best", [1, len(lines[0].x)], [16.41] * 2, "dashed")
        return Chart(title, "round", "test MAE, last cycle, cap 130", [*lines, theirs])

    save_charts(
        [
            chart(
                "Figure 4: FedAvg by nodes", {f"{n} nodes": maes(by_nodes(n)) for n in (2, 4, 8)}
            ),
            chart("Figure 5: FedAvg by epochs", {name: curves[name] for name in FIGURE_5}),
            chart("Figure 6: FedAvg and FedProx", {n: curves[n] for n in curves if "60" not in n}),
        ],
        PLOT,
        columns=3,
    )


if __name__ == "__main__":
    main(table1, table3, figures)
