"""A SIMULATED fleet of a real one's size, beside release 0.1.0 and the peers.

    python -m benchmarks.large [training] [old_training] [rival] [rounds] [predicting] [limit]
    python -m benchmarks.large engines

500 engines of 10,000 cycles, unless FEDPHM_BENCHMARK_ENGINES sets another number. Every figure is
of a whole command, from launch to exit, and memory is that of its largest process. `old_training`
takes minutes. The files need about 5 GB in the temporary folder, and pip puts 0.1.0's Flower there.
"""

import io
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import best_possible, long_lives
from benchmarks.long_lives import CAP, CYCLES
from benchmarks.runs import FEDPHM, heading, main, row
from fedphm.registry import parse_config

ROOT = Path(__file__).parents[1]
OLD = "f4a1ad6"
OLD_FLOWER = "flwr==1.42.0", "grpcio-health-checking==1.81.1"
PACKAGES = "common", "server", "client", "deploy"
ENGINES = int(os.environ.get("FEDPHM_BENCHMARK_ENGINES", 500))
REPEATS = 3

_scratch = TemporaryDirectory(prefix="fedphm-benchmark-")
FOLDER = Path(_scratch.name)


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    output: str = ""


def measured(*command, environment=None):
    with TemporaryFile("w+") as out, TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=out, stderr=errors, env=environment, cwd=ROOT
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        out.seek(0), errors.seek(0)
        if status:
            sys.exit(f"{' '.join(process.args)}\n{errors.read()}")
        return Cost(seconds, usage.ru_maxrss * 1024 / 1e9, out.read())


def new(*arguments):
    return measured(*FEDPHM, *arguments)


def old(*arguments):
    paths = os.pathsep.join(str(old_release() / package) for package in (*PACKAGES, "flower"))
    return measured(*FEDPHM, *arguments, environment=os.environ | {"PYTHONPATH": paths})


NAMES = {old: "0.1.0", new: "now"}


@cache
def old_release():
    (folder := FOLDER / OLD).mkdir()
    archive = subprocess.check_output(["git", "archive", OLD, *PACKAGES], cwd=ROOT)
    subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
    install = sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"
    subprocess.run([*install, "--target", folder / "flower", *OLD_FLOWER], check=True)
    return folder


@cache
def fleet(engines=ENGINES, cycles=CYCLES, *, seed=0, in_service=False, suffix="parquet"):
    path = FOLDER / f"{engines}-{cycles}-{seed}-{'flying' if in_service else 'failed'}.{suffix}"
    options = {"cycles": cycles, "seed": seed + in_service, "in_service": in_service}
    with ProcessPoolExecutor(1) as apart:  # a command's peak starts from this process's own
        return apart.submit(long_lives.write, path, engines, **options).result()


@cache
def trained(release, data, *options):
    """The cost of `run`, and its folder."""
    out = FOLDER / f"run-{len(list(FOLDER.glob('run-*')))}"
    return release("run", "--model", "trend", "--data", data, "--out", out, *options), out


def some_model(release):
    """How well it forecasts has no bearing on how fast."""
    return trained(release, fleet(24), "--cap", CAP, "--rounds", 3)[1]


def rmse(printed):
    """At the latest cycles of the engines in service, with truth and forecast capped."""
    truth = pd.read_parquet(fleet(in_service=True), columns=["unit", "rul"]).groupby("unit").last()
    forecast = pd.read_csv(io.StringIO(printed), index_col="unit")
    return float(np.sqrt(np.mean((forecast["rul"].clip(0, CAP) - truth["rul"].clip(0, CAP)) ** 2)))


@cache
def to_forecasts(release):
    """The costs of training with default options, and of forecasting as many other engines."""
    run, model = trained(release, fleet(), "--cap", CAP)
    return run, release("predict", model, fleet(in_service=True))


