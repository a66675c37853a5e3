"""Where events fall among an engine's rows. An event follows the rows of its own cycle or day."""

from dataclasses import dataclass, replace

import numpy as np

from fedphm.errors import DataError
from fedphm.io.tables import DAY, Table
from fedphm.rul.data.records.events import Events, Kind
from fedphm.rul.data.records.stamps import Stamps, sort_key
from fedphm.types import Array

SLACK = 2 * DAY
"""How far two dates may be out of order, for time zones and for dates without a time."""


@dataclass(frozen=True)
class Timeline:
    """Events and rows as sort keys on one clock."""

    endings: Events
    """Failures and overhauls, in order. At one moment, a failure comes first."""
    ending_keys: Array
    maintenance_keys: Array
    row_keys: Array

    def endings_before(self) -> Array:
        """(rows,) how many of `endings` come before each row, those of earlier engines included."""
        return np.searchsorted(self.ending_keys, self.row_keys)


def timeline(table: Table, rows: Stamps, events: Events) -> Timeline:
    """By cycle, which is exact, unless only dates can place the events."""
    counted, dated = (
        not (np.isnan(ours).any() or np.isnan(theirs).any())
        for ours, theirs in ((events.cycle, rows.cycle), (events.seconds, rows.seconds))
    )
    if not dated or (counted and not len(events)):
        return _timeline(events, events.cycle, sort_key(rows.engine, rows.cycle))

    ends_of_days = events.seconds + (DAY - 1) * (events.seconds % DAY == 0)
    row_keys = sort_key(rows.engine, rows.seconds)
    if _count_restarts(rows, row_keys):  # so that an event's cycle could be of any life
        unplaced = replace(events, cycle=np.full(len(events), np.nan))
        return _timeline(unplaced, ends_of_days, row_keys)
    by_time = _timeline(events, ends_of_days, row_keys)
    if not counted:
        return by_time

    by_cycle = _timeline(events, events.cycle, sort_key(rows.engine, rows.cycle))
    least, most = (np.searchsorted(by_time.ending_keys, row_keys + s) for s in (-SLACK, SLACK))
    if (torn := np.clip(before := by_cycle.endings_before(), least, most) != before).any():
        raise DataError(
            f"{table.place(torn.argmax())} comes before its engine's failure or overhaul by cycle "
            "and after it by date, or the reverse; correct the event, or leave out its cycle"
        )
    return by_cycle


def _count_restarts(rows: Stamps, keys: Array) -> bool:
    order = np.lexsort((rows.cycle, keys))
    return bool(((np.diff(rows.cycle[order]) < -1) & (np.diff(rows.engine[order]) == 0)).any())


def _timeline(events: Events, moments: Array, row_keys: Array) -> Timeline:
    keys = sort_key(events.engine, moments)
    order = np.lexsort((events.kind, keys))
    ends = events.kind[order] != Kind.MAINTENANCE
    return Timeline(events[order[ends]], keys[order[ends]], keys[order[~ends]], row_keys)
