"""Finding the few mixtures of sensors that show wear, from pooled sums.

Wear moves slowly and noise does not, so the mixtures sought are those that vary most over the fleet
for how much they vary from one row to the next: slow feature analysis (Wiskott and Sejnowski,
2002). Each regime has its own mixing weights, which lines the regimes up with each other even when
different fleets supplied their z-scores.
"""

import logging
import math
from dataclasses import dataclass

import numpy as np

from fedphm.errors import DataError
from fedphm.learning.model import NodeData
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema, per_row
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.models.trend.wear import Wear
from fedphm.rul.preprocessing.sampling import sample_stretches
from fedphm.rul.preprocessing.scaling import ScaledFleet
from fedphm.types import Array, Arrays

_MOST_SIGNALS = 12
_LEAST_SLOWNESS = 1.5  # a fainter signal mostly helps the network to tell its few engines apart
_MOST_WEIGHTS = 512  # of one signal; past this, all regimes share theirs
_SHARED_PULL = 50  # rows' worth of pull on a regime's weights towards those of the others
_LEAST_NOISE = 1e-4  # as a variance of z-scores: a constant sensor is not infinitely clean


log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PairProducts(Query[NodeData[Fleet]]):
    """Products of scores, each with a 1 appended: within a row, and of a row with the next.

    A change of regime that a node has seen fewer than `min_rows` times is left out.
    """

    stats: Arrays

    def schema(self) -> Schema:
        regimes, sensors = self.stats["sensors/mean"].shape
        width, most = sensors + 1, 16 * float(self.stats["constants/far"]) ** 2
        apart = self.stats["usage/by_regime"] and not self.stats["relative"]
        groups = regimes if apart and regimes * width <= _MOST_WEIGHTS else 1
        return {
            "within": per_row(groups, width, width, low=-2 * most, high=2 * most),
            "across": per_row(groups, groups, width, width, low=-most, high=most),
        }

    def answer(self, node: NodeData[Fleet]) -> Arrays:
        model = node.model.with_stats(self.stats)
        fleet = model.usable(
            node.records if self.stats["relative"] else sample_stretches(node.records)
        )
        within, across = (np.zeros(declared.shape) for declared in self.schema().values())
        group = fleet.regime % len(within)
        scores = model.rebased(Wear.of(fleet, fleet.sensors, fleet.settings)).sensors
        values = np.column_stack([scores, np.ones(len(group))])
        earlier, later = fleet.pairs(fleet.usable)
        change = group[earlier] * len(within) + group[later]
        for code in np.flatnonzero(np.bincount(change) >= node.min_rows):
            (before, after), rows = divmod(code, len(within)), change == code
            first, second = values[earlier[rows]], values[later[rows]]
            within[before] += first.T @ first
            within[after] += second.T @ second
            across[before, after] = first.T @ second
        return {"within": within, "across": across}


def pool_mixtures(pool: Pool, stats: Arrays) -> Array:
    """(groups, sensors + 1, signals), slowest first, each scaled so that its noise is 1."""
    totals = pool(PairProducts(stats))
    groups, width, _ = totals["within"].shape
    size, rows = groups * width, totals["within"][:, -1, -1].sum()
    if rows < 1:
        raise DataError(
            "--model trend needs histories of successive rows, and no node has enough to report on"
        )
    squares = np.einsum("gh,gij->gihj", np.eye(groups), totals["within"]).reshape(size, size) / rows
    lagged = totals["across"].transpose(0, 2, 1, 3).reshape(size, size) / rows
    mean = totals["within"][:, -1].ravel() / rows
    spread = squares - np.outer(mean, mean)
    unshared = np.kron(np.eye(groups) - 1 / groups, np.eye(width))
    noise = squares - lagged - lagged.T + _SHARED_PULL / rows * unshared

    variances, axes = np.linalg.eigh(noise)
    whiten = axes / np.sqrt(np.maximum(variances, 0) + _LEAST_NOISE)
    slowness, directions = np.linalg.eigh(whiten.T @ spread @ whiten)
    by_chance = 1 + 4 * math.sqrt(size / rows)  # twice the excess that pure noise reaches
    signals = np.clip((slowness > max(by_chance, _LEAST_SLOWNESS)).sum(), 1, _MOST_SIGNALS)
    log.info("wear signals: %d, from %d sensors", signals, width - 1)
    mixtures = whiten @ directions[:, ::-1][:, :signals]
    mixtures *= np.sign(mixtures[np.abs(mixtures).argmax(axis=0), np.arange(signals)])
    return np.asarray(mixtures.reshape(groups, width, signals))


def wear_signals(fleet: ScaledFleet, mixtures: Array) -> Array:
    """(rows, signals)"""
    groups, rows = len(mixtures), len(fleet.regime)
    in_each = fleet.sensors @ np.hstack(list(mixtures[:, :-1])) + mixtures[:, -1].ravel()
    own = np.arange(rows) * groups + fleet.regime % groups
    return np.asarray(in_each.reshape(rows * groups, -1).take(own, axis=0))
