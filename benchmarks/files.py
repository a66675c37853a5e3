"""Reading each format beside pandas' plain read, `predict` on a million rows, and `compare`.

python -m benchmarks.files [reading] [predicting] [comparing]
"""

import json
import time
from functools import partial
from statistics import mean

import pandas as pd

from benchmarks.runs import SEEDS, PeakMemory, data, fedphm, heading, main, row, scratch
from fedphm.registry import parse_config
from fedphm.rul.config import CMAPSS_COLUMNS
from fedphm.rul.data.reader import read_training
from fedphm.source import Source

MODELS = ("mlp", "trend")
BARE = {"sep": r"\s+", "header": None}
# Each file's options for pandas to write it, and to read it.
FORMATS = {
    "text.txt": ({"sep": " ", "header": False, "lineterminator": "  \n"}, BARE),
    "text.txt.gz": ({"sep": " ", "header": False, "lineterminator": "  \n"}, BARE),
    "commas.csv": ({}, {}),
    "tabs.tsv": ({"sep": "\t"}, {"sep": "\t"}),
    "decimal-commas.csv": ({"sep": ";", "decimal": ","}, {"sep": ";", "decimal": ","}),
    "table.parquet": None,
}


def fd004(times):
    """Its training rows, repeated under new ids."""
    (file, *_) = sorted(data("cmapss").glob("train_FD004.txt*"))
    frame = pd.read_csv(file, names=CMAPSS_COLUMNS, **BARE)
    return pd.concat(frame.assign(unit=frame["unit"] + 1000 * n) for n in range(times))


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def reading():
    """From the file to checked and sorted histories, in process: the best of three."""
    heading("file", "rows", "fedphm (s)", "pandas' plain read (s)")
    for frame in (fd004(1), fd004(10)):
        for name, options in FORMATS.items():
            with scratch() as folder:
                file = folder / name
                if options:
                    frame.to_csv(file, index=False, **options[0])
                    plain = partial(pd.read_csv, file, **options[1])
                else:
                    frame.to_parquet(file, index=False)
                    plain = partial(pd.read_parquet, file)
                source = Source(path=file, run_to_failure=True)
                ours = partial(read_training, source, parse_config({}))
                best = [f"{min(timed(read) for _ in range(3)):.3f}" for read in (ours, plain)]
                row(name, len(frame), *best)


def predicting():
    """The whole command, on CSV."""
    heading("model", "rows", "printed", "seconds", "peak MB")
    with scratch() as folder:
        frames = {folder / f"{times}.csv": fd004(times) for times in (2, 17)}
        for file, frame in frames.items():
            frame.to_csv(file, index=False)
        for model in MODELS:
            run = folder / model
            fedphm("run", "--data", data("cmapss"), "--out", run, "--model", model, "--rounds", 1)
            for file, frame in frames.items():
                for printed, flags in (("latest", ()), ("all cycles", ("--all-cycles",))):
                    with PeakMemory() as memory:
                        seconds = timed(partial(fedphm, "predict", run, file, *flags))
                    row(model, len(frame), printed, seconds, memory.megabytes)


def comparing():
    """FD004 on four nodes: last cycles of the test engines, labels capped at 125."""
    heading("model", "trained", "RMSE", "least", "most", "score", "seconds of the command")
    for model in MODELS:
        entries, seconds = [], []
        for seed in SEEDS:
            with scratch() as out:
                options = ("--data", data("cmapss"), "--out", out, "--model", model, "--seed", seed)
                seconds.append(timed(partial(fedphm, "compare", *options)))
                entries += json.loads((out / "comparison.json").read_text())["entries"]
        for kind in ("alone", "federation", "pooled"):
            figures = [e["test"]["last_cycle_common_cap"] for e in entries if e["kind"] == kind]
            errors = [each["rmse"] for each in figures]
            score = round(mean(each["score"] for each in figures))
            row(model, kind, mean(errors), min(errors), max(errors), score, mean(seconds))


if __name__ == "__main__":
    main(reading, predicting, comparing)
