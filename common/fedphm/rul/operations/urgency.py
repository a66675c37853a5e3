"""Which engines need attention, by their chance of failing within a horizon."""

from typing import Literal

import numpy as np

from fedphm.rul.models.base import RulModel
from fedphm.types import Array

URGENT = 0.5
WATCH = 0.05

Status = Literal["urgent", "check", "watch", "healthy", "failed"]
"""In the order in which they need attention. `check` is for a forecast that is in doubt."""

DOUBTS = ("stale", "out_of_range", "bad_readings", "suspected_overhaul", "beyond_experience")
"""The notes under which a forecast cannot be taken at its word."""

_ROUND_NUMBERS = np.outer(10.0 ** np.arange(-2, 7), [1, 1.5, 2, 3, 5, 7.5]).ravel().round(3)


def usual_horizon(model: RulModel) -> float:
    """A round number near a quarter of the model's reach: 30 cycles for NASA's engines."""
    return round_number(model.horizon / 4)


def round_number(near: float) -> float:
    return float(_ROUND_NUMBERS[np.abs(np.log(_ROUND_NUMBERS / near)).argmin()])


def statuses(risk: Array, in_doubt: Array, failed: Array) -> Array:
    """A doubt never hides a warning, and never passes for health."""
    cases = {"failed": failed, "urgent": risk >= URGENT, "check": in_doubt, "watch": risk >= WATCH}
    return np.select(list(cases.values()), list(cases), "healthy")
