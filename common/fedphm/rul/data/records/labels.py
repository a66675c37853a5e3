"""What the records say of each life's end: whether it failed, or how long it had left."""

import re
from pathlib import Path

import numpy as np

from fedphm.errors import DataError
from fedphm.io.tables import Table, read_table
from fedphm.rul.data.records.histories import Histories
from fedphm.rul.data.records.lives import Lives
from fedphm.rul.data.records.nasa import nasa_failures
from fedphm.rul.data.records.stamps import MAX_CYCLE, engine_ids
from fedphm.types import Array

_ROUNDING = 1e-6  # cycles
_YES = re.compile(r"1([.,]0+)?|true|yes|y", re.I)
_NO = re.compile(r"0([.,]0+)?|false|no|n", re.I)


def failures(lives: Lives, run_to_failure: bool | None, *, has_events: bool) -> Array | None:
    """(lives,) whether each ends in a failure, to learn from. None if nothing tells."""
    histories, table = lives.histories, lives.histories.table
    if "failed" in table or "failed" in table.aliases:
        if not has_events and not any(table.categories("failed")[0]):
            raise DataError(f"{table.name}: failed is empty in every row; fill it with 1 or 0")
        marked = _failed_column(lives)
        if run_to_failure and (unmarked := ~marked & ~lives.ended).any():
            raise histories.refusal(
                histories.at_ends(unmarked),
                "is not marked as failed, yet run-to-failure is set; drop that setting",
            )
    elif (implied := _implied(lives, run_to_failure)) is not None:
        marked = implied
    else:
        return lives.failed if has_events else None

    if (alive := marked & _has_life_left(lives)).any():
        raise histories.refusal(
            histories.at_ends(alive),
            "is said to fail here, yet its rul says that it has life left; correct one of them",
        )
    return np.asarray(marked | lives.failed)


def failures_so_far(lives: Lives, run_to_failure: bool | None) -> Array:
    """(lives,) whether each is known to have failed, in records that need not say."""
    has_column = "failed" in lives.histories.table
    marked = _failed_column(lives) if has_column else _implied(lives, run_to_failure)
    if marked is None or not marked.any():
        return lives.failed
    return np.asarray(lives.failed | (marked & ~_has_life_left(lives)))


def _implied(lives: Lives, run_to_failure: bool | None) -> Array | None:
    said = nasa_failures(lives.histories) if run_to_failure is None else run_to_failure
    return None if said is None else said & ~lives.ended


def _has_life_left(lives: Lives) -> Array:
    histories = lives.histories
    if "rul" not in histories.table:
        return np.zeros(len(histories.units), bool)
    # Some count the last cycle itself, and end at 1.
    return np.asarray(histories.numbers("rul")[histories.last] > lives.left + 1)


def _failed_column(lives: Lives) -> Array:
    """A failed life is marked in its last cycle alone, or in all its rows. Empty marks nothing."""
    histories, table, life = lives.histories, lives.histories.table, lives.histories.life
    words, codes = table.categories("failed")
    says = np.array([1 if _YES.fullmatch(w) else 0 if _NO.fullmatch(w) else np.nan for w in words])
    if (unclear := np.isnan(says) & (words != "")).any():
        raise table.refusal(unclear[codes], "failed", "not 1 or 0, true or false, yes or no")

    marks = histories.take("failed", says.astype(np.float32)[codes])
    yes, no = marks == 1, marks == 0
    at_end = histories.cycle == histories.cycle[histories.last][life]
    failed = np.logical_or.reduceat(yes & at_end, histories.first)
    throughout = failed & ~np.logical_or.reduceat(no, histories.first)
    if (early := yes & ~throughout[life] & ~at_end).any():
        raise histories.refusal(
            early,
            "is marked as failed here, yet has later cycles; mark its last row or all its rows, "
            "and give the ends of its earlier lives in --events",
        )
    # Marks in all of an engine's rows speak of its last life, and not of those before.
    engine = histories.engine
    everywhere = np.bincount(engine, np.logical_or.reduceat(~yes, histories.first))[engine] == 0
    return np.asarray(failed & (histories.latest | ~everywhere))


def labels_in_column(lives: Lives) -> Array:
    """(engines,) life left, from a `rul` column that counts down or repeats the last value."""
    histories = lives.histories
    rul, last = histories.take("rul", _cycles_left(histories.table)), histories.last
    if (unlabelled := np.isnan(rul[last]) & histories.latest).any():
        raise histories.refusal(histories.at_ends(unlabelled), "has no rul in its last row; add it")
    end, scored = last[histories.life], histories.latest[histories.life]
    varies = scored & (np.abs(rul - rul[end]) > 0)
    rounding = 1 if lives.age.dtype.kind == "f" else _ROUNDING
    off_count = scored & (np.abs(rul + lives.age - (rul + lives.age)[end]) > rounding)
    if varies.any() and off_count.any():
        raise histories.refusal(
            off_count, "has a rul that disagrees with its last row's; give it without a cap"
        )
    return np.asarray(rul[last[histories.latest]])


def labels_in_file(histories: Histories, path: Path) -> Array:
    """(engines,) cycles left, from a file with a row for each engine."""
    table, units, name = read_table(path, headerless=["rul"]), histories.ids, histories.table.name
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
    starts = np.r_[0, histories.last[histories.latest][:-1] + 1]
    first_seen = np.minimum.reduceat(histories.rows, starts)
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
