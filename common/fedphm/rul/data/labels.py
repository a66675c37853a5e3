"""What a file says of each engine's end: whether it failed, or how long it had left."""

import re
from pathlib import Path

import numpy as np

from fedphm.errors import DataError
from fedphm.io.tables import Table, read_table
from fedphm.rul.data.histories import MAX_CYCLE, Histories, engine_ids
from fedphm.types import Array

_NASA_TRAINING = re.compile(r"train_FD00\d\.txt(\.gz)?", re.I)
_YES = re.compile(r"1([.,]0+)?|true|yes|y", re.I)
_NO = re.compile(r"0([.,]0+)?|false|no|n", re.I)


def failures(histories: Histories, path: Path, run_to_failure: bool | None) -> Array | None:
    """(engines,) whether each history ends in a failure. None if nothing tells."""
    table = histories.table
    if "failed" in table or "failed" in table.aliases:
        failed = _failed_column(histories)
        if run_to_failure and not failed.all():
            raise histories.refusal(
                histories.at_ends(~failed),
                "is not marked as failed, yet run-to-failure is set; drop that setting",
            )
    elif run_to_failure is not None:
        failed = np.full(len(histories.units), run_to_failure)
    elif table.headerless and _NASA_TRAINING.fullmatch(path.name):
        failed = np.ones(len(histories.units), bool)
    else:
        return None

    if "rul" in table:  # some count the last cycle itself, and end at 1
        alive = table.numbers(["rul"])[histories.rows[histories.last], 0] > 1
        if (failed & alive).any():
            raise histories.refusal(
                histories.at_ends(failed & alive),
                "is said to fail here, yet its rul says that it has life left; correct one of them",
            )
    return failed


def _failed_column(histories: Histories) -> Array:
    """A failed engine is marked in its last row alone, or in all its rows. Empty marks nothing."""
    table, engine = histories.table, histories.engine
    words, codes = table.categories("failed")
    says_yes = np.array([bool(_YES.fullmatch(word)) for word in words])
    says_no = np.array([bool(_NO.fullmatch(word)) for word in words])
    if (unclear := ~says_yes & ~says_no & (words != "")).any():
        raise table.refusal(unclear[codes], "failed", "not 1 or 0, true or false, yes or no")
    if (words == "").all():
        raise DataError(f"{table.name}: failed is empty in every row; fill it with 1 or 0")

    yes, no = says_yes[codes[histories.rows]], says_no[codes[histories.rows]]
    failed = yes[histories.last]
    throughout = failed & (np.bincount(engine, no) == 0)
    if (early := yes & ~throughout[engine] & ~histories.at_ends(failed)).any():
        raise histories.refusal(
            early,
            "is marked as failed here, yet has later cycles; mark its last row or all its rows, "
            "and give an overhauled engine a new id",
        )
    return np.asarray(failed)


def labels_in_column(histories: Histories) -> Array:
    """(engines,) cycles left, from a `rul` column that counts down or repeats the last value."""
    rul, last = _cycles_left(histories.table)[histories.rows], histories.last
    if (unlabelled := np.isnan(rul[last])).any():
        raise histories.refusal(histories.at_ends(unlabelled), "has no rul in its last row; add it")
    end = last[histories.engine]
    varies = np.abs(rul - rul[end]) > 0
    off_count = np.abs(rul + histories.cycle - (rul + histories.cycle)[end]) > 1e-6
    if varies.any() and off_count.any():
        raise histories.refusal(
            off_count, "has a rul that disagrees with its last row's; give it without a cap"
        )
    return np.asarray(rul[last])


def labels_in_file(histories: Histories, path: Path) -> Array:
    """(engines,) cycles left, from a file with a row for each engine."""
    table, units, name = read_table(path, headerless=["rul"]), histories.units, histories.table.name
    table = table if table.headerless else table.aliased(histories.table.aliases)
    left = _cycles_left(table)
    if (empty := np.isnan(left)).any():
        raise table.refusal(empty, "rul", "so this engine has no label; add it")
    if len(left) != len(units):
        raise DataError(
            f"{path} has {len(left)} labels, and {name} has {len(units)} engines; "
            "check that the two files belong together"
        )
    if "unit" in table:
        labelled, engine = engine_ids(table)
        if strangers := set(units) - set(labelled):
            raise DataError(f"{path} has no label for engine {min(strangers)} of {name}; add it")
        return np.asarray(left[np.argsort(engine)])

    # Without ids, the labels' order is certain only if every way of ordering the engines agrees.
    numbered = units.tolist() == [str(number) for number in range(1, len(units) + 1)]
    first_seen = np.minimum.reduceat(histories.rows, np.r_[0, histories.last[:-1] + 1])
    if not numbered and (np.diff(first_seen) < 0).any():
        raise DataError(
            f"{path} does not say which label is whose, and the engines of {name} are not in "
            "order; give it the header unit,rul and each engine's id"
        )
    return left


def _cycles_left(table: Table) -> Array:
    left = table.numbers(["rul"])[:, 0]
    if (wrong := (left < 0) | (left > MAX_CYCLE)).any():
        raise table.refusal(wrong, "rul", f"not a count of cycles from 0 to {MAX_CYCLE:,}")
    return left
