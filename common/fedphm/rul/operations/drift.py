"""Whether a fleet's recent readings are still like those that the model trained on."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from fedphm.rul.data.fleet import Fleet
from fedphm.rul.forecast_table import latest_rows
from fedphm.rul.models.base import RulModel

_RECENT = 0.2  # time scales
_USUAL = 1.5  # a fleet's being young or worn moves its median engine by less


class Drift(BaseModel):
    """Of the median engine from the training data's average, corrected for conditions."""

    sensor: str
    shift: float = Field(description="In standard deviations of the training data.")
    moved: float = Field(description="In the sensor's own units.")
    drifted: bool


def sensor_drift(model: RulModel, fleet: Fleet, names: Mapping[str, str]) -> list[Drift]:
    """The furthest first, over the engines in service. If there are none, over whole lives."""
    in_service = np.zeros(len(fleet.units), bool)
    in_service[fleet.life[latest_rows(fleet)]] = True
    if (in_service := in_service & ~fleet.known).any():
        since = fleet.cycle[fleet.last] - _RECENT * model.time_scale
        fleet = fleet.thin(fleet.cycle > fleet.by_row(np.where(in_service, since, np.inf)))
    points, regime, _ = model.scaling.place(fleet)
    moved = model.scaling.residuals(fleet, points, regime)
    shifts, moves = (
        pd.DataFrame(values).groupby(fleet.life).median().median()
        for values in (moved / model.scaling.sensors.scale[regime], moved)
    )
    usual = _USUAL + 2 / np.sqrt(len(fleet.units))
    found = [
        Drift(sensor=names.get(name, name), shift=shift, moved=move, drifted=abs(shift) > usual)
        for name, shift, move in zip(model.config.sensors, shifts, moves, strict=True)
        if np.isfinite(shift)
    ]
    return sorted(found, key=lambda each: -abs(each.shift))