def _training(*releases):
    heading(f"`run --model trend`, {ENGINES * CYCLES:,} rows", "seconds", "GB", "test RMSE")
    for release in releases:
        run, forecasts = to_forecasts(release)
        row(NAMES[release], run.seconds, run.gigabytes, rmse(forecasts.output))


def training():
    _training(new)


def old_training():
    _training(old, new)
    _ratios(to_forecasts(old)[0], to_forecasts(new)[0], "")


def rival():
    config, data = parse_config({}), (fleet(), fleet(in_service=True))
    command = sys.executable, "-m", "benchmarks.peers.boosting"
    theirs = measured(*command, *data, CAP, *config.settings, *config.sensors)
    run, forecasts = to_forecasts(new)
    ours = Cost(run.seconds + forecasts.seconds, max(run.gigabytes, forecasts.gigabytes))
    heading("From the files to forecasts", "seconds", "GB", "test RMSE")
    row("pooled pandas and boosting", theirs.seconds, theirs.gigabytes, rmse(theirs.output))
    row("`run` and `predict`", ours.seconds, ours.gigabytes, rmse(forecasts.output))
    _ratios(theirs, ours, "")


def rounds():
    """Lives as long as NASA's, so that only the number of engines differs."""
    few, cycles = max(ENGINES // 2, 8), 245
    sizes = few, 80 * few
    heading("A round, seconds", *(f"{engines * cycles:,} rows" for engines in sizes), "ratio")
    for release in (old, new):
        small, large = (_round(release, fleet(engines, cycles)) for engines in sizes)
        row(NAMES[release], f"{small:.3f}", f"{large:.3f}", large / small)


def _round(release, data):
    _, out = trained(release, data, "--cap", 125, "--rounds", 9)
    records = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    return median(record["seconds"] for record in records)


def engines():
    """Whether more data buys accuracy, at every cycle of 2,000 other engines of the same kind."""
    heading("Training engines", "seconds", "test RMSE, cap 125", "range over seeds")
    test = fleet(2000, 245, seed=1)
    for count in (250, 2500, 25_000):
        runs = [trained(new, fleet(count, 245), "--cap", 125, "--seed", seed) for seed in range(3)]
        tests = [json.loads(new("evaluate", model, "--data", test).output) for _, model in runs]
        errors = [each["all_cycles"]["rmse"] for each in tests]
        spread = f"{min(errors):.2f} to {max(errors):.2f}"
        row(count, median(run.seconds for run, _ in runs), float(np.mean(errors)), spread)
    row("the best possible", "", best_possible.rmse(test, 125), "")


def predicting():
    for suffix, read in (("parquet", "parquet.read_table"), ("csv", "csv.read_csv")):
        data = fleet(in_service=True, suffix=suffix)
        plain = f"from pyarrow import {suffix}; {read}({str(data)!r})"
        costs = {
            NAMES[old]: _best(old, "predict", some_model(old), data),
            NAMES[new]: _best(new, "predict", some_model(new), data),
            "pyarrow's plain read": _best(measured, sys.executable, "-c", plain),
        }
        heading(f"`predict`, {ENGINES * CYCLES:,} rows of {suffix}", "seconds", "GB")
        for name, cost in costs.items():
            row(name, cost.seconds, cost.gigabytes)
        _ratios(costs[NAMES[old]], costs[NAMES[new]])


def limit():
    """Release 0.1.0 refuses such a file."""
    data = fleet(4 * ENGINES)
    heading(f"{4 * ENGINES * CYCLES:,} rows of Parquet", "seconds", "GB")
    for command in (("predict", some_model(new), data), ("check", data)):
        row(f"`{command[0]}`", *new(*command)[:2])


def _best(run, *arguments):
    return min(run(*arguments) for _ in range(REPEATS))


def _ratios(theirs, ours, *rest):
    row(
        "the first over the second",
        theirs.seconds / ours.seconds,
        theirs.gigabytes / ours.gigabytes,
        *rest,
    )


if __name__ == "__main__":
    with _scratch:
        main(training, old_training, rival, rounds, engines, predicting, limit)
