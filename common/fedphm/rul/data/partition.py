"""Cutting one fleet among nodes, for trials on a single data set."""

import numpy as np

from fedphm.errors import ConfigError
from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array


def assign_engines(fleet: Fleet, partition: str, nodes: int) -> Array:
    """(lives,) the node that holds each. All of an engine's lives are on one."""
    return assign_lives(fleet.units, fleet.cycle[fleet.last], partition, nodes)


def assign_lives(units: Array, ages: Array, partition: str, nodes: int) -> Array:
    """The same, from each life's engine and its age at its last row."""
    begins = np.r_[True, units[1:] != units[:-1]]
    longest = np.maximum.reduceat(ages, np.flatnonzero(begins))
    return np.asarray(_holders(units[begins], longest, partition, nodes)[begins.cumsum() - 1])


def _holders(ids: Array, lifespans: Array, partition: str, nodes: int) -> Array:
    engines = len(ids)
    if nodes > engines:
        raise ConfigError(f"--nodes {nodes} is more than the data's {engines} engines")
    if partition == "lifespan":
        return np.argsort(np.argsort(lifespans, kind="stable")) * nodes // engines
    if all(unit.isdecimal() for unit in ids):
        by_id = np.array([int(unit) % nodes for unit in ids])
        if len(np.unique(by_id)) == nodes:
            return by_id
    # Ids that are not numbers, or that would leave a node empty, go by sorted position.
    return np.arange(engines) % nodes
