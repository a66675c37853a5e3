"""How defaults are chosen: cross-validation on training units, which opens no test file.

    python -m benchmarks.cross_validation "model=trend" "model=trend lr=0.01 case=young,batteries"

Each argument is one trial: run options, and optionally `case` (keys of CASES) and `folds` (how
many of the four to run). A trial federates three quarters of the units in this one process, with
the product's own pooling, training and calibration, and forecasts the other quarter: from whole
histories, from 30 rows, and from every third row.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
import pandas as pd
import torch

from benchmarks.runs import data, heading, row, scratch
from engines import shares
from fedphm.learning.model import NodeData
from fedphm.learning.training import train_round
from fedphm.protocol.sums import add_up
from fedphm.registry import load_task, parse_config
from fedphm.rul.data.partition import assign_engines
from fedphm.rul.data.reader import read_training
from fedphm.rul.data.simulator.nasa_format import simulate_fleet
from fedphm.rul.evaluation.metrics import error_metrics, error_sums, interval_metrics
from fedphm.rul.forecast_table import forecast_table
from fedphm.source import Source
from fedphm_server.aggregation import advance

FOLDS = 4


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
    if subset == "simulated":  # whose wear, unlike NASA's, is no slower in a longer life
        with scratch() as folder:
            simulate_fleet(folder, engines=100, seed=1)
            return read_training(Source(path=folder), parse_config({}))
    return read_training(Source(path=data("cmapss"), subset=subset), parse_config({}))


def _watched(fleet, rows):
    """Each engine for only so many rows, so that it has failed only if that is all of its life."""
    cut = fleet.thin(fleet.seen <= fleet.by_row(np.broadcast_to(rows, fleet.lengths.shape)))
    return replace(cut, left=np.zeros(len(fleet.units)), known=rows >= fleet.lengths)


def censor(fleet, seed):
    """70% of the engines cut short at a random cycle, their failures unknown."""
    rng, count = np.random.default_rng(seed), len(fleet.units)
    failed = rng.permutation(count) >= round(0.7 * count)
    return _watched(fleet, np.where(failed, fleet.lengths, rng.integers(1, fleet.lengths)))


def in_service(fleet, seed):
    """Each engine watched for a random time, so that those that have failed are the short-lived."""
    rng = np.random.default_rng(seed)
    return _watched(fleet, rng.integers(1, 1.4 * fleet.lengths.mean(), len(fleet.units)))


def young(fleet, seed):
    """Watched only to the age by which a third have failed."""
    return _watched(fleet, np.quantile(fleet.lengths, 1 / 3))


def one_failing_node(fleet, seed):
    """The other three nodes' engines are under a third of the way through their lives."""
    failing = assign_engines(fleet, "modulo", 4) == 3
    return _watched(fleet, np.where(failing, 1, 0.3) * fleet.lengths)


def failed_only(fleet):
    return fleet.select(fleet.known)


@dataclass(frozen=True)
class Case:
    source: str
    """One of NASA's subsets, the simulator's fleet, or a real set."""
    horizon: int = 125
    options: dict = field(default_factory=dict)
    trouble: Callable = lambda fleet, seed: fleet
    deal: Callable = shares

    @property
    def real(self):
        return not self.source.startswith(("FD", "simulated"))

    def units(self, config):
        if self.real:
            return read_training(Source(path=data(self.source) / "train.parquet"), config)
        return engines(self.source)

    def scored(self, fleet):
        """On NASA's data, only the rows that could be a test engine's last."""
        left, _ = fleet.labels(None)
        return (left >= 6) & (left <= 190) & (fleet.cycle >= 20) | self.real


_CELL = (
    "voltage_mean,voltage_std,voltage_kurtosis,voltage_skewness,cc_q,cc_charge_time,voltage_slope,"
    "voltage_entropy,current_mean,current_std,current_kurtosis,current_skewness,cv_q,"
    "cv_charge_time,current_slope,current_entropy"
)
_NASA_CAP = {"cap": 125}
CASES = {
    "FD004": Case("FD004", options=_NASA_CAP),
    "FD001": Case("FD001", options=_NASA_CAP),
    "lifespan": Case("FD004", 125, _NASA_CAP, deal=partial(shares, nodes=10, partition="lifespan")),
    "32-nodes": Case("FD004", options=_NASA_CAP, deal=partial(shares, nodes=32)),
    "censored": Case("FD004", trouble=censor),
    "in-service": Case("FD004", trouble=in_service),
    "young": Case("FD004", trouble=young),
    "simulated-young": Case("simulated", trouble=young),
    "one-failing-node": Case("FD001", trouble=one_failing_node),
    "batteries": Case("batteries", 1000, {"settings": "", "sensors": f"{_CELL},capacity"}),
    "no-capacity": Case("batteries", 1000, {"settings": "", "sensors": _CELL}),
    "filters": Case(
        "filters", 600, {"settings": "dust_feed", "sensors": "differential_pressure,flow_rate"}
    ),
}


def forecasts(case, model, fleet, rows=True):
    rows = np.flatnonzero(rows & case.scored(fleet))
    table = forecast_table(model.forecast(fleet, rows))[["rul", "rul_low", "rul_high"]]
    return table.assign(true=fleet.labels(None)[0][rows]).clip(upper=case.horizon)


def figures(tables):
    table = pd.concat(tables)
    errors = error_metrics(error_sums(table.rul, table.true), None)
    intervals = interval_metrics(table.rul_low, table.rul_high, table.true)
    return errors["rmse"], f"{intervals['coverage']:.3f}"


def trial(name, options, folds):
    case, start = CASES[name], time.process_time()
    whole, short, sparse = [], [], []
    for fold in range(folds):
        config = parse_config({"seed": fold} | case.options | options)
        units = case.units(config)
        withheld = np.random.default_rng(0).permutation(len(units.units)) % FOLDS == fold
        training, held = units.select(~withheld), units.select(withheld)
        model = federate(config, case.deal(case.trouble(training, fold)))
        whole.append(forecasts(case, model, held))
        sparse.append(forecasts(case, model, held.thin(held.seen % 3 == 1)))
        for offset in range(0, 30, 10):
            pieces = held.cut(held.seen % 30 == offset)
            short.append(forecasts(case, model, pieces, pieces.seen == 30))
    return *figures(whole), *figures(short), *figures(sparse), (time.process_time() - start) / folds


def main(trials):
    torch.set_num_threads(1)
    kinds = ("RMSE", "Coverage", "30 rows", "Coverage", "Every third", "Coverage")
    heading("Case", "Options", *kinds, "CPU seconds a fold")
    for text in trials:
        options = dict(option.split("=") for option in text.split())
        names, folds = options.pop("case", ",".join(CASES)), int(options.pop("folds", FOLDS))
        for name in names.split(","):
            said = " ".join(map("=".join, options.items()))
            row(name, said, *trial(name, options, folds))


if __name__ == "__main__":
    main(sys.argv[1:])
