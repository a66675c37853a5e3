"""From files to a `Fleet`, for training, testing and prediction alike."""

from pathlib import Path

import numpy as np
import pandas as pd

from fedphm.errors import DataError
from fedphm.io.tables import Table, column_key, open_table
from fedphm.rul.config import CMAPSS_COLUMNS, RulConfig
from fedphm.rul.data.file_names import find, labels_beside, locate
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.data.histories import Histories, check_distinct, sort_histories, to_fleet
from fedphm.rul.data.labels import failures, labels_in_column, labels_in_file
from fedphm.source import Source
from fedphm.types import Array


def read_histories(data: Source | pd.DataFrame, config: RulConfig) -> Fleet:
    """Engines whose future is unknown. Of a folder, the test engines."""
    table = (
        open_table(data) if isinstance(data, pd.DataFrame) else _open(locate(data, "test"), data)
    )
    histories = sort_histories(table)
    return _fleet(histories, config, known=np.zeros(len(histories.units), bool))


def read_training(source: Source, config: RulConfig) -> Fleet:
    histories, failed = training_histories(source)
    return _fleet(histories, config, known=failed)


def inspect_training(source: Source, config: RulConfig) -> None:
    """Check all that does not depend on which settings and sensors a federation will name."""
    table = training_histories(source)[0].table
    usual = [column for column in (*config.settings, *config.sensors) if column in table]
    mapped = [column for column in table.aliases if column not in ("unit", "failed", "rul")]
    columns = list(dict.fromkeys(["cycle", *map(column_key, usual), *mapped]))
    check_distinct(table, ["unit", *table.aliases])
    table.numbers(columns)


def training_histories(source: Source) -> tuple[Histories, Array]:
    """The histories, and (engines,) whether each ends in a failure."""
    path = locate(source, "train")
    if labels := labels_beside(path):
        raise DataError(
            f"{path} is a test set, with its labels in {labels.name}; train on another file"
        )
    histories = sort_histories(_open(path, source))
    failed = failures(histories, path, source.run_to_failure)
    if failed is None:
        raise DataError(
            f"{path} does not say which engines failed, and a history's last row is never taken "
            "for a failure. Add a `failed` column of 1 or 0; or, if every history ends in a "
            "failure, pass --run-to-failure, or set run_to_failure = true under a node's [data]"
        )
    return histories, failed


def has_test(source: Source) -> bool:
    """Judged by names alone, so that a server never opens a file that nodes train on."""
    return bool(find(source, "test") if source.path.is_dir() else labels_beside(source.path))


def read_test(source: Source, config: RulConfig) -> Fleet:
    path = locate(source, "test")
    histories, labels = sort_histories(_open(path, source)), labels_beside(path)
    everyone = np.ones(len(histories.units), bool)
    if "rul" in histories.table:
        left = labels_in_column(histories)
        if labels and (differ := left != labels_in_file(histories, labels)).any():
            cause = f"has another rul in {labels.name}; keep one of the two"
            raise histories.refusal(histories.at_ends(differ), cause)
        return _fleet(histories, config, everyone, left)
    if labels:
        return _fleet(histories, config, everyone, labels_in_file(histories, labels))
    if (failed := failures(histories, path, source.run_to_failure)) is not None:
        return _fleet(histories, config, known=failed)
    raise DataError(
        f"{path} has no labels to test against; add a `rul` or a `failed` column, "
        "or name it test_NAME with a RUL_NAME file beside it"
    )


def _open(path: Path, source: Source) -> Table:
    return open_table(source.at(path), headerless=CMAPSS_COLUMNS)


def _fleet(
    histories: Histories, config: RulConfig, known: Array, left: Array | None = None
) -> Fleet:
    left = np.zeros(len(known)) if left is None else left
    return to_fleet(histories, config.settings, config.sensors, left, known)
