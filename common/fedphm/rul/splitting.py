"""Cutting one training file into a file for each node."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fedphm.errors import DataError
from fedphm.rul.histories import to_fleet
from fedphm.rul.partition import assign_engines
from fedphm.rul.reader import training_histories
from fedphm.source import Source
from fedphm.sums import Array
from fedphm.tables import Table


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
