"""Lives and their readings, put together as a fleet."""

from dataclasses import replace
from typing import Any

import numpy as np

from fedphm.io.tables import DAY
from fedphm.rul.data.lazy_fleet import LazyFleet
from fedphm.rul.data.records.lives import Lives, Renewals
from fedphm.rul.data.records.nasa import nasa_role
from fedphm.rul.data.records.readings import Readings
from fedphm.types import Array


def to_fleet(lives: Lives, readings: Readings, known: Array) -> LazyFleet:
    """Of the lives that `readings` has rows of."""
    histories, kept = lives.histories, readings.kept
    lengths = histories.lengths
    if not isinstance(kept, slice):
        lengths = np.bincount(histories.life[kept], minlength=len(lengths))
    read, seconds = lengths > 0, histories.seconds[kept]
    return LazyFleet(
        units=histories.units[read],
        lengths=lengths[read],
        left=np.where(known & ~lives.failed, 0.0, lives.left)[read],  # a mark is of its own row
        known=known[read],
        cycle=lives.age[kept],
        settings=np.empty((len(seconds), 0)),
        sensors=np.empty((len(seconds), 0)),
        origin=lives.origin[read],
        phase=histories.phase[kept],
        time=seconds if np.isnan(seconds).all() else seconds / DAY,
        maintained=lives.maintained[kept],
        rejected=readings.rejected,
        in_days=histories.in_days,
        lacks_settings=readings.lacks_settings,
        one_life_each=histories.table.headerless and bool(nasa_role(histories.table.name)),
        setting_columns=readings.settings,
        sensor_columns=readings.sensors,
        at=readings.at,
        unread=readings.unread,
    )


def with_renewals(fleet: LazyFleet, renewals: Renewals) -> LazyFleet:
    """With a life of one empty row, at age 0, for each engine that is fresh from an overhaul.

    Its last readings are of the life before, and would make it the most urgent of the fleet.
    """
    if not (after := renewals.after).size:
        return fleet
    last = fleet.last[after]
    of_lives: dict[str, Any] = {"units": fleet.units[after], "lengths": 1, "suspected": False}
    of_lives |= {"left": renewals.left, "known": renewals.failed, "origin": renewals.origin}
    of_rows = {name: getattr(fleet, name)[last] for name in fleet.of_rows}
    of_rows |= {"cycle": 0, "maintained": 0, "rejected": 0, "time": renewals.time, "unread": True}
    grown: dict[str, Any] = {
        name: np.insert(getattr(fleet, name), places + 1, values, axis=0)
        for places, new in ((after, of_lives), (last, of_rows))
        for name, values in new.items()
    }
    return replace(fleet, **grown)
