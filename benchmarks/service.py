"""`fedphm serve` on a large SIMULATED fleet, and how often the planning band holds the truth.

FEDPHM_BENCHMARK_ENGINES sets another size than 5,000 engines.
"""

import os
import statistics
import subprocess
import time
from contextlib import contextmanager

import httpx
import numpy as np
import pandas as pd

from benchmarks.runs import FEDPHM, SEEDS, PeakMemory, federate, heading, main, row, scratch
from fedphm import load_model
from fedphm.rul.data.simulator.records import simulate_records
from fedphm.rul.operations.planning import plan, shared_error

ENGINES = int(os.environ.get("FEDPHM_BENCHMARK_ENGINES", 5000))
ROWS_EACH = 1000
REPEATS = 9


def trained(folder, seed):
    """A default `trend` model, from 200 engines that are no part of any fleet below."""
    simulate_records(seed=seed).write(folder / f"data-{seed}")
    federate(folder / f"run-{seed}", "--data", folder / f"data-{seed}", "--model", "trend")
    return folder / f"run-{seed}"


def whole_lives(count):
    """Their rows, and where each life starts and how long it is."""
    rows = simulate_records(engines=count, seed=1000).train.drop(columns="failed")
    lengths = rows.groupby("unit").size().to_numpy()
    return rows, np.cumsum(lengths) - lengths, lengths


def write_large_fleet(folder):
    """Each engine has flown life after life, each ended by a failure, for `ROWS_EACH` cycles."""
    rows, starts, lengths = whole_lives(min(ENGINES, 1000))
    drawn = np.random.default_rng(0).integers(len(starts), size=(ENGINES, ROWS_EACH // 100))
    taken = [
        np.concatenate([starts[life] + np.arange(lengths[life]) for life in lives])[:ROWS_EACH]
        for lives in drawn
    ]
    fleet = rows.iloc[np.concatenate(taken)].reset_index(drop=True)
    renewed = fleet["cycle"].shift(-1).eq(1) & (fleet.index % ROWS_EACH < ROWS_EACH - 1)
    fleet["unit"] = pd.Categorical.from_codes(
        fleet.index // ROWS_EACH, [f"ESN-{700000 + number}" for number in range(ENGINES)]
    )
    fleet["cycle"] = fleet.index % ROWS_EACH + 1
    fleet["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(12 * fleet["cycle"], "h")
    fleet.to_parquet(folder / "fleet.parquet")
    fleet[renewed][["unit", "cycle"]].assign(event="failure").to_csv(folder / "events.csv")


@contextmanager
def served(*arguments):
    command = [*FEDPHM, "serve", *map(str, arguments), "--bind", "127.0.0.1:0"]
    environment = os.environ | {"FEDPHM_TOKEN": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            address, token = server.stdout.readline().strip().split("?token=")
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(
                base_url=address, headers=headers, timeout=600, trust_env=False
            ) as client:
                yield client
        finally:
            server.terminate()


def seconds(client, path):
    start = time.perf_counter()
    client.get(path).raise_for_status()
    return time.perf_counter() - start


def answers():
    with scratch() as folder:
        model = trained(folder, 0)
        write_large_fleet(folder)
        data = "--data", folder / "fleet.parquet", "--events", folder / "events.csv"
        with PeakMemory() as memory, served(model, *data) as client:
            heading(f"{ENGINES:,} engines, {ENGINES * ROWS_EACH:,} rows", "median s", "slowest s")
            row("first forecasts, once", seconds(client, "api/engines"), "")
            row("back-test and data check, once", seconds(client, "api/trust"), "")
            unit = client.get("api/engines").json()["engines"][0]["unit"]
            for path in (
                *("", "?within=50&sort=unit&search=sensor_4", f"engine?unit={unit}"),
                *("planning", "trust", "fleet.csv"),
                *("api/engines", f"api/engines/{unit}", "api/plan", "metrics"),
            ):
                times = [seconds(client, path) for _ in range(REPEATS)]
                row(f"`/{path}`", f"{statistics.median(times):.3f}", f"{max(times):.3f}")
        row("peak memory, MB", memory.megabytes, "")


def planning():
    """Fleets in a steady state: an engine is at any cycle of any life with equal chance."""
    rows = whole_lives(2 * ENGINES)[0]
    sizes, ends = (ENGINES // 100, ENGINES // 10, ENGINES), 15 * np.arange(1, 9)
    held = {size: [] for size in sizes}
    with scratch() as folder:
        for seed in SEEDS:  # other models than those that the band's constants were taken from
            model, rng = load_model(trained(folder, 10 + seed)), np.random.default_rng(seed)
            fleet, step = model.read(rows), ends[0] / model.model.horizon
            for _ in range(4):
                at = np.sort(rng.choice(len(rows), ENGINES, replace=False))
                risks = model.forecast(fleet, at).forecast.risk(ends[:, None].astype(float))
                failed = fleet.labels(None)[0][at] <= ends[:, None]
                for size in sizes:
                    for members in np.split(rng.permutation(ENGINES), ENGINES // size):
                        periods = plan(risks[:, members], shared_error(model.model), step)
                        held[size] += _held(periods, failed[:, members].sum(axis=1))
    heading(
        "engines", "fleets", "band holds a period's count", "the count so far", "spares suffice"
    )
    for size, outcomes in held.items():
        row(size, len(outcomes) // len(ends), *np.mean(outcomes, axis=0))


def _held(periods, so_far):
    return [
        (
            p.removals.low <= each <= p.removals.high,
            p.so_far.low <= total <= p.so_far.high,
            total <= p.spares,
        )
        for p, each, total in zip(periods, np.diff(so_far, prepend=0), so_far, strict=True)
    ]


if __name__ == "__main__":
    main(answers, planning)
