"""A node's engines as a model trains, validates and calibrates on them."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fedphm.errors import RefusalCode, RefusalError
from fedphm.learning.model import Examples, NodeData, no_sums
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.evaluation.validation import VALIDATION_SCHEMA, validation_sums
from fedphm.rul.models.distribution import Forecast
from fedphm.rul.models.evidence import Evidence
from fedphm.rul.models.folds import NO_FOLD, shuffled_folds
from fedphm.rul.preprocessing.pooled_stats import check_against
from fedphm.rul.preprocessing.scaling import ScaledFleet
from fedphm.types import Array, Arrays

if TYPE_CHECKING:
    from fedphm.learning.network import Network
    from fedphm.rul.models.base import RulModel

_MOST_TRAINED = 65_536  # rows in a round, drawn afresh each time
_MOST_VALIDATED = 8192  # rows, evenly spaced
_MOST_WITHHELD = 250_000  # rows of the lives that those are taken from
_FEWEST_FAILURES = 10  # among those lives, however long they are


def _not_too_many(fleet: ScaledFleet, lives: Array, rng: np.random.Generator) -> ScaledFleet:
    """The `lives`, or of a large fleet a random share that has enough failures."""
    rows, failures = fleet.lengths[lives].sum(), fleet.known[lives].sum()
    share = max(_MOST_WITHHELD / max(rows, 1), _FEWEST_FAILURES / failures if failures else 0)
    return fleet.select(lives & (rng.random(len(lives)) < share))


class FleetExamples(Examples):
    def __init__(self, model: RulModel, node: NodeData[Fleet]) -> None:
        check_against(model.stats, node)
        model.check_phases(node.records.phase)
        self.model, self.node = model, node
        if "fold_salt" in model.stats:
            self.folds = model.folds(node.records.units)
        else:
            self.folds = shuffled_folds(node, model.members, model.withheld_share)
        # Lives go by number from here on, so that any piece of a history leads to its fold.
        fleet = model.scale(replace(node.records, units=np.arange(len(self.folds))))
        if not fleet.usable.any():
            remedy = "the sensors that it lacks are ones that the model cannot do without"
            raise RefusalError(RefusalCode.BAD_DATA, "it has no usable row", remedy)
        self.withheld = _not_too_many(fleet, self.folds != NO_FOLD, node.rng("withheld"))
        trains = fleet.usable & fleet.by_row((self.folds == NO_FOLD) | (model.members > 1))
        self.training = fleet if trains.all() else fleet.thin(trains)
        self.rows = len(self.training.cycle)

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        inputs, targets = self._encoded
        if self.rows <= _MOST_TRAINED:
            return inputs, targets
        drawn = rng.choice(self.rows, _MOST_TRAINED, replace=False)
        return inputs[drawn], targets[drawn]

    @cached_property
    def _encoded(self) -> tuple[Array, Array]:
        every = np.arange(self.rows)
        return self.model.inputs(self.training, every), self.targets(self.training, every)

    def targets(self, fleet: Fleet, at: Array) -> Array:
        """The label, whether it is exact, and which members train on it."""
        trains = fleet.by_row(self.folds[fleet.units, None] != np.arange(self.model.members))
        targets = np.column_stack([*self.model.head.targets(fleet), trains])
        return np.asarray(targets[at], np.float32)

    def forecast(self, evidence: Evidence, network: Network, calibration: Arrays) -> Forecast:
        """Each engine by the member that did not train on it."""
        return self.model.forecast(evidence, network, calibration, self.folds[evidence.input_units])

    def validate(self, network: Network) -> Arrays:
        if not self.sample:
            return no_sums(VALIDATION_SCHEMA)
        evidence, labels, exact = self.sample
        forecast = self.forecast(evidence, network, {})
        return validation_sums(
            forecast, labels, exact, self.model.score_unit, self.node.rng("pairs")
        )

    @cached_property
    def sample(self) -> tuple[Evidence, Array, Array] | None:
        return self.evidence(self.withheld)

    def evidence(
        self, fleet: ScaledFleet, wanted: Array | bool = True
    ) -> tuple[Evidence, Array, Array] | None:
        """Of withheld rows, with their labels and which are exact. None if they are too few."""
        rows = np.flatnonzero(fleet.usable & wanted)
        if len(rows) < self.node.min_rows:
            return None
        rows = rows[:: -(-len(rows) // max(_MOST_VALIDATED, self.node.min_rows * 2))]
        labels, exact = fleet.labels(None)
        return Evidence.of(self.model, fleet, rows), labels[rows], exact[rows]
