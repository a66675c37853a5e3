"""Which engines a model withholds. That follows the id, so it can be told again of any engine."""

import hashlib
from dataclasses import dataclass

import numpy as np

from fedphm.learning.model import NodeData
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema, counts
from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array, Arrays

NO_FOLD = -1
_SALTS = 8


def id_fractions(units: Array, seed: int, salt: int) -> Array:
    """(lives,) a number from 0 to 1 for each id."""
    digests = (hashlib.sha256(f"{seed} {salt} {unit}".encode()).digest() for unit in units)
    return np.array([int.from_bytes(digest[:4]) / 2**32 for digest in digests])


def shuffled_folds(node: NodeData[Fleet], folds: int, withheld: float) -> Array:
    """The split of a model that has no `fold_salt`, which needs the node's data as it was."""
    known = node.records.known
    order, fold = node.rng("validation").permutation(len(known)), np.empty(len(known), int)
    for alike in (known, ~known):
        place = np.argsort(np.argsort(order[alike]))
        turn = (place + node.rng("folds").integers(folds)) % folds
        fold[alike] = np.where(place < round(withheld * len(place)), turn, NO_FOLD)
    return fold


@dataclass(frozen=True)
class FoldCounts(Query[NodeData[Fleet]]):
    """The failures in no fold and in each of `folds`, under each salt."""

    folds: Array

    def schema(self) -> Schema:
        return {"failures": counts(_SALTS, int(self.folds) + 1)}

    def answer(self, node: NodeData[Fleet]) -> Arrays:
        fleet, size = node.records, int(self.folds) + 1
        folds = (node.model.folds(fleet.units, salt) - NO_FOLD for salt in range(_SALTS))
        enough = len(fleet.cycle) >= node.min_rows
        return {"failures": np.array([np.bincount(f, fleet.known, size) * enough for f in folds])}


def pool_salt(pool: Pool, folds: int, withheld: float) -> Array:
    """The first salt that shares the failures out fairly, which matters when they are few."""
    failures = pool(FoldCounts(np.array(folds)))["failures"]
    fair = failures[0].sum() * np.array([1 - withheld, *[withheld / folds] * folds])
    unfair = (np.abs(failures - fair) / np.maximum(fair, 1e-9)).max(axis=1)
    unfair[failures[:, 1:].sum(axis=1) == 0] = np.inf  # nothing could check the network
    return np.array(np.maximum(unfair, 0.3).argmin())
