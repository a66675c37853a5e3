"""All that is pooled before any remaining-life model trains, in order."""

import logging
from dataclasses import dataclass

import numpy as np

from fedphm.learning.model import NodeData
from fedphm.protocol.moments import Moments, moment_schema, moment_sums
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema
from fedphm.rul.config import RulConfig
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.preprocessing.conditions import ChangeProducts, pool_conditions
from fedphm.rul.preprocessing.covariance import DistanceCounts, ScoreProducts, pool_covariance
from fedphm.rul.preprocessing.lifetimes import Lifetimes, pool_lifetimes
from fedphm.rul.preprocessing.pooled_stats import (
    CellMoments,
    OverallMoments,
    RegimeMoments,
    pool_regimes,
)
from fedphm.rul.preprocessing.sampling import sample_stretches
from fedphm.rul.preprocessing.scaling import Scaling
from fedphm.rul.preprocessing.usage import Usage, pool_usage
from fedphm.types import Arrays, nest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ResidualMoments(Query[NodeData[Fleet]]):
    """By regime, of what the correction for conditions leaves."""

    stats: Arrays

    def schema(self) -> Schema:
        return moment_schema(self.stats["sensors/mean"])

    def answer(self, node: NodeData[Fleet]) -> Arrays:
        scaling, zero = Scaling.from_stats(self.stats), np.zeros_like(self.stats["sensors/mean"])
        fleet = sample_stretches(node.records)
        points, regime, inside = scaling.place(fleet)
        left = scaling.residuals(fleet, points, regime)
        return moment_sums(
            left[inside], regime[inside] * self.stats["usage/by_regime"], zero, node.min_rows
        )


PREPROCESSING_QUERIES = (
    *(Lifetimes, OverallMoments, CellMoments, RegimeMoments, Usage),
    *(ChangeProducts, ResidualMoments, ScoreProducts, DistanceCounts),
)


def pool_preprocessing(pool: Pool, config: RulConfig, constants: Arrays) -> Arrays:
    stats = constants | pool_lifetimes(pool, config)
    stats |= pool_regimes(pool, config, stats)
    stats |= nest("usage", pool_usage(pool, stats))
    if config.regimes:
        stats["usage/by_regime"] = np.array(True)
    if not stats["usage/by_regime"] and len(stats["regimes/mean"]) > 1:
        # The means then tell which engines were in a regime, and how worn, rather than its effect.
        log.info("readings do not follow the regimes from row to row, so all share one scaling")
        stats["regimes/scale"] = np.maximum(stats["regimes/scale"], 1)
        for moment in ("mean", "scale"):
            stats[f"sensors/{moment}"] = np.tile(
                stats[f"overall/{moment}"], (len(stats["regimes/mean"]), 1)
            )
    if conditions := pool_conditions(pool, stats, stats["usage/phases"]):
        stats |= nest("conditions", vars(conditions))
        left = Moments.from_sums(pool(ResidualMoments(stats)), np.zeros_like(stats["sensors/mean"]))
        source = np.where(
            left.count > 0, np.arange(len(left.count))[:, None], left.count.argmax(axis=0)
        )
        stats["sensors/mean"] = stats["sensors/mean"] + np.take_along_axis(left.mean, source, 0)
        stats["sensors/scale"] = np.maximum(
            np.take_along_axis(left.std, source, 0), 1e-6 * stats["overall/scale"]
        )
    return stats | pool_covariance(pool, stats)
