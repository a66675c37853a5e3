"""A node's recordings: what it trains on, and the thinner copy that validates and calibrates."""

from typing import TYPE_CHECKING

import numpy as np

from fedphm.gear.data.recordings import Recordings
from fedphm.gear.data.splits import deal
from fedphm.gear.evaluation.metrics import validation_sums
from fedphm.gear.models.open_set import Predictions, predictions
from fedphm.gear.models.sampler import Sampler
from fedphm.gear.preprocessing.pooled_stats import check_against
from fedphm.learning.model import Examples, NodeData
from fedphm.protocol.moments import moment_sums
from fedphm.types import Array, Arrays

if TYPE_CHECKING:
    from fedphm.gear.models.mlp import Ensemble
    from fedphm.learning.network import Network

_SEGMENTS_CHECKED = 16  # of each recording


class GearExamples(Examples):
    def __init__(self, ensemble: Ensemble, node: NodeData[Recordings]) -> None:
        recordings, scaling = node.records, ensemble.scaling
        check_against(ensemble.stats, recordings)
        self.ensemble, self.min_rows, self.rows = ensemble, node.min_rows, len(recordings.features)
        self._fold = deal(recordings.level, ensemble.constants.voters, node.rng("folds"))
        self.trains_on = ensemble.trains_on(recordings.level, self._fold)
        self._sampler = Sampler(ensemble, recordings, scaling.inputs(recordings), self.trains_on)
        self.recordings = recordings.thinned(max(_SEGMENTS_CHECKED, 2 * node.min_rows))
        self.inputs = scaling.inputs(self.recordings)

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        return self._sampler.draw(rng)

    def validate(self, network: Network) -> Arrays:
        """Each recording is graded by the one voter that never trains on it."""
        by_member, _ = self.ensemble.outputs(self.recordings, self.inputs, network)
        probabilities = by_member[self._fold, np.arange(len(self._fold))]
        sums = validation_sums(self.recordings.level, self.ensemble.levels, probabilities)
        enough = len(self.inputs) >= self.min_rows
        return {name: np.array(total * enough, np.float64) for name, total in sums.items()}

    def withheld(self, weights: Array, gaussians: Arrays) -> tuple[Predictions, Array, Array]:
        """Each member's predictions for what it did not train on, with the member and recording."""
        network = self.ensemble.network(weights)
        every = predictions(self.ensemble, self.recordings, self.inputs, network, gaussians)
        member, recording = np.nonzero(~self.trains_on)
        return Predictions(*(each[member, recording] for each in every)), member, recording

    def moments(self, values: Array, groups: Array, pivot: Array, recording: Array) -> Arrays:
        """`moment_sums`, where a value rests on all of its recording's rows."""
        lengths = self.recordings.lengths
        rows = [lengths[np.unique(recording[groups == group])].sum() for group in range(len(pivot))]
        enough = np.greater_equal(rows, self.min_rows)[groups.astype(int)]
        return moment_sums(values[enough], groups[enough], pivot, 1)
