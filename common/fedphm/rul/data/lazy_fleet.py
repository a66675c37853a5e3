"""A fleet whose readings are not in memory, so that it can be worked on a few engines at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from fedphm.io.tables import Column
from fedphm.rul.data.fleet import Fleet
from fedphm.types import Array


@dataclass(frozen=True, kw_only=True)
class LazyFleet(Fleet):
    """It has all of a fleet but `settings` and `sensors`, which have no columns until `loaded`."""

    of_rows = (*Fleet.of_rows, "at", "unread")

    setting_columns: Sequence[Column]
    sensor_columns: Sequence[Column]
    at: Array
    """(rows,) each row's place in those columns."""
    unread: Array
    """(rows,) whether the row has no readings, and only borrows the settings at its place."""

    def loaded(self) -> Fleet:
        in_a_run = len(self.at) and (np.diff(self.at) == 1).all()
        at = slice(self.at[0], self.at[-1] + 1) if in_a_run else self.at
        settings, sensors = (
            _gathered(columns, at, len(self.at))
            for columns in (self.setting_columns, self.sensor_columns)
        )
        settings[self.unread], sensors[self.unread] = np.nan_to_num(settings[self.unread]), np.nan
        given: dict[str, Any] = {each.name: getattr(self, each.name) for each in fields(Fleet)}
        given.update(settings=settings, sensors=sensors)
        return Fleet(**given)


def _gathered(columns: Sequence[Column], at: Array | slice, rows: int) -> Array:
    values = np.empty((len(columns), rows))
    for index, column in enumerate(columns):
        values[index] = column().to_numpy()[at]
    return values.T
