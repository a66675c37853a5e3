"""A node's recordings: what it answers about them, and what it trains and validates on."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fedphm.gear.calibration import Witness
from fedphm.gear.ensemble import VOTERS, Ensemble
from fedphm.gear.examples import Sampler
from fedphm.gear.metrics import validation_sums
from fedphm.gear.splits import deal
from fedphm.gear.survey import Respondent
from fedphm.network import Network
from fedphm.sums import Arrays
from fedphm.task import Examples, LocalData
from fedphm.training import seeded

_SEGMENTS_CHECKED = 16  # of each recording, in validation and calibration


@dataclass(frozen=True)
class NodeRecordings(Respondent, LocalData):
    @property
    def fingerprint(self) -> str:
        return self.recordings.fingerprint

    def examples(self, stats: Arrays) -> Examples:
        self.check_against(stats)
        return GearExamples(self, Ensemble(self.config, stats))


class GearExamples(Examples):
    def __init__(self, node: NodeRecordings, ensemble: Ensemble) -> None:
        recordings, scaling = node.recordings, ensemble.scaling
        self._fold = deal(recordings.level, VOTERS, seeded(node.config.seed, "folds", node.name))
        trains_on = ensemble.trains_on(recordings.level, self._fold)
        self._sampler = Sampler(ensemble, recordings, scaling.inputs(recordings), trains_on)
        few = recordings.thinned(max(_SEGMENTS_CHECKED, 2 * node.min_rows))
        self._witness = Witness(ensemble, few, scaling.inputs(few), trains_on, node.min_rows)

    @property
    def rows(self) -> int:
        return len(self._sampler.inputs)

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        inputs, targets = self._sampler.draw(rng)
        return torch.from_numpy(inputs), torch.from_numpy(targets)

    def validate(self, network: Network) -> Arrays:
        """Each recording is graded by the one voter that never trains on it."""
        witness = self._witness
        by_member, _ = witness.ensemble.outputs(witness.recordings, witness.inputs, network)
        probabilities = by_member[self._fold, np.arange(len(self._fold))]
        sums = validation_sums(witness.recordings.level, witness.ensemble.levels, probabilities)
        enough = len(witness.inputs) >= witness.min_rows
        return {name: np.array(total * enough, np.float64) for name, total in sums.items()}

    def answer(self, query: str, arguments: Arrays, network: Network) -> Arrays:
        return self._witness.answer(query, arguments, network)
