"""How the sensors' z-scores move together, which tells two things of an engine.

One is what a missing reading would have been. The other is whether the engine is like any that the
model trained on: the Mahalanobis distance of its recent scores.
"""

from dataclasses import dataclass, replace

import numpy as np

from fedphm.learning.model import NodeData
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema, counts, merge_sparse_bins, per_row
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.preprocessing.sampling import sample_stretches
from fedphm.rul.preprocessing.scaling import ScaledFleet
from fedphm.types import Array, Arrays, nest

_RIDGE = 1e-3
_DISTANCES = np.geomspace(0.1, 1e4, 61)  # the edges of the bins
_MOST_DISTANCES = 50_000  # rows of a node, evenly spaced
_USUAL = 0.998  # share of the training rows that are nearer than the usual limit
_MARGIN = 1.5  # times that limit
_MOST_NOISE = 0.98  # share of any mixture's variance, so that some of it is an engine's own
_CELLS = 1 << 22  # of the matrices that are inverted at a time


@dataclass(frozen=True)
class Covariance:
    total: Array
    noise: Array
    """The part that is new in every row."""
    limit: Array
    """The distance beyond which an engine is unlike the training data."""

    def fill(self, fleet: ScaledFleet, too_little: float) -> ScaledFleet:
        """Each missing score becomes what the row's others imply, plus the engine's last offset."""
        missing = np.isnan(fleet.sensors)
        if not missing.any():
            return fleet
        scores = np.where(missing, 0, fleet.sensors)
        all_doubt, worst_doubt = np.zeros((2, len(scores)))
        precision, noise = np.linalg.inv(self.total), np.diag(self.noise)
        gaps = missing.sum(axis=1) * fleet.usable
        for count in np.unique(gaps[gaps > 0]):
            alike = np.flatnonzero(gaps == count)
            for rows in np.array_split(alike, -(-len(alike) * count**2 // _CELLS)):
                at = np.nonzero(missing[rows])[1].reshape(-1, count)
                variance = np.linalg.inv(precision[at[:, :, None], at[:, None]])
                pull = np.take_along_axis(scores[rows] @ precision, at, axis=1)
                scores[rows[:, None], at] = -np.einsum("rij,rj->ri", variance, pull)
                doubt = (np.einsum("rii->ri", variance) - noise[at]).clip(0)
                all_doubt[rows], worst_doubt[rows] = doubt.sum(axis=1), doubt.max(axis=1)

        lasting = (1 - noise * np.diag(precision)).clip(0)  # the share of an offset beyond noise
        offsets = (precision * (lasting / np.diag(precision))).T @ scores.T
        for sensor in np.flatnonzero(missing.any(axis=0)):
            rows = np.flatnonzero(missing[:, sensor])
            last = fleet.latest(~missing[:, sensor] & fleet.usable, rows)
            scores[rows, sensor] += offsets[sensor, last] * (last >= 0)
        slow = (np.diag(self.total) - noise).clip(_RIDGE).sum()
        usable = fleet.usable & (all_doubt < too_little * slow)
        return replace(fleet, sensors=scores, usable=usable, guessed=worst_doubt)

    def distance(self, fleet: ScaledFleet, memory: float, at: Array | None = None) -> Array:
        """(rows,) squared, and near 1 for a usual engine. A short average is allowed its noise."""
        whiten = np.linalg.inv(np.linalg.cholesky(self.total))
        noise, axes = np.linalg.eigh(whiten @ self.noise @ whiten.T)
        level, rows = fleet.average(fleet.sensors, memory, at)
        level, noise = level @ whiten.T @ axes, noise.clip(0, _MOST_NOISE)
        return np.asarray((level**2 / (1 - noise + noise / rows[:, None])).mean(axis=1))


@dataclass(frozen=True)
class ScoreProducts(Query[NodeData[Fleet]]):
    """Products of the z-scores, and of their changes, wherever both sensors have a reading."""

    stats: Arrays

    def schema(self) -> Schema:
        sensors, most = (
            len(self.stats["overall/scale"]),
            4 * float(self.stats["constants/far"]) ** 2,
        )
        products = per_row(2, sensors, sensors, low=-most, high=most)
        return {"count": counts(2, sensors, sensors), "products": products}

    def answer(self, node: NodeData[Fleet]) -> Arrays:
        fleet = node.model.with_stats(self.stats).scaling.apply(sample_stretches(node.records))
        earlier, later = fleet.pairs(fleet.usable)
        kinds = fleet.sensors[fleet.usable], fleet.sensors[later] - fleet.sensors[earlier]
        count = np.array([m.T @ m for m in (1.0 - np.isnan(values) for values in kinds)])
        products = np.array([values.T @ values for values in map(np.nan_to_num, kinds)])
        enough = count >= node.min_rows
        return {"count": count * enough, "products": products * enough}


@dataclass(frozen=True)
class DistanceCounts(Query[NodeData[Fleet]]):
    stats: Arrays

    def schema(self) -> Schema:
        return {"rows": counts(len(_DISTANCES))}

    def answer(self, node: NodeData[Fleet]) -> Arrays:
        model = node.model.with_stats(self.stats)
        recent = model.constants.recent * model.time_scale
        fleet = model.usable(node.records)
        rows = np.arange(0, len(fleet.cycle), len(fleet.cycle) // _MOST_DISTANCES + 1)
        distance = model.covariance.distance(fleet, recent, rows)
        bins = np.bincount(np.searchsorted(_DISTANCES[:-1], distance), minlength=len(_DISTANCES))
        return {"rows": merge_sparse_bins(bins, node.min_rows)}


def pool_covariance(pool: Pool, stats: Arrays) -> Arrays:
    sums = pool(ScoreProducts(stats))
    total, changes = sums["products"] / np.maximum(sums["count"], 1)
    variances, axes = np.linalg.eigh(total)  # gaps can leave one of them below zero
    total = axes * (variances.clip(0) + max(_RIDGE, -variances.min())) @ axes.T
    found = nest("covariance", {"total": total, "noise": changes / 2, "limit": np.inf})
    below = np.cumsum(pool(DistanceCounts(stats | found))["rows"])
    usual = _DISTANCES[np.searchsorted(below, _USUAL * below[-1])]
    # An engine that did not shape the covariance lies further out, the more so if few did.
    allowance = _MARGIN * (1 + len(total) / stats["counted/units"]) ** 2
    return found | {"covariance/limit": np.array(allowance * usual)}
