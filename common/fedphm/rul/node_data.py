"""A node's engines: what it answers about them, and what it trains and validates on."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fedphm.network import Network
from fedphm.rul.config import RulConfig
from fedphm.rul.fleet import Fleet
from fedphm.rul.forecaster import Forecaster
from fedphm.rul.metrics import error_sums
from fedphm.rul.survey import Respondent
from fedphm.sums import Arrays
from fedphm.task import Examples, LocalData
from fedphm.training import seeded

VALIDATION_SHARE = 0.15


@dataclass(frozen=True)
class NodeFleet(LocalData):
    fleet: Fleet
    config: RulConfig
    name: str
    min_rows: int

    @property
    def fingerprint(self) -> str:
        return self.fleet.fingerprint

    def answer(self, query: str, arguments: Arrays) -> Arrays:
        return Respondent(self.fleet, self.config, self.min_rows).answer(query, arguments)

    def examples(self, stats: Arrays) -> Examples:
        Respondent(self.fleet, self.config, self.min_rows).check_against(stats)
        return FleetExamples(self, Forecaster(self.config, stats))


class FleetExamples(Examples):
    def __init__(self, node: NodeFleet, forecaster: Forecaster) -> None:
        self._min_rows, self._forecaster = node.min_rows, forecaster
        engines = len(node.fleet.units)
        order = seeded(node.config.seed, "validation", node.name).permutation(engines)
        withheld = order < round(VALIDATION_SHARE * engines)
        training, self._validation = node.fleet.select(~withheld), node.fleet.select(withheld)

        labels, exact = training.labels(node.config.label_cap)
        targets = np.column_stack([forecaster.scaling.label.apply(labels), exact])
        self._inputs = torch.from_numpy(forecaster.inputs(training))
        self._targets = torch.tensor(targets, dtype=torch.float32)
        self._validation_inputs = forecaster.inputs(self._validation)

    @property
    def rows(self) -> int:
        return len(self._inputs)

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        return self._inputs, self._targets

    def validate(self, network: Network) -> Arrays:
        forecast = self._forecaster.forecast(self._validation, self._validation_inputs, network)
        labels, exact = self._validation.labels(self._forecaster.config.label_cap)
        counted = exact & (exact.sum() >= self._min_rows)
        return error_sums(forecast.rul[counted], labels[counted])

    def answer(self, query: str, arguments: Arrays, network: Network) -> Arrays:
        raise KeyError(query)
