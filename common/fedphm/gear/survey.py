"""Pooling what training needs: the server's questions and a node's answers.

outline     the length of the feature names, and which data set the nodes have shares of
names       the feature names, by majority
sizes       each column's typical size, and which levels and conditions occur
moments     of the compressed columns, and the levels and conditions that `sizes` missed
products    of the standardized columns, for whitening
"""

import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fedphm.errors import FederationError, Ground, RefusalError
from fedphm.gear import scaling
from fedphm.gear.census import CONDITION_BINS, ballot, condition_bins, majority, roll_call, vote
from fedphm.gear.config import GearConfig
from fedphm.gear.recordings import Recordings
from fedphm.moments import Moments, moment_schema, moment_sums
from fedphm.sums import Array, Arrays, Sum, add_up, counts, per_row, unnest
from fedphm.task import Pool
from fedphm.training import seeded

log = logging.getLogger(__name__)

_LENGTH_BYTES = 3
_IDENTITY_BYTES = 32
_NAMES_SHOWN = 5
_ONE = {"nodes": Sum(shape=(), low=1, high=1, whole=True)}


def pool_stats(pool: Pool, config: GearConfig) -> Arrays:
    """The server's side. Each question carries all that has been learned so far."""
    stats = _pool_names(pool)
    stats |= {
        "seen": np.zeros(len(config.levels), bool),
        "familiar": np.zeros(CONDITION_BINS, bool),
    }
    zero = np.zeros((1, len(feature_names_of(stats)) + 2))

    def moments_with_roll_call(query: str) -> Moments:
        occurring = {name: counts(len(stats[name])) for name in ("seen", "familiar")}
        totals = pool(query, stats, moment_schema(zero) | occurring)
        stats.update({name: stats[name] | (totals[name] > 0) for name in occurring})
        return Moments.from_sums(totals, zero)

    stats["scaling/knee"] = scaling.KNEE * np.exp(moments_with_roll_call("sizes").mean[0])
    moments = moments_with_roll_call("moments")
    stats["scaling/mean"] = moments.mean[0]
    # Compressed values are of the order of 1, so any less spread than this is rounding.
    stats["scaling/scale"] = np.where(moments.std[0] > 1e-5, moments.std[0], 1)
    if stats["seen"].sum() < 2:
        raise FederationError(
            "the nodes have enough rows to report fewer than two levels; "
            "add recordings of another level, or share them among fewer nodes"
        )
    log.info("levels seen: %s", ", ".join(map(str, np.compress(stats["seen"], config.levels))))

    reach = scaling.CLIP**2
    expects = {"rows": counts(), "products": per_row(zero.size, zero.size, low=-reach, high=reach)}
    sums = pool("products", stats, expects)
    return stats | {"scaling/whitener": scaling.whitener(sums["products"] / max(sums["rows"], 1))}


def _pool_names(pool: Pool) -> Arrays:
    expects = {"length": ballot(8 * _LENGTH_BYTES), "identity": ballot(8 * _IDENTITY_BYTES)}
    outline = pool("outline", {}, _ONE | expects)
    identity = majority(outline["identity"], outline["nodes"]) or bytes(_IDENTITY_BYTES)
    length = int.from_bytes(majority(outline["length"], outline["nodes"]) or b"")
    votes = pool("names", {"length": np.array(length)}, _ONE | {"text": ballot(8 * length)})
    text = majority(votes["text"], votes["nodes"]) or b""
    stats = {"names": np.frombuffer(text, np.uint8), "identity": np.frombuffer(identity, np.uint8)}
    try:
        feature_names_of(stats)
    except ValueError:
        raise FederationError(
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


@dataclass(frozen=True)
class Respondent:
    """A node's side."""

    recordings: Recordings
    config: GearConfig
    name: str
    min_rows: int
    identity: str = ""
    """Of the data set that this is a share of, if it is one."""

    def answer(self, query: str, arguments: Arrays) -> Arrays:
        text = json.dumps(self.recordings.names, separators=(",", ":")).encode()
        if query == "outline":
            return {
                "nodes": np.ones(()),
                "length": vote(len(text).to_bytes(_LENGTH_BYTES), _LENGTH_BYTES),
                "identity": vote(bytes.fromhex(self.identity), _IDENTITY_BYTES),
            }
        if query == "names":
            return {"nodes": np.ones(()), "text": vote(text, int(arguments["length"]))}

        self.check_against(arguments)
        found, rows = unnest("scaling", arguments), len(self.recordings.features)
        parts = map(self.recordings.columns, scaling.slices(rows))
        if query == "sizes":
            sizes = (np.log(np.abs(np.where(part == 0, np.nan, part))) for part in parts)
            return self._moments(sizes) | self._occurring(arguments)
        if query == "moments":
            compressed = (scaling.compress(part, found["knee"]) for part in parts)
            return self._moments(compressed) | self._occurring(arguments)
        scores = (scaling.standardize(part, **found) for part in parts)
        enough = float(rows >= self.min_rows)
        return {
            "rows": np.array(rows * enough),
            "products": np.asarray(sum(z.T @ z for z in scores)) * enough,
        }

    def check_against(self, stats: Arrays) -> None:
        if differs := difference(self.recordings.names, feature_names_of(stats)):
            raise RefusalError(
                Ground.MISFIT, "its feature columns are not the federation's", f"it {differs}"
            )

    def _moments(self, parts: Iterable[Array]) -> Arrays:
        sums = add_up([moment_sums(part, None, np.zeros((1, part.shape[1])), 1) for part in parts])
        return {name: each * (sums["count"] >= self.min_rows) for name, each in sums.items()}

    def _occurring(self, named: Arrays) -> Arrays:
        recordings, levels = self.recordings, self.config.levels
        rng = seeded(self.config.seed, "roll call", self.name)
        by_level = np.searchsorted(levels, recordings.level)[recordings.owner]
        by_condition = condition_bins(recordings.conditions)[recordings.owner]
        return {
            "seen": roll_call(by_level, named["seen"], self.min_rows, rng),
            "familiar": roll_call(by_condition, named["familiar"], self.min_rows, rng),
        }
