"""Pooling regimes and their moments, and telling a node whose readings do not fit them.

Moments take two passes. The second carries the first's mean as its pivot, and the consensus against
which each node's readings are checked.
"""

import logging
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fedphm.errors import DataError, RefusalCode, RefusalError
from fedphm.learning.model import NodeData
from fedphm.protocol.kmeans import nearest
from fedphm.protocol.moments import Moments, moment_schema, moment_sums
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema
from fedphm.rul.config import RulConfig
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.preprocessing.conditions import Conditions
from fedphm.rul.preprocessing.lifetimes import check_alike
from fedphm.rul.preprocessing.outlier_nodes import Consensus, profile, profile_schema
from fedphm.rul.preprocessing.regimes import find_regimes
from fedphm.rul.preprocessing.sampling import sample_stretches
from fedphm.rul.preprocessing.scaling import Scaling, ZScore
from fedphm.types import Array, Arrays, nest, unnest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CellMoments(Query[NodeData[Fleet]]):
    """Of the standardized settings, by nearest centre."""

    settings: Arrays
    centres: Array

    def schema(self) -> Schema:
        return moment_schema(self.centres)

    def answer(self, node: NodeData[Fleet]) -> Arrays:
        points = ZScore(**self.settings).apply(sample_stretches(node.records).settings)
        return moment_sums(points, nearest(points, self.centres), self.centres, node.min_rows)


@dataclass(frozen=True)
class _CheckedMoments(Query[NodeData[Fleet]]):
    pivot: Array
    consensus: Arrays
    """Empty in the first pass, which makes it."""

    judge: ClassVar[Callable[[Consensus, Moments, int], Array]]

    @abstractmethod
    def values(self, node: NodeData[Fleet]) -> tuple[Array, Array | None]:
        """(rows, columns) and each row's group."""

    def schema(self) -> Schema:
        first_pass = {} if self.consensus else profile_schema(self.pivot.shape)
        return moment_schema(self.pivot) | first_pass

    def answer(self, node: NodeData[Fleet]) -> Arrays:
        sums = moment_sums(*self.values(node), self.pivot, node.min_rows)
        own = Moments.from_sums(sums, self.pivot)
        if not self.consensus:
            return sums | profile(own)
        if misfit := self.misfit(own, node.model.config):
            raise misfit
        return sums

    def misfit(self, own: Moments, config: RulConfig) -> RefusalError | None:
        usual, columns = Consensus(**self.consensus), _columns(config)
        if not (odd := type(self).judge(usual, own, len(config.settings))).any():
            return None
        names = [columns[index] for index in np.flatnonzero(odd.any(axis=0))]
        at = group, column = tuple(np.argwhere(odd)[0])
        elsewhere = f"{usual.usual[0, group, column]:.5g} is usual"
        return RefusalError(
            RefusalCode.MISFIT,
            f"its readings of {', '.join(names)} are far from the federation's",
            f"{columns[column]} is {own.mean[at]:.5g} ± {own.std[at]:.2g} here, and "
            f"{'no other node has that' if usual.nodes[at] == 1 else elsewhere}. "
            "Check the units, the column mapping, and any placeholder such as -9999",
        )


@dataclass(frozen=True)
class OverallMoments(_CheckedMoments):
    """Of settings, sensors, cycle and label, whatever the regime."""

    stats: Arrays
    judge = Consensus.overall_misfits

    def values(self, node: NodeData[Fleet]) -> tuple[Array, None]:
        fleet = sample_stretches(node.records)
        check_alike(self.stats, fleet)
        labels, _ = fleet.labels(node.model.with_stats(self.stats).cap)
        return np.column_stack([fleet.settings, fleet.sensors, fleet.cycle, labels]), None


@dataclass(frozen=True)
class RegimeMoments(_CheckedMoments):
    """Of settings and sensors, by regime."""

    settings: Arrays
    centres: Array
    judge = Consensus.regime_misfits

    def values(self, node: NodeData[Fleet]) -> tuple[Array, Array]:
        fleet = sample_stretches(node.records)
        regime = nearest(ZScore(**self.settings).apply(fleet.settings), self.centres)
        return np.column_stack([fleet.settings, fleet.sensors]), regime


