"""Placeholders and absurd values among the settings. A rare one is real if the sensors answer."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.rul.screening.conditions import Usual
from fedphm.rul.screening.suspects import HUGE, carry_forward, is_code, is_unmistakable
from fedphm.types import Array

_COMMON = 0.05  # share of the rows, beyond which odd values are the setting's own
_ANSWERED = 1 / 3  # share of the sensors that move with a real setting


@dataclass(frozen=True)
class SettingNorms:
    """What is usual under any conditions. None for a fleet without settings."""

    settings: Usual | None = None
    sensors: Usual | None = None
    seldom_odd: Array | bool = True
    """(settings,)"""
    ordinary: Array | float = 0
    """(settings,) those of some row that is not suspect."""

    @classmethod
    def learn(cls, sample: Fleet) -> Self:
        if not sample.settings.size:
            return cls()
        nothing = sample.settings[:, :0]
        settings, sensors = (
            Usual.learn(nothing, each) for each in (sample.settings, sample.sensors)
        )
        odd, certain = _suspects(settings, sample.settings)
        sound = sample.settings[~(odd | certain).any(axis=1)]
        seldom = odd.sum(axis=0) <= _COMMON * len(odd)
        return cls(settings, sensors, seldom, sound[0] if len(sound) else 0)

    def wild(self, fleet: Fleet) -> Array:
        """(rows, settings)"""
        if not (self.settings and self.sensors):
            return np.zeros(fleet.settings.shape, bool)
        odd, certain = _suspects(self.settings, fleet.settings)
        if (wild := odd & self.seldom_odd).any():
            rows = np.flatnonzero(wild.any(axis=1))
            readings = fleet.sensors[rows]
            moved = self.sensors.unusual(self.sensors.residuals(readings[:, :0], readings))
            wild[rows[(moved & ~is_code(readings)).mean(axis=1) >= _ANSWERED]] = False
        return np.asarray(wild | certain)


def _suspects(usual: Usual, settings: Array) -> tuple[Array, Array]:
    """The unusual values that are codes or huge, and those that can be nothing but codes."""
    unusual = usual.unusual(usual.residuals(settings[:, :0], settings))
    odd, certain = unusual & (np.abs(settings) > HUGE * usual.size), unusual | np.isnan(usual.size)
    if certain.any():
        odd[unusual] |= is_code(settings[unusual])
        certain[certain] = is_unmistakable(settings[certain])
    return odd, certain


def without_settings(fleet: Fleet, wild: Array, stand_in: Array | float) -> Fleet:
    """A row with a wild setting loses its readings, and takes the settings of the row before.

    A life that has no sound settings at all takes `stand_in`.
    """
    if not wild.any():
        return fleet
    lost = wild.any(axis=1, keepdims=True)
    settings = carry_forward(fleet, np.where(lost, np.nan, fleet.settings))
    opening = np.flatnonzero(np.isnan(settings[:, 0]))  # rows with none before them take the next
    life = fleet.life[opening]
    following = fleet.first[life] + np.bincount(life)[life]
    settings[opening] = settings[np.minimum(following, fleet.last[life])]
    return replace(
        fleet,
        settings=np.where(np.isnan(settings), stand_in, settings),
        sensors=np.where(lost, np.nan, fleet.sensors),
        rejected=fleet.rejected + wild.sum(axis=1),
    )
