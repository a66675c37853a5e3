"""Cutting one fleet among nodes, for trials on a single data set."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fedphm.errors import ConfigError, DataError
from fedphm.io.tables import Table
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.data.histories import to_fleet
from fedphm.rul.data.reader import training_histories
from fedphm.source import Source
from fedphm.types import Array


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


def split_fleet(source: Source, partition: str, nodes: int) -> Iterator[pd.DataFrame]:
    """The share that each node of a local run holds, with every column and with `failed`."""
    histories, failed = training_histories(source)
    table, engine = histories.table, histories.engine
    holder = assign_engines(
        to_fleet(histories, (), (), np.zeros(len(failed)), failed), partition, nodes
    )
    rewritten = [table.key(column) for column in ("unit", "cycle", "failed")]
    ours = {table.key(column): column for column in table.aliases}
    others = {
        ours.get(column, column): _values(table, ours.get(column, column))[histories.rows]
        for column in table.columns
        if column not in rewritten and (column in ours or column not in table.aliases)
    }
    whole = pd.DataFrame(
        {"unit": histories.units[engine], "cycle": histories.cycle}
        | others
        | {"failed": failed[engine].astype(int)}
    )
    return (whole[holder[engine] == node] for node in range(nodes))


def _values(table: Table, column: str) -> Array:
    try:
        return table.numbers([column])[:, 0]
    except DataError:  # notes, dates and the like go along as they are
        return table.text(column)
