"""Who holds which recording, and which are withheld. No split ever divides a recording."""

import numpy as np

from fedphm.errors import ConfigError
from fedphm.gear.config import FOLDS, GearConfig
from fedphm.gear.data.manifest import Manifest
from fedphm.learning.model import seeded
from fedphm.types import Array


def deal(strata: Array, hands: int, rng: np.random.Generator) -> Array:
    """(items,) a hand for each, dealt in turn within shuffled strata."""
    order = np.lexsort((rng.permutation(len(strata)), strata))
    hand = np.empty(len(strata), int)
    hand[order] = (np.arange(len(strata)) + rng.integers(hands)) % hands
    return hand


def folds(level: Array, conditions: Array, by: str, rng: np.random.Generator) -> Array:
    """(recordings,) a fold for each: stratified by level, or with every condition kept whole."""
    if by == "recording":
        return deal(level, FOLDS, rng)
    distinct, condition = np.unique(conditions, axis=0, return_inverse=True)
    if len(distinct) < 2:
        raise ConfigError("--holdout condition: the data has only one speed and torque")
    return np.asarray(rng.permutation(len(distinct))[condition] % FOLDS)


def withheld(manifest: Manifest, config: GearConfig) -> Array:
    """(recordings,) whether each is in the test set. A withheld level comes with a fifth."""
    if config.holdout == "none":
        return np.zeros(len(manifest), bool)
    by = "condition" if config.holdout == "condition" else "recording"
    rng = seeded(config.seed, "holdout")
    test = folds(manifest.level, manifest.conditions, by, rng) == config.fold
    if config.withheld_level is not None:
        if config.withheld_level not in manifest.level:
            raise ConfigError(f"--holdout {config.holdout}: {manifest.origin} has no such level")
        test |= manifest.level == config.withheld_level
    if test.all() or not test.any():
        raise ConfigError(
            f"{manifest.origin} has too few {by}s to withhold --fold {config.fold}; "
            "choose another, or --holdout none"
        )
    return np.asarray(test)


def holders(manifest: Manifest, partition: str, nodes: int) -> Array:
    """(recordings,) the node that holds each."""
    if nodes > len(manifest):
        raise ConfigError(f"--nodes {nodes} is more than the {len(manifest)} training recordings")
    if partition == "modulo":
        return np.arange(len(manifest)) % nodes
    _, speed, count = np.unique(manifest.conditions[:, 0], return_inverse=True, return_counts=True)
    if nodes > len(count):
        raise ConfigError(f"--partition speed: {nodes} nodes cannot share {len(count)} speeds")
    # A speed goes to the band that its middle recording falls in, unless a node would have none.
    band = ((np.cumsum(count) - count / 2) * nodes / len(manifest)).astype(int)
    if len(np.unique(band)) < nodes:
        band = np.arange(len(count)) * nodes // len(count)
    return np.asarray(band[speed])
