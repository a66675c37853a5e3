"""Setting the graders' thresholds from members that each left out a level.

OOD scores are pooled as moments. A histogram's tail, which is what a threshold needs, would be bins
of too few recordings to leave a node.
"""

import logging
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from fedphm.gear.models.examples import GearExamples
from fedphm.gear.models.mahalanobis import (
    ClassGaussians,
    directions,
    gaussian_schema,
    gaussian_sums,
)
from fedphm.gear.models.open_set import OOD_SCORES
from fedphm.protocol.kmeans import kmeans, nearest
from fedphm.protocol.moments import Moments, moment_schema
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema
from fedphm.types import Array, Arrays, nest

if TYPE_CHECKING:
    from fedphm.gear.models.mlp import Ensemble

log = logging.getLogger(__name__)

_KMEANS_STEPS = 2
_ZERO = np.zeros((2, len(OOD_SCORES)))
_FEWEST = 20  # recordings behind a threshold
_FAR = 2  # deviations above the withheld levels' score, beyond which nothing can be said


@dataclass(frozen=True)
class GaussianSums(Query[GearExamples]):
    """Where each member puts the levels that it trained on. `shape` is (members, levels, width)."""

    weights: Array
    shape: Array

    def schema(self) -> Schema:
        return gaussian_schema(*self.shape)

    def answer(self, node: GearExamples) -> Arrays:
        recordings, ensemble = node.recordings, node.ensemble
        belongs = node.trains_on[..., None] & (recordings.level[:, None] == ensemble.levels)
        hidden = directions(node.inputs, ensemble.network(self.weights))
        return gaussian_sums(hidden, belongs[:, recordings.owner], node.min_rows)


@dataclass(frozen=True)
class ClusterMoments(Query[GearExamples]):
    """A step of k-means on the probability vectors of withheld recordings."""

    weights: Array
    centres: Array

    def schema(self) -> Schema:
        return moment_schema(self.centres)

    def answer(self, node: GearExamples) -> Arrays:
        (vectors, _, _), _, recording = node.withheld(self.weights, {})
        return node.moments(vectors, nearest(vectors, self.centres), self.centres, recording)


@dataclass(frozen=True)
class OodMoments(Query[GearExamples]):
    """Of each grader's score: by voters in their folds, and by probes in their levels."""

    weights: Array
    gaussians: Arrays

    def schema(self) -> Schema:
        return moment_schema(_ZERO)

    def answer(self, node: GearExamples) -> Arrays:
        predicted, member, recording = node.withheld(self.weights, self.gaussians)
        probed = member >= node.ensemble.constants.voters
        # A recording that is graded wrongly anyway loses nothing by being called unseen.
        likeliest = node.ensemble.levels[predicted.probabilities.argmax(axis=1)]
        kept = probed | (likeliest == node.recordings.level[recording])
        scores = np.column_stack([score(predicted) for score in OOD_SCORES.values()])
        return node.moments(scores[kept], probed[kept], _ZERO, recording[kept])


THRESHOLD_QUERIES = (GaussianSums, ClusterMoments, OodMoments)


def calibrate(pool: Pool, ensemble: Ensemble, weights: Array) -> Arrays:
    """Empty if there is too little data to tell an unseen level by."""
    shape = np.array([ensemble.members, len(ensemble.levels), ensemble.config.width])
    totals = pool(GaussianSums(weights, shape))
    gaussians = vars(ClassGaussians.from_sums(totals))

    def measure(centres: Array) -> Moments:
        return Moments.from_sums(pool(ClusterMoments(weights, centres)), centres)

    # As in the paper: a cluster for each seen level, and one more for vectors with no clear peak.
    peaks = np.eye(len(ensemble.levels))[ensemble.stats["seen"]]
    centres = kmeans(measure, np.vstack([peaks, peaks.mean(axis=0)]), _KMEANS_STEPS)

    scores = Moments.from_sums(pool(OodMoments(weights, gaussians)), _ZERO)
    if scores.count.min() < _FEWEST or totals["count"].sum(axis=1).min() == 0:
        log.info("too few levels or recordings to set thresholds: only seen levels are answered")
        return {}
    limits = thresholds(scores, ensemble.config.false_alarms)
    return nest("gaussians", gaussians) | {"centres": centres, "thresholds": limits}


def thresholds(scores: Moments, false_alarms: float) -> Array:
    """(2, graders): the score at which a level is unseen, and at which it is undetermined."""
    (seen, unseen), (seen_std, unseen_std) = scores.mean, scores.std
    allowed = seen + NormalDist().inv_cdf(1 - false_alarms) * seen_std
    # Where the two kinds lie well apart, a threshold between them raises still fewer alarms.
    between = seen + (unseen - seen) * seen_std / np.maximum(seen_std + unseen_std, 1e-9)
    lower = np.maximum(allowed, between)
    return np.array([lower, np.maximum(lower, unseen) + _FAR * unseen_std])
