"""Each everyday command from launch to exit, on a simulated fleet and on one ten times as large."""

from functools import partial

import pandas as pd

from benchmarks.files import timed
from benchmarks.runs import fedphm, heading, main, row, scratch
from fedphm import load_model
from fedphm.rul.data.simulator.records import simulate_records

SIZES = 300, 3000  # engines


def table():
    rows, seconds = zip(*map(measured, SIZES), strict=True)
    heading("Seconds", *(f"{count:,} rows" for count in rows))
    for work in seconds[0]:
        row(work, *(each[work] for each in seconds))


def measured(engines):
    """The fleet's rows, and the seconds of each kind of work."""
    with scratch() as folder:
        data, run = folder / "fleet.csv", folder / "trend"
        frame = simulate_records(engines=engines, seed=7).train
        frame.to_csv(data, index=False)
        commands = {
            "--help": ("--help",),
            "check": ("check", data),
            "run": ("run", "--data", data, "--out", folder / "mlp"),
            "run --model trend": ("run", "--data", data, "--out", run, "--model", "trend"),
            "predict": ("predict", run, data),
            "predict --all-cycles": ("predict", run, data, "--all-cycles"),
            "predict --rank --explain": ("predict", run, data, "--rank", "--explain"),
            "evaluate": ("evaluate", run, "--data", data),
            "backtest": ("backtest", run, "--data", data),
            "report": ("report", run, folder / "mlp", "--out", folder / "runs.html"),
        }
        seconds = {f"`{name}`": timed(partial(fedphm, *given)) for name, given in commands.items()}
        forecast = partial(load_model(run).predict, pd.read_csv(data))
        seconds["Python's `predict`, warm"] = min(timed(forecast) for _ in range(3))
    return len(frame), seconds


if __name__ == "__main__":
    main(table)
