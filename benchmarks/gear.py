"""The gear task: accuracy on the challenge's real features, raw signals, and feature speed.

python -m benchmarks.gear [seen] [conditions] [levels] [raw] [compare] [speed]
"""

import json
import os
import resource
import time
from itertools import combinations
from statistics import fmean

import numpy as np

from benchmarks.runs import SEEDS, data, federate, fedphm, heading, main, row, scratch
from fedphm.registry import parse_config

INTERIOR = (1, 2, 3, 4, 6)
FILES, SAMPLES = 24, 131_072  # the challenge's files average about this length


def table():
    return "--data", data("phm2023") / "train_features.csv"


def percent(share):
    return f"{100 * share:.1f}%"


def accuracy_heading(first):
    heading(first, "Accuracy", "By seed", "Likeliest level", "MAE", "Undetermined", "Score a row")


def accuracy_row(label, *options):
    with scratch() as folder:
        tests = [
            federate(folder / str(seed), "--task", "gear", *table(), "--seed", seed, *options)[
                "test"
            ]
            for seed in SEEDS
        ]
    row(
        label,
        percent(fmean(test["accuracy"] for test in tests)),
        " ".join(f"{100 * test['accuracy']:.1f}" for test in tests),
        percent(fmean(test["likeliest_accuracy"] for test in tests)),
        fmean(test["mae"] for test in tests),
        percent(fmean(test["undetermined"] for test in tests)),
        fmean(test["score"] / test["n"] for test in tests),
    )


def seen():
    accuracy_heading("A fifth of the recordings withheld")
    accuracy_row("4 nodes, modulo")
    accuracy_row("4 nodes, by speed", "--partition", "speed")
    accuracy_row("pooled", "--nodes", 1)


def conditions():
    accuracy_heading("A fifth of the conditions withheld")
    accuracy_row("4 nodes, modulo", "--holdout", "condition")


def levels():
    trials = []
    for seed in SEEDS:
        with scratch() as out:
            chosen = [part for level in INTERIOR for part in ("--level", level)]
            fedphm("leave-level-out", *table(), "--out", out, "--seed", seed, *chosen)
            trials += json.loads((out / "study.json").read_text())["runs"]

    def mean(grader, name, among=INTERIOR):
        return fmean(trial[grader].get(name) or 0 for trial in trials if trial["level"] in among)

    heading(
        "One interior level withheld",
        "Mean error",
        f"By level {INTERIOR}",
        "Undetermined",
        "Noticed",
        "Error if told the level",
        "Seen accuracy",
    )
    for grader in ("ordinal", "cluster", "seen", "control"):
        notices = grader in ("ordinal", "cluster")
        row(
            grader,
            mean(grader, "mae"),
            " ".join(f"{mean(grader, 'mae', [level]):.2f}" for level in INTERIOR),
            percent(mean(grader, "undetermined")),
            percent(mean(grader, "noticed")) if notices else "",
            mean(grader, "mae_if_told") if notices else "",
            percent(mean(grader, "seen_accuracy")),
        )


def raw():
    options = ["--task", "gear", "--data", data("cwru") / "index.csv", "--holdout", "condition"]
    options += ["--torque-column", "load_hp", "--sample-rate", 12_000]
    heading("CWRU bearings, 4 nodes, one load withheld", "Recordings right", "Score")
    with scratch() as folder:
        os.environ["FEDPHM_CACHE"] = str(folder / "cache")
        for fold in range(4):
            test = federate(folder / str(fold), *options, "--fold", fold)["test"]
            row(f"fold {fold}", f"{test['accuracy'] * test['n']:.0f} of {test['n']}", test["score"])


def compare():
    options = ["--task", "gear", *table(), "--partition", "speed"]
    with scratch() as out:
        print(f"\nNodes by speed:\n\n{fedphm('compare', *options, '--out', out)}")


def plain_features(signal, length=1000, lags=55):
    """The same features as one would first write them: a segment, and a lag, at a time."""
    rows = []
    for start in range(len(signal) % length, len(signal), length):
        channels = [(x - x.mean()) / x.std() for x in signal[start : start + length].T]
        features = []
        for z in channels:
            features += [*np.quantile(z, [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1], method="nearest")]
            features += [np.abs(z).mean(), np.mean(z * z * z), np.mean(z * z * z * z) - 3]
            features.append(np.mean(np.diff(z < 0)))
        for z in channels:
            features += [z[lag:] @ z[:-lag] / length for lag in range(1, lags + 1)]
        for a, b in combinations(channels, 2):
            features += [a[:-lag] @ b[lag:] / length for lag in range(lags, 0, -1)]
            features += [a[lag:] @ b[: length - lag] / length for lag in range(lags + 1)]
        rows.append(features)
    return np.array(rows)


def speed():
    from fedphm.gear.data.feature_cache import extract
    from fedphm.gear.data.features import cut, segment_features
    from fedphm.gear.data.simulator import vibration, write_recording

    config, rng = (
        parse_config(
            {
                "task": "gear",
            }
        ),
        np.random.default_rng(0),
    )

    def timed(label, work):
        start = time.process_time()
        result = work()
        row(label, FILES * SAMPLES / (time.process_time() - start) / 1e6)
        return np.vstack(result)

    with scratch() as folder:
        os.environ["FEDPHM_CACHE"] = str(folder / "cache")
        files = [folder / f"{number}_V1200_100N.txt" for number in range(FILES + 1)]
        for file in files:
            write_recording(file, vibration(3, 1200, 100, rng, SAMPLES))
        extract([files.pop()], config)  # pays for the imports

        def load(file):
            return np.loadtxt(file)[config.settling_samples :, :3]

        heading(f"{FILES} simulated files of {SAMPLES:,} rows", "Million rows a CPU second")
        ours = timed("text to features", lambda: extract(files, config))
        timed("from the cache", lambda: extract(files, config))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        plain = timed("loadtxt and a plain loop", lambda: [plain_features(load(f)) for f in files])
        signals = [load(file) for file in files]
        timed("features alone", lambda: [segment_features(cut(s, 1000), 55) for s in signals])
        timed("the plain loop alone", lambda: [plain_features(signal) for signal in signals])
    np.testing.assert_allclose(ours, plain, atol=1e-4)
    print(f"\nPeak memory of the process, up to the plain loop: {peak / 1024:.0f} MiB")


if __name__ == "__main__":
    main(seen, conditions, levels, raw, compare, speed)
