"""Lives and their readings, put together as a `Fleet`."""

from dataclasses import replace
from typing import Any

import numpy as np

from fedphm.io.tables import DAY
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.data.records.lives import Lives, Renewals
from fedphm.rul.data.records.readings import Readings
from fedphm.types import Array


def to_fleet(lives: Lives, readings: Readings, known: Array) -> Fleet:
    histories, kept = lives.histories, readings.kept
    return Fleet(
        units=histories.units,
        lengths=np.bincount(histories.life[kept]),
        left=np.where(known & ~lives.failed, 0.0, lives.left),  # a mark is of its own row
        known=known,
        cycle=lives.age[kept],
        settings=readings.settings,
        sensors=readings.sensors,
        origin=lives.origin,
        phase=histories.phase[kept],
        time=histories.seconds[kept] / DAY,
        maintained=lives.maintained[kept],
        rejected=readings.rejected,
        in_days=histories.in_days,
        lacks_settings=readings.lacks_settings,
    )


def with_renewals(fleet: Fleet, renewals: Renewals) -> Fleet:
    """With a life of one empty row, at age 0, for each engine that is fresh from an overhaul.

    Its last readings are of the life before, and would make it the most urgent of the fleet.
    """
    if not (after := renewals.after).size:
        return fleet
    last = fleet.last[after]
    of_lives: dict[str, Any] = {"units": fleet.units[after], "lengths": 1, "suspected": False}
    of_lives |= {"left": renewals.left, "known": renewals.failed, "origin": renewals.origin}
    of_rows: dict[str, Any] = {"cycle": 0, "sensors": np.nan, "maintained": 0, "rejected": 0}
    of_rows |= {"settings": fleet.settings[last], "phase": fleet.phase[last], "time": renewals.time}
    grown: dict[str, Any] = {
        name: np.insert(getattr(fleet, name), places + 1, values, axis=0)
        for places, new in ((after, of_lives), (last, of_rows))
        for name, values in new.items()
    }
    return replace(fleet, **grown)
