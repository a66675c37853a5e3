"""How defaults are chosen: cross-validation on training engines, which opens no test file.

    python -m benchmarks.cross_validation "model=trend" "model=trend lr=0.01 case=lifespan"

Each argument is one trial: run options, and optionally `case` (a key of CASES) and `folds` (how
many of the four to run). A trial federates three quarters of the engines in this one process, with
the product's own pooling, training and calibration, and forecasts the other quarter.
"""

import sys
import time
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import torch

from benchmarks.runs import data, heading, row
from engines import shares
from fedphm.learning.model import NodeData
from fedphm.learning.training import train_round
from fedphm.protocol.sums import add_up
from fedphm.registry import load_task, parse_config
from fedphm.rul.data.reader import read_training
from fedphm.rul.evaluation.metrics import error_metrics, error_sums, interval_metrics
from fedphm.rul.forecast_table import forecast_table
from fedphm.source import Source
from fedphm_server.aggregation import advance

FOLDS = 4
# A fleet is forecast in service, so rows count only if they could be a test engine's last.
LEAST_LEFT, MOST_LEFT, YOUNGEST = 6, 190, 20


def federate(config, fleets):
    """The model that nodes holding `fleets` train, without processes or messages."""
    task = load_task(config)
    nodes = [NodeData(fleet, task.model, f"node-{i}", 10) for i, fleet in enumerate(fleets)]

    def pool(subjects):
        return lambda query, vet=None: add_up([query.answer(each) for each in subjects])

    model = task.model.prepared(pool(nodes))
    examples = {node.name: model.examples(node) for node in nodes}
    state = {"weights": model.network().vector.numpy(), "velocity": 0}
    for number in range(1, config.rounds + 1):
        trained = [
            train_round(model, own, state["weights"], name=name, round_number=number)
            for name, own in examples.items()
        ]
        shares = [own.rows if config.weighting == "rows" else 1 for own in examples.values()]
        state = advance(config, state, np.average(trained, 0, shares) - state["weights"])
    calibration = model.calibrate(pool(examples.values()), state["weights"])
    return task.trained(task, model.stats, state["weights"], calibration)


@cache
def engines(subset):
    return read_training(Source(path=data("cmapss"), subset=subset), parse_config({}))


def split(subset, fold):
    fleet = engines(subset)
    held = np.random.default_rng(0).permutation(len(fleet.units)) % FOLDS == fold
    return fleet.select(~held), fleet.select(held)


def censor(fleet, seed):
    """70% of the engines cut short at a random cycle, their failures unknown."""
    rng, count = np.random.default_rng(seed), len(fleet.units)
    failed = rng.permutation(count) >= round(0.7 * count)
    lengths = np.where(failed, fleet.lengths, rng.integers(1, fleet.lengths))
    cut = fleet.thin(fleet.seen <= fleet.by_row(lengths))
    return replace(cut, left=np.zeros(count), known=failed)


def in_service(fleet, seed):
    """Each engine watched for a random time, so that those that have failed are the short-lived."""
    watched = np.random.default_rng(seed).integers(1, 1.4 * fleet.lengths.mean(), len(fleet.units))
    cut = fleet.thin(fleet.seen <= fleet.by_row(watched))
    return replace(cut, left=np.zeros(len(watched)), known=watched >= fleet.lengths)


def failed_only(fleet):
    return fleet.select(fleet.known)


CASES = {
    "FD004": ("FD004", lambda fleet, fold: shares(fleet)),
    "FD001": ("FD001", lambda fleet, fold: shares(fleet)),
    "lifespan": ("FD004", lambda fleet, fold: shares(fleet, 10, "lifespan")),
    "mixed": ("FD004", lambda fleet, fold: shares(fleet, 2) + shares(engines("FD001"), 2)),
    "censored": ("FD004", lambda fleet, fold: shares(censor(fleet, fold))),
    "dropped": ("FD004", lambda fleet, fold: shares(failed_only(censor(fleet, fold)))),
    "in-service": ("FD004", lambda fleet, fold: shares(in_service(fleet, fold))),
}


def forecasts(model, fleet, rows):
    left, _ = fleet.labels(None)
    rows = rows & (left >= LEAST_LEFT) & (left <= MOST_LEFT) & (fleet.cycle >= YOUNGEST)
    return forecast_table(model.forecast(fleet, np.flatnonzero(rows))).assign(
        true=fleet.labels(model.model.cap)[0][rows]
    )


def figures(tables):
    table = pd.concat(tables)
    errors = error_metrics(error_sums(table.rul, table.true), None)
    intervals = interval_metrics(table.rul_low, table.rul_high, table.true)
    return errors["rmse"], errors["mae"], f"{intervals['coverage']:.3f}", intervals["width"]


def trial(text):
    options = dict(option.split("=") for option in text.split())
    subset, deal = CASES[options.pop("case", "FD004")]
    folds, whole, short, start = int(options.pop("folds", FOLDS)), [], [], time.process_time()
    for fold in range(folds):
        training, held = split(subset, fold)
        model = federate(parse_config({"seed": fold} | options), deal(training, fold))
        whole.append(forecasts(model, held, True))
        for offset in range(0, 30, 10):
            pieces = held.cut(held.seen % 30 == offset)
            short.append(forecasts(model, pieces, pieces.seen == 30))
    row(text, *figures(whole), *figures(short)[::2], (time.process_time() - start) / folds)


if __name__ == "__main__":
    torch.set_num_threads(1)
    on_whole = ("RMSE", "MAE", "Coverage", "Width")
    heading("Trial", *on_whole, "RMSE on 30 rows", "Coverage on 30 rows", "CPU seconds a fold")
    for argument in sys.argv[1:]:
        trial(argument)