def _columns(config: RulConfig) -> list[str]:
    return [*config.settings, *config.sensors, "cycle", "remaining life"]


def pool_regimes(pool: Pool, config: RulConfig, stats: Arrays) -> Arrays:
    """A `Scaling` by regime alone, and the consensus for nodes that join later."""
    count, columns = len(config.settings), _columns(config)
    overall, _ = _pool_twice(pool, OverallMoments(np.zeros((1, len(columns))), {}, stats), config)
    if not overall.count.all():
        empty = columns[int(overall.count[0].argmin())]
        raise DataError(f"no node has enough readings of {empty} to report on")
    mean, scale = overall.mean[0], overall.scale[0]
    settings = {"mean": mean[:count], "scale": scale[:count]}

    def measure(centres: Array) -> Moments:
        return Moments.from_sums(pool(CellMoments(settings, centres)), centres)

    spread = np.where(overall.std == overall.scale, 1.0, 0.0)[:, :count]
    whole = Moments(overall.count[:, :count], np.zeros((1, count)), spread)
    centres = find_regimes(measure, whole, config.regimes)
    log.info("operating regimes: %d, from %d rows", len(centres), stats["counted/rows"])

    zero = np.zeros((len(centres), len(columns) - 2))
    within, consensus = _pool_twice(pool, RegimeMoments(zero, {}, settings, centres), config)
    seen = within.count[:, count:] > 0
    return (
        nest("settings", settings)
        | nest("norm", consensus)
        | nest("conditions", vars(Conditions(*np.zeros((3, 0)))))
        | {
            "cycle/mean": np.array(mean[-2]),
            "cycle/scale": np.array(scale[-2]),
            "label/mean": np.array(mean[-1]),
            "label/scale": np.array(scale[-1]),
            "overall/mean": mean[count:-2],
            "overall/scale": scale[count:-2],
            "regimes/mean": centres,
            "regimes/scale": within.std[:, :count] / scale[:count],
            "sensors/mean": np.where(seen, within.mean[:, count:], mean[count:-2]),
            "sensors/scale": np.where(seen, within.scale[:, count:], scale[count:-2]),
        }
    )


def _pool_twice(pool: Pool, query: _CheckedMoments, config: RulConfig) -> tuple[Moments, Arrays]:
    """The moments and the consensus, starting from a `query` about zero."""

    def vet_profile(sums: Arrays) -> str | None:
        implied = profile(Moments.from_sums(sums, query.pivot))
        agree = all(np.allclose(sums[name], implied[name]) for name in implied)
        return None if agree else "its sums contradict each other"

    first = pool(query, vet_profile)
    pivot, consensus = Moments.from_sums(first, query.pivot).mean, Consensus.from_profiles(first)
    again = replace(query, pivot=pivot, consensus=vars(consensus))

    def vet_readings(sums: Arrays) -> str | None:
        misfit = again.misfit(Moments.from_sums(sums, pivot), config)
        return misfit.reason if misfit else None

    return Moments.from_sums(pool(again, vet_readings), pivot), again.consensus


def check_against(stats: Arrays, node: NodeData[Fleet]) -> None:
    """Refuse to train on readings that are far from those that made `stats`."""
    check_alike(stats, node.records)
    consensus, settings = unnest("norm", stats), unnest("settings", stats)
    RegimeMoments(consensus["usual"][0], consensus, settings, stats["regimes/mean"]).answer(node)
    if Scaling.from_stats(stats).apply(sample_stretches(node.records)).out_of_range.mean() > 0.5:
        raise RefusalError(
            RefusalCode.MISFIT,
            "its readings are far from the federation's",
            "most rows lie outside the regimes and ranges that this run began with. Check the "
            "units of the settings, or join a run from its start",
        )
