"""From the networks' opinions of a recording to its grade. No other recording has a say in it.

Each grader has a measure of doubt, and two thresholds on it: below the first the level is a seen
one, above the second it is undetermined, and in between it is an unseen one.

    cluster    the paper's: doubt is a low peak, and the vector's cluster tells which unseen level
    ordinal    doubt is the distance from every seen level, and the ordinal output tells which
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fedphm.gear.census import condition_bins
from fedphm.gear.challenge import UNDETERMINED
from fedphm.gear.config import Method
from fedphm.gear.ensemble import VOTERS, Ensemble, hidden
from fedphm.gear.recordings import Recordings
from fedphm.gear.scaling import slices
from fedphm.gear.strangeness import Clouds
from fedphm.network import Network
from fedphm.sums import Array, Arrays, unnest


class Opinions(NamedTuple):
    """Of each recording, by each member or by the voters together."""

    probabilities: Array
    estimate: Array
    strangeness: Array


class Grades(NamedTuple):
    level: Array
    kind: Array
    """seen, interpolated, extrapolated or undetermined."""
    confident: Array


def opinions(
    ensemble: Ensemble,
    recordings: Recordings,
    inputs: Array,
    network: Network,
    clouds: Clouds | None,
) -> Opinions:
    probabilities, estimate = ensemble.outputs(recordings, inputs, network)
    if clouds is None:
        return Opinions(probabilities, estimate, np.zeros_like(estimate))
    parts = (hidden(inputs[rows], network) for rows in slices(len(inputs)))
    by_row = np.hstack([clouds.strangeness(part) for part in parts])
    return Opinions(probabilities, estimate, recordings.mean(by_row[..., None])[..., 0])


def _low_peak(said: Opinions) -> Array:
    """On a scale that spreads out the peaks near 1, so that moments describe it."""
    return np.asarray(np.sqrt(1 - said.probabilities.max(axis=-1).clip(max=1)))


DOUBTS: dict[Method, Callable[[Opinions], Array]] = {
    "ordinal": lambda said: said.strangeness,
    "cluster": _low_peak,
}


def nearest_cluster(vectors: Array, centres: Array) -> Array:
    return np.asarray(np.square(vectors[:, None] - centres).sum(axis=2).argmin(axis=1))


@dataclass(frozen=True)
class Grader:
    ensemble: Ensemble
    calibration: Arrays
    """Without any, the answer is the likeliest level."""

    def consult(self, recordings: Recordings, inputs: Array, network: Network) -> Opinions:
        clouds = Clouds(**unnest("clouds", self.calibration)) if self.calibration else None
        said = opinions(self.ensemble, recordings, inputs, network, clouds)
        return Opinions(*(each[:VOTERS].mean(axis=0) for each in said))

    def grade(self, said: Opinions, conditions: Array, method: Method) -> Grades:
        levels, seen = self.ensemble.levels, self.ensemble.seen
        level = levels[said.probabilities.argmax(axis=1)]
        doubted = lost = unseen = np.zeros(len(level), bool)
        if self.calibration and method in DOUBTS:
            limits = self.calibration["thresholds"][:, list(DOUBTS).index(method)]
            doubted, lost = DOUBTS[method](said) > limits[:, None]
            # A new speed or torque is strange at any level, and the thresholds know nothing of it.
            familiar = self.ensemble.stats["familiar"][condition_bins(conditions)]
            lost = familiar & lost
            if len(seen) < len(levels):
                unseen = familiar & doubted
                level = np.where(unseen, self._unseen_level(said, method), level)
        level = np.where(lost, UNDETERMINED, level)

        inside = (seen.min() < level) & (level < seen.max())
        kinds = {"undetermined": lost, "seen": ~unseen, "interpolated": inside}
        kind = np.select(list(kinds.values()), list(kinds), "extrapolated")
        return Grades(level, kind, ~doubted)

    def _unseen_level(self, said: Opinions, method: Method) -> Array:
        levels, seen = self.ensemble.levels, self.ensemble.seen
        candidates = np.setdiff1d(levels, seen)
        estimate = said.estimate if method == "ordinal" else said.probabilities @ levels
        if method == "cluster" and candidates.max() > seen.max():
            # The paper found that what lies beyond the highest level gathers in its cluster.
            cluster = nearest_cluster(said.probabilities, self.calibration["centres"])
            estimate[cluster == len(seen) - 1] = candidates[candidates > seen.max()][0]
        return np.asarray(candidates[np.abs(estimate[:, None] - candidates).argmin(axis=1)])
