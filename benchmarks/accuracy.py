"""Remaining-life accuracy on NASA's test engines.

    python -m benchmarks.accuracy [paper] [trend] [troubles] [nodes] [unlike] [censored] [serving]

Every accuracy figure is the mean of five seeds' final models, each trained by the real command.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.cross_validation import (
    censor,
    engines,
    failed_only,
    in_service,
    one_failing_node,
    young,
)
from benchmarks.runs import SEEDS, data, federate, heading, main, row, scratch
from engines import as_frame, shares
from fedphm import load_model
from fedphm.registry import parse_config
from fedphm.rul.data.reader import read_test
from fedphm.source import Source

TREND = ("--model", "trend")
CONFIG = parse_config({})


def nasa(subset):
    return "--data", data("cmapss"), "--subset", subset


def save(fleet, path):
    as_frame(fleet).to_parquet(path)
    return path


def last_rows(folder, rows):
    """FD004's test set, with each engine cut to its last `rows`."""
    fleet = read_test(Source(path=data("cmapss"), subset="FD004"), CONFIG)
    fleet = fleet.thin(fleet.seen > fleet.by_row(fleet.lengths) - rows)
    path = save(fleet, folder / "last-rows.parquet")
    pd.read_parquet(path).drop(columns="failed").assign(rul=fleet.labels(None)[0]).to_parquet(path)
    return path


def table(title):
    heading(title, "RMSE", "Range over seeds", "MAE", "Score", "Coverage", "Width")


def report(case, tests, protocol="last_cycle"):
    seeds = pd.DataFrame([test[protocol] for test in tests])
    mean, spread = (
        seeds.mean(numeric_only=True),
        f"{seeds.rmse.min():.2f} to {seeds.rmse.max():.2f}",
    )
    intervals = (f"{mean.coverage:.3f}", mean.width) if "coverage" in mean else ("", "")
    row(case, mean.rmse, spread, mean.mae, round(mean.score), *intervals)


def seeds(folder, *options):
    return [federate(folder / str(seed), "--seed", seed, *options)["test"] for seed in SEEDS]


def whole_and_cut(*options):
    """FD004 on 4 nodes, tested on whole histories and on their last 30 rows."""
    with scratch() as folder:
        tests, cut = seeds(folder, *nasa("FD004"), *options), last_rows(folder, 30)
        report("FD004, last cycles", tests)
        report("FD004, all cycles", tests, "all_cycles")
        models = [load_model(folder / str(seed)) for seed in SEEDS]
        report("FD004, last cycles, from the last 30 rows", [m.evaluate(cut) for m in models])
    return tests


def paper():
    table("18-10-1, 4 nodes, cap 130")
    tests = whole_and_cut()
    report("FD004, last cycles, cap 125", tests, "last_cycle_common_cap")
    report("FD004, last cycles, uncapped labels", tests, "last_cycle_uncapped")


def trend():
    table("Trend, 4 nodes, cap 125")
    tests = whole_and_cut(*TREND)
    report("FD004, last cycles, uncapped labels", tests, "last_cycle_uncapped")
    with scratch() as folder:
        report("FD001, last cycles", seeds(folder, *nasa("FD001"), *TREND))

    heading("Trend, FD004, all rows", "Brier score", "Brier skill")
    row(
        "Risk within 30 cycles",
        *(
            f"{np.mean([test['risk'][key] for test in tests]):.4f}"
            for key in ("brier", "brier_skill")
        ),
    )
    points = pd.DataFrame([point for test in tests for point in test["alpha_lambda"]["at"]])
    heading("Trend, FD004, 4 nodes", "Mean", "Engines")
    for share, at in points.groupby("lambda").mean().iterrows():
        row(f"Within ±20% at λ = {share}", at.accuracy, round(at.n))
    horizon = pd.DataFrame([test["prognostic_horizon"] for test in tests]).mean()
    row("Prognostic horizon, cycles", horizon["mean"], round(horizon.n))


