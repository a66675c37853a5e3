"""What a node trains on in a round: noisy segments, and blends of two levels.

A classifier is as sure between its classes as within them. Blends, whose target favours no level
and whose ordinal target lies between the two, teach it to tell what is in between.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fedphm.gear.data.recordings import Recordings
from fedphm.types import Array

if TYPE_CHECKING:
    from fedphm.gear.models.mlp import Ensemble

_PER_RECORDING = 4  # examples of each recording in a round, however many segments it has
_FEWEST = 512  # examples in a round
_NOISE = 0.4  # the deviation of what is added to each whitened input
_BLENDS = 0.5  # for each plain example
_REACH = 24  # a blend's second recording is at most this many places off in speed and torque


@dataclass(frozen=True)
class Sampler:
    ensemble: Ensemble
    recordings: Recordings
    inputs: Array
    trains_on: Array

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        ensemble, level, count = self.ensemble, self.recordings.level, len(self.recordings)
        plain = np.resize(rng.permutation(count), max(_PER_RECORDING * count, _FEWEST))
        first, second = self._pairs(round(_BLENDS * len(plain)), rng)

        blends = (self._rows(first, rng) + self._rows(second, rng)) / 2
        inputs = np.vstack([self._rows(plain, rng), blends])
        inputs += _NOISE * rng.standard_normal(inputs.shape, np.float32)

        no_level = np.tile(ensemble.stats["seen"] / len(ensemble.seen), (len(first), 1))
        both = self.trains_on[:, first] & self.trains_on[:, second]
        targets = [
            ensemble.targets(
                level[plain, None] == ensemble.levels, level[plain], self.trains_on[:, plain]
            ),
            ensemble.targets(no_level, (level[first] + level[second]) / 2, both),
        ]
        return inputs, np.vstack(targets)

    def _rows(self, chosen: Array, rng: np.random.Generator) -> Array:
        offset = rng.integers(self.recordings.lengths[chosen])
        return np.asarray(self.inputs[self.recordings.first[chosen] + offset])

    def _pairs(self, attempts: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Recordings of different levels under like conditions."""
        order, level = self._by_condition, self.recordings.level
        place = rng.integers(len(order), size=attempts)
        other = (place + rng.integers(-_REACH, _REACH + 1, attempts)).clip(0, len(order) - 1)
        differ = level[order[place]] != level[order[other]]
        return order[place[differ]], order[other[differ]]

    @cached_property
    def _by_condition(self) -> Array:
        return np.lexsort(self.recordings.conditions.T[::-1])
