"""A node's engines, split into those that a model trains on and those that it is validated on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fedphm.learning.model import Examples, NodeData
from fedphm.protocol.queries import Query
from fedphm.protocol.sums import Schema, counts, per_row
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.evaluation.metrics import error_sums
from fedphm.rul.models.intervals import Forecast
from fedphm.rul.preprocessing.pooled_stats import check_against
from fedphm.types import Array, Arrays

if TYPE_CHECKING:
    from fedphm.learning.network import Network
    from fedphm.rul.models.base import RulModel

_VALIDATION_SHARE = 0.15
_NO_FOLD = -1


class FleetExamples(Examples):
    """The paper's split: 85% of the engines to train on, and the rest as a fold to validate on."""

    def __init__(self, model: "RulModel", node: NodeData[Fleet]) -> None:
        check_against(model.stats, node)
        self.model, self.node, known = model, node, node.records.known
        # Engines go by number from here on, so that any piece of a history leads to its fold.
        self.fleet = replace(node.records, units=np.arange(len(known)))
        order, self.folds = (
            node.rng("validation").permutation(len(known)),
            np.empty(len(known), int),
        )
        for alike in (known, ~known):  # failures are few, so share them out
            self.folds[alike] = self.deal(np.argsort(np.argsort(order[alike])))
        self.withheld = self.fleet.select(self.folds != _NO_FOLD)
        self.rows = len(self.trained_on().cycle)

    def deal(self, places: Array) -> Array:
        """The fold of each of some engines, from its place in a shuffle of them."""
        return np.where(places < round(_VALIDATION_SHARE * len(places)), 0, _NO_FOLD)

    def trained_on(self) -> Fleet:
        return self.fleet.select(self.folds == _NO_FOLD)

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        return self._training

    @cached_property
    def _training(self) -> tuple[Array, Array]:
        fleet = self.trained_on()
        return self.encode(fleet, *fleet.labels(self.model.config.label_cap))

    def encode(self, fleet: Fleet, labels: Array, *others: Array) -> tuple[Array, Array]:
        targets = np.column_stack([self.model.scaling.label.apply(labels), *others])
        return self.model.inputs_of(fleet), targets.astype(np.float32)

    def validate(self, network: "Network") -> Arrays:
        forecast = self.forecast(self.withheld, self._withheld_inputs, network)
        labels, exact = self.withheld.labels(self.model.config.label_cap)
        counted = exact & (exact.sum() >= self.node.min_rows)
        return error_sums(forecast.rul[counted], labels[counted])

    @cached_property
    def _withheld_inputs(self) -> Array:
        return self.model.inputs_of(self.withheld)

    def forecast(self, fleet: Fleet, inputs: Array, network: "Network") -> Forecast:
        """Of withheld engines, by whatever part of the network did not train on each."""
        return self.model.finish(fleet, self.withheld_outputs(fleet, inputs, network))

    def withheld_outputs(self, fleet: Fleet, inputs: Array, network: "Network") -> Array:
        return network.infer(inputs).ravel().astype(np.float64)


@dataclass(frozen=True)
class ErrorCounts(Query[FleetExamples]):
    """A histogram of errors on withheld engines, of the given `shape`."""

    weights: Array
    shape: Array

    def schema(self) -> Schema:
        return {"errors": per_row(*self.shape, high=1), "engines": counts()}

    def answer(self, node: FleetExamples) -> Arrays:
        model, network = node.model, node.model.network(self.weights)
        # An engine that has not failed has exact labels only where they are easy, at the cap.
        return model.error_classes.count(
            node.withheld.select(node.withheld.known),
            lambda fleet: node.forecast(fleet, model.inputs_of(fleet), network),
            node.node.min_rows,
            node.node.rng("errors"),
        )