def troubles():
    """The files are not NASA's own, so the cap comes from the data, as on an airline's fleet."""
    heading("Trend, last cycles, scored at 125", "Cap", "RMSE", "Range over seeds", "Coverage")
    _troubled("FD001, as it is", "FD001")
    _troubled("FD001, lives 50 times as long", "FD001", slower=50)
    _troubled("FD001, one failing node", "FD001", one_failing_node)
    _troubled("FD004, young", "FD004", young)


def _troubled(name, subset, trouble=lambda fleet, seed: fleet, slower=1):
    test = read_test(Source(path=data("cmapss"), subset=subset), CONFIG)
    training, rows = (
        as_frame(replace(fleet, cycle=1 + (fleet.cycle - 1) * slower))
        for fleet in (trouble(engines(subset), 0), test)
    )
    true, errors, covered = test.left.clip(max=125), [], []
    with scratch() as folder:
        training.to_parquet(file := folder / "fleet.parquet")
        for seed in SEEDS:
            federate(folder / str(seed), "--data", file, *TREND, "--seed", seed)
            model = load_model(folder / str(seed))
            forecasts = model.predict(rows.drop(columns="failed"))[["rul", "rul_low", "rul_high"]]
            mean, low, high = (forecasts / slower).clip(upper=125).to_numpy().T
            errors.append(np.sqrt(np.mean((mean - true) ** 2)))
            covered.append(np.mean((low <= true) & (true <= high)))
    spread = f"{min(errors):.2f} to {max(errors):.2f}"
    row(name, model.model.cap, float(np.mean(errors)), spread, f"{np.mean(covered):.3f}")


def nodes():
    table("FD004 on 32 nodes, last cycles")
    for model in ("mlp", "trend"):
        with scratch() as folder:
            report(model, seeds(folder, *nasa("FD004"), "--model", model, "--nodes", 32))


def unlike():
    table("Trend, unlike nodes, last cycles, cap 125")
    with scratch() as folder:
        tests = seeds(folder, *nasa("FD004"), *TREND, "--nodes", 10, "--partition", "lifespan")
        report("FD004, 10 nodes by lifespan", tests)
    with scratch() as folder:
        # Renumbered so that modulo deals FD004 to nodes 0 and 1, and FD001 to nodes 2 and 3.
        parts = [
            pd.read_parquet(
                save(
                    replace(own, units=4 * np.arange(len(own.units)) + node),
                    folder / "part.parquet",
                )
            )
            for node, own in enumerate(shares(engines("FD004"), 2) + shares(engines("FD001"), 2))
        ]
        pd.concat(parts).to_parquet(mixed := folder / "mixed.parquet")
        seeds(folder, "--data", mixed, *TREND, "--cap", 125)
        for subset in ("FD004", "FD001"):
            test = Source(path=data("cmapss"), subset=subset)
            tests = [load_model(folder / str(seed)).evaluate(test) for seed in SEEDS]
            report(f"2 nodes of FD004 and 2 of FD001, tested on {subset}", tests)


def censored():
    _treatments("70% of training engines cut short at random", censor)


def serving():
    _treatments("every training engine watched for a random time", in_service)


def _treatments(title, cut_short):
    table(f"Trend, FD004 with {title}, last cycles, cap 125")
    treatments = {
        "As lower bounds": lambda fleet: fleet,
        "Dropped": failed_only,
        "Called failures": lambda fleet: replace(fleet, known=np.ones_like(fleet.known)),
    }
    for name, treat in treatments.items():
        tests = []
        for seed in SEEDS:
            with scratch() as folder:
                file = save(treat(cut_short(engines("FD004"), seed)), folder / "fleet.parquet")
                options = ("--data", file, "--test", data("cmapss"), "--subset", "FD004")
                options += ("--cap", 125)
                tests.append(federate(folder / "run", *options, *TREND, "--seed", seed)["test"])
        report(name, tests)


if __name__ == "__main__":
    main(paper, trend, troubles, nodes, unlike, censored, serving)
