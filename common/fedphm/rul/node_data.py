"""A node's engines: what it answers about them, and what it trains and validates on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fedphm.network import Network
from fedphm.rul.config import RulConfig
from fedphm.rul.fleet import Fleet
from fedphm.rul.forecaster import MEMBERS, Forecast, forecaster_for
from fedphm.rul.intervals import count_errors
from fedphm.rul.metrics import error_sums
from fedphm.rul.survey import Respondent
from fedphm.rul.trend_survey import TREND_QUERIES, answer_trend
from fedphm.rul.variation import vary
from fedphm.sums import Array, Arrays
from fedphm.task import Examples, LocalData
from fedphm.training import seeded

VALIDATION_SHARE = 0.15
_NO_FOLD = -1


@dataclass(frozen=True)
class NodeFleet(LocalData):
    fleet: Fleet
    config: RulConfig
    name: str
    min_rows: int

    @property
    def fingerprint(self) -> str:
        return self.fleet.fingerprint

    def rng(self, purpose: str) -> np.random.Generator:
        return seeded(self.config.seed, purpose, self.name)

    def answer(self, query: str, arguments: Arrays) -> Arrays:
        if query in TREND_QUERIES:
            rng = self.rng(query)
            return answer_trend(query, arguments, self.fleet, self.config, self.min_rows, rng)
        return Respondent(self.fleet, self.config, self.min_rows).answer(query, arguments)

    def examples(self, stats: Arrays) -> Examples:
        Respondent(self.fleet, self.config, self.min_rows).check_against(stats)
        return (TrendExamples if self.config.model == "trend" else FleetExamples)(self, stats)


class FleetExamples(Examples):
    """The paper's split: 85% of the engines to train on, and the rest as fold 0 to validate on.

    An engine of fold k is forecast by the network's member k, which never trains on it.
    """

    def __init__(self, node: NodeFleet, stats: Arrays) -> None:
        self._node, self._forecaster = node, forecaster_for(node.config, stats)
        self._cap = node.config.label_cap
        # Engines go by number from here on, so that any piece of a history leads to its fold.
        self._fleet = replace(node.fleet, units=np.arange(len(node.fleet.units)))
        order = node.rng("validation").permutation(len(node.fleet.units))
        self._folds = np.empty(len(order), int)
        for alike in (node.fleet.known, ~node.fleet.known):  # failures are few, so share them out
            self._folds[alike] = self._deal(np.argsort(np.argsort(order[alike])))
        self._validation = self._fleet.select(self._folds != _NO_FOLD)

    def _deal(self, places: Array) -> Array:
        """The fold of each of some engines, from its place in a shuffle of them."""
        return np.where(places < round(VALIDATION_SHARE * len(places)), 0, _NO_FOLD)

    @property
    def rows(self) -> int:
        return int(self._fleet.lengths[self._folds == _NO_FOLD].sum())

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        return self._training

    @cached_property
    def _training(self) -> tuple[Tensor, Tensor]:
        fleet = self._fleet.select(self._folds == _NO_FOLD)
        return self._tensors(fleet, *fleet.labels(self._cap))

    def _tensors(self, fleet: Fleet, labels: Array, *weights: Array) -> tuple[Tensor, Tensor]:
        targets = np.column_stack([self._forecaster.scaling.label.apply(labels), *weights])
        return torch.from_numpy(self._forecaster.inputs(fleet)), torch.tensor(targets).float()

    def validate(self, network: Network) -> Arrays:
        forecast = self._out_of_fold(self._validation, self._validation_inputs, network)
        labels, exact = self._validation.labels(self._cap)
        counted = exact & (exact.sum() >= self._node.min_rows)
        return error_sums(forecast.rul[counted], labels[counted])

    @cached_property
    def _validation_inputs(self) -> Array:
        return self._forecaster.inputs(self._validation)

    def answer(self, query: str, arguments: Arrays, network: Network) -> Arrays:
        # An engine that has not failed has exact labels only where they are easy, at the cap.
        return count_errors(
            self._validation.select(self._validation.known),
            lambda fleet: self._out_of_fold(fleet, self._forecaster.inputs(fleet), network),
            self._cap,
            self._forecaster.horizon,
            self._node.min_rows,
            self._node.rng(query),
        )

    def _out_of_fold(self, fleet: Fleet, inputs: Array, network: Network) -> Forecast:
        outputs, folds = np.empty(len(inputs)), fleet.by_row(self._folds[fleet.units])
        for fold in range(network.architecture.members):
            outputs[folds == fold] = network.member(fold).infer(inputs[folds == fold]).ravel()
        return self._forecaster.finish(fleet, outputs)


class TrendExamples(FleetExamples):
    """Every engine is in a fold, so each both trains the model and validates it."""

    def _deal(self, places: Array) -> Array:
        # From a fold of its own, or small nodes would all withhold engines from the same members.
        return np.asarray((places + self._node.rng("folds").integers(MEMBERS)) % MEMBERS)

    @property
    def rows(self) -> int:
        return len(self._fleet.cycle)

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        fleet = vary(self._fleet, rng)
        labels, exact = fleet.labels(self._cap)
        if self._cap:  # the cap is itself a lower bound, which spares the network learning a kink
            exact = exact & (labels < self._cap)
        trains = fleet.by_row(self._folds[fleet.units, None] != np.arange(MEMBERS))
        return self._tensors(fleet, labels, exact, trains)
