"""From a table of readings to a `Fleet`, for training, testing and prediction alike."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fedphm.errors import DataError
from fedphm.rul.config import CMAPSS_COLUMNS, RulConfig
from fedphm.rul.fleet import Fleet
from fedphm.source import Source
from fedphm.tables import Table, read_table, table_of


def read_histories(data: Source | pd.DataFrame, config: RulConfig) -> Fleet:
    """Engines whose future is unknown."""
    if isinstance(data, pd.DataFrame):
        return _fleet(table_of(data), config)
    return _fleet(read_table(data.path, headerless=CMAPSS_COLUMNS), config)


def read_training(source: Source, config: RulConfig) -> Fleet:
    path = _find(source, "train")
    if path is None:
        raise DataError(f"{source.path} holds no train_{source.subset or 'FD004'}.txt")
    table = read_table(path, headerless=CMAPSS_COLUMNS)
    fleet = _fleet(table, config)
    failed = source.run_to_failure
    if failed is None and table.headerless and re.fullmatch(r"train_FD00\d\.txt(\.gz)?", path.name):
        failed = True
    if failed is None:
        raise DataError(f"{path} does not say which engines failed; set run_to_failure")
    return replace(fleet, known=np.full(len(fleet.units), failed))


def inspect_training(source: Source, config: RulConfig) -> None:
    read_training(source, config)


def has_test(source: Source) -> bool:
    return source.path.is_dir() and _find(source, "test") is not None


def read_test(source: Source, config: RulConfig) -> Fleet:
    path = _find(source, "test")
    if path is None:
        raise DataError(f"{source.path} holds no test_{source.subset or 'FD004'}.txt")
    fleet = _fleet(read_table(path, headerless=CMAPSS_COLUMNS), config)
    labels = path.with_name(path.name.replace("test", "RUL", 1))
    left = read_table(labels, headerless=["rul"]).numbers(["rul"])[:, 0]
    if len(left) != len(fleet.units):
        raise DataError(f"{labels} has {len(left)} labels for {len(fleet.units)} test engines")
    return replace(fleet, left=left, known=np.ones(len(left), bool))


def _find(source: Source, role: str) -> Path | None:
    if not source.path.is_dir():
        return source.path
    return next(source.path.glob(f"{role}_{source.subset or 'FD004'}.txt*"), None)


def _fleet(table: Table, config: RulConfig) -> Fleet:
    unit, cycle = table.numbers(["unit", "cycle"]).T
    order = np.lexsort((cycle, unit))
    units, lengths = np.unique(unit, return_counts=True)
    return Fleet(
        units=units.astype(int).astype(str),
        lengths=lengths,
        left=np.zeros(len(units)),
        known=np.zeros(len(units), bool),
        cycle=cycle[order].astype(np.int64),
        settings=table.numbers(config.settings)[order],
        sensors=table.numbers(config.sensors)[order],
    )
