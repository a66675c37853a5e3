"""From the networks' predictions for a recording to its grade, which no other recording affects.

Each grader has an out-of-distribution (OOD) score, and two thresholds on it: below the first the
level is a seen one, above the second it is undetermined, and in between it is an unseen one.

    cluster    the paper's: the score is a low peak, and the cluster tells which unseen level
    ordinal    the score is the distance from every seen level, and the ordinal output tells which
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fedphm.gear.config import Method
from fedphm.gear.data.phm2023 import UNDETERMINED
from fedphm.gear.data.recordings import Recordings
from fedphm.gear.models.mahalanobis import ClassGaussians, directions
from fedphm.gear.preprocessing.scaling import slices
from fedphm.gear.preprocessing.votes import condition_bins
from fedphm.protocol.kmeans import nearest
from fedphm.types import Array, Arrays, unnest

if TYPE_CHECKING:
    from fedphm.gear.models.mlp import Ensemble
    from fedphm.learning.network import Network


class Predictions(NamedTuple):
    """Of each recording, by each member or by the voters together."""

    probabilities: Array
    estimate: Array
    distance: Array


class Grades(NamedTuple):
    level: Array
    kind: Array
    """seen, interpolated, extrapolated or undetermined."""
    confident: Array


def predictions(
    ensemble: Ensemble,
    recordings: Recordings,
    inputs: Array,
    network: Network,
    gaussians: Arrays,
) -> Predictions:
    probabilities, estimate = ensemble.outputs(recordings, inputs, network)
    if not gaussians:
        return Predictions(probabilities, estimate, np.zeros_like(estimate))
    parts = (directions(inputs[rows], network) for rows in slices(len(inputs)))
    by_row = np.hstack([ClassGaussians(**gaussians).distance(part) for part in parts])
    return Predictions(probabilities, estimate, recordings.mean(by_row[..., None])[..., 0])


def _low_peak(predicted: Predictions) -> Array:
    """On a scale that spreads out the peaks near 1, so that moments describe it."""
    return np.asarray(np.sqrt(1 - predicted.probabilities.max(axis=-1).clip(max=1)))


OOD_SCORES: dict[Method, Callable[[Predictions], Array]] = {
    "ordinal": lambda predicted: predicted.distance,
    "cluster": _low_peak,
}


@dataclass(frozen=True)
class Grader:
    ensemble: Ensemble
    calibration: Arrays
    """Without any, the answer is the likeliest level."""

    def predict(self, recordings: Recordings, inputs: Array, network: Network) -> Predictions:
        gaussians = unnest("gaussians", self.calibration)
        predicted = predictions(self.ensemble, recordings, inputs, network, gaussians)
        return Predictions(
            *(each[: self.ensemble.constants.voters].mean(axis=0) for each in predicted)
        )

    def grade(self, predicted: Predictions, conditions: Array, method: Method) -> Grades:
        levels, seen = self.ensemble.levels, self.ensemble.seen
        level = levels[predicted.probabilities.argmax(axis=1)]
        unfamiliar = undetermined = unseen = np.zeros(len(level), bool)
        if self.calibration and method in OOD_SCORES:
            limits = self.calibration["thresholds"][:, list(OOD_SCORES).index(method)]
            unfamiliar, undetermined = OOD_SCORES[method](predicted) > limits[:, None]
            # A new speed or torque is strange at any level, and the thresholds know nothing of it.
            familiar = self.ensemble.stats["familiar"][
                condition_bins(conditions, self.ensemble.stats)
            ]
            undetermined = familiar & undetermined
            if len(seen) < len(levels):
                unseen = familiar & unfamiliar
                level = np.where(unseen, self._unseen_level(predicted, method), level)
        level = np.where(undetermined, UNDETERMINED, level)

        inside = (seen.min() < level) & (level < seen.max())
        kinds = {"undetermined": undetermined, "seen": ~unseen, "interpolated": inside}
        kind = np.select(list(kinds.values()), list(kinds), "extrapolated")
        return Grades(level, kind, ~unfamiliar)

    def _unseen_level(self, predicted: Predictions, method: Method) -> Array:
        levels, seen = self.ensemble.levels, self.ensemble.seen
        candidates = np.setdiff1d(levels, seen)
        estimate = predicted.estimate if method == "ordinal" else predicted.probabilities @ levels
        if method == "cluster" and candidates.max() > seen.max():
            # The paper found that what lies beyond the highest level gathers in its cluster.
            cluster = nearest(predicted.probabilities, self.calibration["centres"])
            estimate[cluster == len(seen) - 1] = candidates[candidates > seen.max()][0]
        return np.asarray(candidates[np.abs(estimate[:, None] - candidates).argmin(axis=1)])
