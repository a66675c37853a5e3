"""From an airline's records to a `Fleet`, for training, testing and prediction alike."""

import logging
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fedphm.errors import DataError
from fedphm.io.memory import require_memory
from fedphm.io.tables import Table, column_key, open_table
from fedphm.rul.config import CMAPSS_COLUMNS, RulConfig
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.data.lazy_fleet import LazyFleet
from fedphm.rul.data.partition import assign_lives
from fedphm.rul.data.records import labels
from fedphm.rul.data.records.assembly import to_fleet, with_renewals
from fedphm.rul.data.records.columns import check_distinct
from fedphm.rul.data.records.events import NO_EVENTS, open_events, read_events
from fedphm.rul.data.records.file_names import Role, holds, is_data_set, labels_beside, locate
from fedphm.rul.data.records.histories import Histories, sort_histories
from fedphm.rul.data.records.lives import Lives
from fedphm.rul.data.records.readings import ColumnReader, read_readings
from fedphm.rul.data.records.stamps import check_stamped, read_stamps
from fedphm.source import Source
from fedphm.types import Array

log = logging.getLogger(__name__)

EventData = pd.DataFrame | Source | str | os.PathLike[str]

_BYTES_A_ROW = 90  # at the peak, with no reading in memory
_NO_READINGS = ("unit", "cycle", "time", "phase", "event", "failed", "rul")


def open_fleet(
    data: Source | pd.DataFrame, config: RulConfig, events: EventData | None = None
) -> LazyFleet:
    """Engines whose future is unknown. Of a data set's folder, the test engines.

    `events` takes the place of the source's own.
    """
    if isinstance(data, pd.DataFrame):
        source, table = Source(path=Path()), open_table(data, check=check_stamped)
    else:
        source, table = data, _open(locate(data, "test"))
    if not (events is None or isinstance(events, pd.DataFrame | Source)):
        events = Source(path=events)
    lives = Lives(_histories(table, source, events), source.age_from)
    fleet = _fleet(lives, config, source, labels.failures_so_far(lives, source.run_to_failure))
    return with_renewals(fleet, lives.renewals())


def read_histories(
    data: Source | pd.DataFrame, config: RulConfig, events: EventData | None = None
) -> Fleet:
    """`open_fleet`, all in memory and not yet screened."""
    return open_fleet(data, config, events).loaded()


def open_training(source: Source, config: RulConfig) -> LazyFleet:
    """Only the source's share of the engines, if it has one."""
    lives, failed = training_lives(source)
    histories, own = lives.histories, None
    if share := source.share:
        ages = lives.age[histories.last]
        own = assign_lives(histories.units, ages, config.partition, share.of) == share.index
    readings = read_readings(histories, config.settings, config.sensors, source, own)
    readings.check_usable(histories.table.name)
    return to_fleet(lives, readings, failed)


def read_training(source: Source, config: RulConfig) -> Fleet:
    """`open_training`, all in memory and not yet screened."""
    return open_training(source, config).loaded()


def inspect_training(source: Source, config: RulConfig) -> None:
    """Check all that does not depend on which settings and sensors a federation will name."""
    histories = training_lives(source)[0].histories
    table = histories.table
    usual = [column for column in (*config.settings, *config.sensors) if column in table]
    mapped = [column for column in table.aliases if column not in _NO_READINGS]
    table.require(mapped)
    check_distinct(table, list(dict.fromkeys(["unit", *table.aliases])))
    columns = list(dict.fromkeys([*map(column_key, usual), *mapped]))
    for _ in ColumnReader(histories, columns, source.model_copy(update={"valid": {}})):
        pass


def training_lives(source: Source) -> tuple[Lives, Array]:
    """The lives, and whether each ends in a failure."""
    source = locate(source, "train")
    if beside := labels_beside(source):
        raise DataError(
            f"{source.name} is a test set, with its labels in {beside.name}; train on another file"
        )
    lives = Lives(open_histories(source), source.age_from)
    if (failed := _failures(lives, source)) is None:
        raise DataError(
            f"{source.name} does not say which engines failed, and a history's last row is never "
            "taken for a failure. Add a `failed` column of 1 or 0, or a table of --events; or, if "
            "every history ends in a failure, pass --run-to-failure, or set run_to_failure = true "
            "under a node's [data]"
        )
    return lives, failed


def has_test(source: Source) -> bool:
    """Judged by names alone, so that a server never opens a file that nodes train on."""
    if not is_data_set(source):
        return bool(labels_beside(source))
    if holds(source, "test") and holds(source, "train") and source.event_source():
        log.warning("--events is of the training engines; test with --test and --test-events")
        return False
    return holds(source, "test")


def read_test(source: Source, config: RulConfig) -> Fleet:
    source = locate(source, "test")
    histories, beside = open_histories(source, "test"), labels_beside(source)
    lives = Lives(histories, source.age_from)
    if "rul" in histories.table:
        left = labels.labels_in_column(lives)
        if beside and (differ := left != labels.labels_in_file(histories, beside)).any():
            cause = f"has another rul in {beside.name}; keep one of the two"
            raise histories.refusal(
                histories.at_ends(np.flatnonzero(histories.latest)[differ]), cause
            )
    elif beside:
        left = labels.labels_in_file(histories, beside)
    elif (failed := _failures(lives, source)) is not None:
        return _fleet(lives, config, source, failed).loaded()
    else:
        raise DataError(
            f"{source.name} has no labels to test against; add a `rul` or a `failed` column, "
            "give its events, or name it test_NAME with a RUL_NAME file beside it"
        )
    fleet = _fleet(lives, config, source, known=histories.latest)
    return replace(fleet.take(np.flatnonzero(histories.latest)), left=left).loaded()


def open_histories(source: Source, role: Role = "train") -> Histories:
    """The source's rows, sorted into lives. No setting or sensor has been read yet."""
    return _histories(_open(locate(source, role)), source, training=role == "train")


def _open(source: Source) -> Table:
    events = source.event_source()
    apart = [events.path] if events and isinstance(events.path, Path) else []
    return open_table(source, headerless=CMAPSS_COLUMNS, check=_check_readings, apart=apart)


def _check_readings(table: Table) -> None:
    check_stamped(table)
    if "event" in table and set(table.columns) <= set(map(table.key, _NO_READINGS)):
        raise DataError(f"{table.name} holds events and no readings; give it with --events")


def _histories(
    table: Table,
    source: Source,
    given: Source | pd.DataFrame | None = None,
    *,
    training: bool = False,
) -> Histories:
    require_memory(len(table) * _BYTES_A_ROW, f"sorting {table.name}")
    ids, stamps = read_stamps(table, source.date_order)
    events, data = NO_EVENTS, source.event_source() if given is None else given
    if data is not None and (listing := open_events(data, source)):
        events = read_events(listing, source, ids, stamps)
        if training and not events:
            raise DataError(
                f"{listing.name} names none of the engines of {table.name}, such as {ids[0]}; "
                "check that the two tables belong together, and give an engine one id in both"
            )
    return sort_histories(table, ids, stamps, events)


def _failures(lives: Lives, source: Source) -> Array | None:
    return labels.failures(lives, source.run_to_failure, has_events=bool(source.event_source()))


def _fleet(lives: Lives, config: RulConfig, source: Source, known: Array) -> LazyFleet:
    readings = read_readings(lives.histories, config.settings, config.sensors, source)
    return to_fleet(lives, readings, known)
