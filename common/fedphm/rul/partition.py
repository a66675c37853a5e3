"""Cutting one fleet among nodes, for trials on a single data set."""

import numpy as np

from fedphm.errors import ConfigError
from fedphm.rul.fleet import Fleet
from fedphm.sums import Array


def assign_engines(fleet: Fleet, partition: str, nodes: int) -> Array:
    """(engines,) the node that holds each engine."""
    engines = len(fleet.units)
    if nodes > engines:
        raise ConfigError(f"--nodes {nodes} is more than the data's {engines} engines")
    if partition == "lifespan":
        rank = np.argsort(np.argsort(fleet.cycle[fleet.last], kind="stable"))
        return rank * nodes // engines
    if all(unit.isdecimal() for unit in fleet.units):
        by_id = np.array([int(unit) % nodes for unit in fleet.units])
        if len(np.unique(by_id)) == nodes:
            return by_id
    # Ids that are not numbers, or that would leave a node empty, go by sorted position.
    return np.arange(engines) % nodes
