"""Pooling what training needs: feature names, scaling, and which levels and conditions occur."""

import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fedphm.errors import DataError, RefusalCode, RefusalError
from fedphm.gear.config import GearConfig
from fedphm.gear.data.recordings import Recordings
from fedphm.gear.preprocessing import scaling
from fedphm.gear.preprocessing.votes import (
    CONDITION_BINS,
    ballot,
    condition_bins,
    majority,
    occurring_bins,
    vote,
)
from fedphm.learning.model import NodeData
from fedphm.protocol.moments import Moments, moment_schema, moment_sums
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema, Sum, add_up, counts, per_row
from fedphm.types import Array, Arrays, unnest

log = logging.getLogger(__name__)

_LENGTH_BYTES = 3
_IDENTITY_BYTES = 32
_NAMES_SHOWN = 5
_LEAST_SPREAD = 1e-5  # compressed values are of the order of 1, so any less is rounding
_ONE = {"nodes": Sum(shape=(), low=1, high=1, whole=True)}


def _names_text(node: NodeData[Recordings]) -> bytes:
    return json.dumps(node.records.names, separators=(",", ":")).encode()


class Outline(Query[NodeData[Recordings]]):
    """Votes on the length of the feature names, and on which data set the nodes have shares of."""

    def schema(self) -> Schema:
        return _ONE | {"length": ballot(8 * _LENGTH_BYTES), "identity": ballot(8 * _IDENTITY_BYTES)}

    def answer(self, node: NodeData[Recordings]) -> Arrays:
        return {
            "nodes": np.ones(()),
            "length": vote(len(_names_text(node)).to_bytes(_LENGTH_BYTES), _LENGTH_BYTES),
            "identity": vote(bytes.fromhex(node.records.identity), _IDENTITY_BYTES),
        }


@dataclass(frozen=True)
class FeatureNames(Query[NodeData[Recordings]]):
    length: Array

    def schema(self) -> Schema:
        return _ONE | {"text": ballot(8 * int(self.length))}

    def answer(self, node: NodeData[Recordings]) -> Arrays:
        return {"nodes": np.ones(()), "text": vote(_names_text(node), int(self.length))}


@dataclass(frozen=True)
class ColumnMoments(Query[NodeData[Recordings]]):
    """Of each column's log size, or once `stats` has a knee, of the compressed column.

    With them come the levels and conditions that `stats` does not yet know to occur.
    """

    stats: Arrays

    def schema(self) -> Schema:
        occurring = {name: counts(len(self.stats[name])) for name in ("seen", "familiar")}
        return moment_schema(_zero(self.stats)) | occurring

    def answer(self, node: NodeData[Recordings]) -> Arrays:
        recordings, stats, rng = node.records, self.stats, node.rng("roll call")
        check_against(stats, recordings)
        parts = map(recordings.columns, scaling.slices(len(recordings.features)))
        if "scaling/knee" in stats:
            values = (scaling.compress(part, stats["scaling/knee"]) for part in parts)
        else:
            values = (np.log(np.abs(np.where(part == 0, np.nan, part))) for part in parts)
        sums = add_up([moment_sums(part, None, _zero(stats), 1) for part in values])
        bins = {
            "seen": np.searchsorted(node.model.config.levels, recordings.level),
            "familiar": condition_bins(recordings.conditions, stats),
        }
        return {name: each * (sums["count"] >= node.min_rows) for name, each in sums.items()} | {
            name: occurring_bins(bins[name][recordings.owner], stats[name], node.min_rows, rng)
            for name in bins
        }


@dataclass(frozen=True)
class ColumnProducts(Query[NodeData[Recordings]]):
    """Of the standardized columns, for whitening."""

    stats: Arrays

    def schema(self) -> Schema:
        size, reach = _zero(self.stats).size, float(self.stats["constants/clip"]) ** 2
        return {"rows": counts(), "products": per_row(size, size, low=-reach, high=reach)}

    def answer(self, node: NodeData[Recordings]) -> Arrays:
        check_against(self.stats, node.records)
        found = unnest("scaling", self.stats) | {"clip": self.stats["constants/clip"]}
        rows = len(node.records.features)
        scores = (
            scaling.standardize(node.records.columns(s), **found) for s in scaling.slices(rows)
        )
        sums = {"rows": rows, "products": sum(z.T @ z for z in scores)}
        return {name: np.asarray(sums[name] * float(rows >= node.min_rows)) for name in sums}


def _zero(stats: Arrays) -> Array:
    return np.zeros((1, len(feature_names_of(stats)) + 2))


def pool_scaling(pool: Pool, config: GearConfig, constants: Arrays) -> Arrays:
    stats = constants | _pool_names(pool)
    stats["seen"] = np.zeros(len(config.levels), bool)
    stats["familiar"] = np.zeros(CONDITION_BINS, bool)

    def pool_moments() -> Moments:
        totals = pool(ColumnMoments(dict(stats)))
        stats.update({name: stats[name] | (totals[name] > 0) for name in ("seen", "familiar")})
        return Moments.from_sums(totals, _zero(stats))

    stats["scaling/knee"] = scaling.KNEE * np.exp(pool_moments().mean[0])
    moments = pool_moments()
    stats["scaling/mean"] = moments.mean[0]
    stats["scaling/scale"] = np.where(moments.std[0] > _LEAST_SPREAD, moments.std[0], 1)
    if stats["seen"].sum() < 2:
        raise DataError(
            "the nodes have enough rows to report fewer than two levels; "
            "add recordings of another level, or share them among fewer nodes"
        )
    log.info("levels seen: %s", ", ".join(map(str, np.compress(stats["seen"], config.levels))))
    sums = pool(ColumnProducts(stats))
    return stats | {"scaling/whitener": scaling.whitener(sums["products"] / max(sums["rows"], 1))}


def _pool_names(pool: Pool) -> Arrays:
    outline = pool(Outline())
    identity = majority(outline["identity"], outline["nodes"]) or bytes(_IDENTITY_BYTES)
    length = int.from_bytes(majority(outline["length"], outline["nodes"]) or b"")
    votes = pool(FeatureNames(np.array(length)))
    text = majority(votes["text"], votes["nodes"]) or b""
    stats = {"names": np.frombuffer(text, np.uint8), "identity": np.frombuffer(identity, np.uint8)}
    try:
        feature_names_of(stats)
    except ValueError:
        raise DataError(
            "the nodes' feature columns differ, and no set of them has a majority; "
            "give every node the same columns, or choose the common ones with --features"
        ) from None
    return stats


def feature_names_of(stats: Arrays) -> tuple[str, ...]:
    return tuple(json.loads(stats["names"].tobytes()))


def difference(own: Iterable[str], wanted: Iterable[str]) -> str:
    """How two sets of feature names differ, in words."""
    sides = {"lacks": set(wanted) - set(own), "has in addition": set(own) - set(wanted)}
    return " and ".join(
        f"{verb} {', '.join(sorted(names)[:_NAMES_SHOWN])}"
        + f" ({len(names)} in all)" * (len(names) > _NAMES_SHOWN)
        for verb, names in sides.items()
        if names
    )


def check_against(stats: Arrays, recordings: Recordings) -> None:
    if differs := difference(recordings.names, feature_names_of(stats)):
        raise RefusalError(
            RefusalCode.MISFIT, "its feature columns are not the federation's", f"it {differs}"
        )
