"""Setting the graders' thresholds by withholding levels: the server's questions, a node's answers.

clouds      where each member puts the levels that it trained on
clusters    a step of k-means on the probability vectors of recordings left out
doubts      each grader's doubt: of voters in their folds, and of probes in their levels

Doubt is pooled as moments. A histogram's tail, which is what a threshold needs, would be bins of
too few recordings to leave a node.
"""

import logging
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from fedphm.gear.ensemble import VOTERS, Ensemble, hidden
from fedphm.gear.grading import DOUBTS, Opinions, nearest_cluster, opinions
from fedphm.gear.recordings import Recordings
from fedphm.gear.strangeness import Clouds, cloud_schema, cloud_sums
from fedphm.moments import Moments, moment_schema, moment_sums
from fedphm.network import Network
from fedphm.sums import Array, Arrays, nest, unnest
from fedphm.task import Pool

log = logging.getLogger(__name__)

_KMEANS_STEPS = 2
_FEWEST = 20  # recordings behind a threshold
_FAR = 2  # deviations above the withheld levels' doubt, beyond which nothing can be said


def calibrate(pool: Pool, ensemble: Ensemble) -> Arrays:
    """The server's side. Empty if there is too little data to tell an unseen level by."""
    members, levels = ensemble.architecture.members, len(ensemble.levels)
    totals = pool("clouds", {}, cloud_schema(members, levels, ensemble.config.width))
    found = nest("clouds", vars(Clouds.from_sums(totals)))

    # As in the paper: a cluster for each seen level, and one more for vectors with no clear peak.
    peaks = np.eye(levels)[ensemble.stats["seen"]]
    centres = np.vstack([peaks, peaks.mean(axis=0)])
    for _ in range(_KMEANS_STEPS):
        sums = pool("clusters", {"centres": centres}, moment_schema(centres))
        centres = Moments.from_sums(sums, centres).mean

    zero = np.zeros((2, len(DOUBTS)))
    doubts = Moments.from_sums(pool("doubts", found, moment_schema(zero)), zero)
    if doubts.count.min() < _FEWEST or totals["count"].sum(axis=1).min() == 0:
        log.info("too few levels or recordings to set thresholds: only seen levels are answered")
        return {}
    return found | {
        "centres": centres,
        "thresholds": thresholds(doubts, ensemble.config.false_alarms),
    }


def thresholds(doubts: Moments, false_alarms: float) -> Array:
    """(2, graders): the doubt at which a level is unseen, and at which it is undetermined."""
    (seen, unseen), (seen_std, unseen_std) = doubts.mean, doubts.std
    allowed = seen + NormalDist().inv_cdf(1 - false_alarms) * seen_std
    # Where the two kinds lie well apart, a threshold between them raises still fewer alarms.
    between = seen + (unseen - seen) * seen_std / np.maximum(seen_std + unseen_std, 1e-9)
    lower = np.maximum(allowed, between)
    return np.array([lower, np.maximum(lower, unseen) + _FAR * unseen_std])


@dataclass(frozen=True)
class Witness:
    """A node's side."""

    ensemble: Ensemble
    recordings: Recordings
    inputs: Array
    trains_on: Array
    min_rows: int

    def answer(self, query: str, arguments: Arrays, network: Network) -> Arrays:
        recordings, levels = self.recordings, self.ensemble.levels
        if query == "clouds":
            belongs = self.trains_on[..., None] & (recordings.level[:, None] == levels)
            by_row = belongs[:, recordings.owner]
            return cloud_sums(hidden(self.inputs, network), by_row, self.min_rows)

        stored = unnest("clouds", arguments)
        said = opinions(
            self.ensemble, recordings, self.inputs, network, Clouds(**stored) if stored else None
        )
        member, recording = np.nonzero(~self.trains_on)
        fresh = Opinions(*(each[member, recording] for each in said))
        if query == "clusters":
            centres, vectors = arguments["centres"], fresh.probabilities
            return self._sums(vectors, nearest_cluster(vectors, centres), centres, recording)

        # A recording that is graded wrongly anyway loses nothing by being called unseen.
        probed = member >= VOTERS
        kept = probed | (levels[fresh.probabilities.argmax(axis=1)] == recordings.level[recording])
        doubts = np.column_stack([doubt(fresh) for doubt in DOUBTS.values()])
        return self._sums(doubts[kept], probed[kept], np.zeros((2, len(DOUBTS))), recording[kept])

    def _sums(self, values: Array, groups: Array, pivot: Array, recording: Array) -> Arrays:
        """`moment_sums`, where a value rests on all of its recording's rows."""
        lengths = self.recordings.lengths
        rows = [lengths[np.unique(recording[groups == group])].sum() for group in range(len(pivot))]
        enough = np.greater_equal(rows, self.min_rows)[groups.astype(int)]
        return moment_sums(values[enough], groups[enough], pivot, 1)
