"""Cutting one fleet's records into a table for each node."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fedphm.errors import DataError
from fedphm.io.tables import DAY
from fedphm.rul.data.partition import assign_lives
from fedphm.rul.data.reader import training_lives
from fedphm.rul.data.records.events import Kind
from fedphm.rul.data.records.histories import Histories
from fedphm.rul.data.records.lives import Lives
from fedphm.rul.data.records.readings import ColumnReader
from fedphm.source import Source
from fedphm.types import Array


def split_records(
    source: Source, partition: str, nodes: int
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each node's readings, with every column and with `failed`, and its events."""
    lives, failed = training_lives(source)
    histories = lives.histories
    holders = assign_lives(histories.units, lives.age[histories.last], partition, nodes)
    holder = dict(zip(histories.units, holders, strict=True))
    tables = _rows(histories, failed, source), _events(lives)
    rows, events = (table.groupby(table["unit"].map(holder)).indices for table in tables)
    return (
        (tables[0].iloc[rows[node]], tables[1].iloc[events.get(node, [])]) for node in range(nodes)
    )


def _rows(histories: Histories, failed: Array, source: Source) -> pd.DataFrame:
    table = histories.table
    stamps = {"unit": histories.units[histories.life]}
    if not histories.in_days:
        stamps["cycle"] = histories.cycle
    if not np.isnan(histories.seconds).all():
        stamps["time"] = _dates(histories.seconds)
    rewritten = [table.key(column) for column in (*stamps, "failed")]
    ours = {table.key(column): column for column in table.aliases}
    others = {
        ours.get(column, column): _values(histories, ours.get(column, column), source)
        for column in table.columns
        if column not in rewritten and (column in ours or column not in table.aliases)
    }
    # In all the rows of an engine with several lives, it would speak of the last life alone.
    several = np.bincount(histories.engine)[histories.engine] > 1
    marked = failed[histories.life] & (~several[histories.life] | histories.at_ends(failed))
    return pd.DataFrame(stamps | others | {"failed": marked.astype(int)})


def _values(histories: Histories, column: str, source: Source) -> Array:
    table = histories.table
    try:
        if column == "phase":
            return np.asarray(table.text(column)[histories.rows])
        table.floats(column, list(map(str, source.missing)))
    except DataError:  # notes and the like go along as they are
        return np.asarray(table.text(column)[histories.rows])
    [values] = ColumnReader(histories, [column], source)
    return values


def _events(lives: Lives) -> pd.DataFrame:
    """With an overhaul wherever only other engines, or an option, showed a life to begin."""
    histories, events = lives.histories, lives.histories.events
    words = np.array([kind.name.lower() for kind in Kind], object)[events.kind]
    given = pd.DataFrame(
        {
            "unit": histories.ids[events.engine],
            "cycle": events.cycle,
            "time": _dates(events.seconds),
            "event": words,
        }
    )
    new = lives.unexplained & (lives.origin > 0)
    found = pd.DataFrame(
        {
            "unit": histories.units[new],
            "cycle": lives.origin[new],
            "time": _dates(histories.seconds[histories.first[new]] - DAY),
            "event": "overhaul",
        }
    )
    return pd.concat([given, found])


def _dates(seconds: Array) -> Array:
    known = ~np.isnan(seconds)
    text = np.full(len(seconds), None)
    text[known] = np.datetime_as_string(seconds[known].astype("datetime64[s]"), unit="auto")
    return text
