"""What is usual in a fleet. It is learned once, so an engine is judged alike in any batch."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.rul.screening.conditions import Usual
from fedphm.rul.screening.frozen import chance_of_repeat, frozen_readings
from fedphm.rul.screening.overhauls import noise_of
from fedphm.rul.screening.suspects import SAMPLE
from fedphm.rul.screening.wild_sensors import SensorNorms
from fedphm.rul.screening.wild_settings import SettingNorms, without_settings
from fedphm.types import Array

_MOST_ROWS = 150_000
_FEWEST_LIVES = 200
_STRETCH = 48  # rows, since a reading is judged by its neighbours


def sample_of(fleet: Fleet) -> Fleet:
    """All of a small fleet. Of a large one, some of the lives, and of long lives some stretches."""
    if (rows := len(fleet.cycle)) <= _MOST_ROWS:
        return fleet.loaded()
    rng, lives = np.random.default_rng(0), len(fleet.units)
    chosen = rng.permutation(lives)[: max(_FEWEST_LIVES, lives * _MOST_ROWS // rows)]
    share, kept = _MOST_ROWS / fleet.lengths[chosen].sum(), np.zeros(rows, bool)
    for first, length in zip(fleet.first[chosen], fleet.lengths[chosen], strict=True):
        stretches = rng.random(length // _STRETCH + 1) < share
        stretches[0] = True  # which shows the engine when new
        kept[first : first + length] = np.repeat(stretches, _STRETCH)[:length]
    if fleet.phase.any():
        for phase in np.flatnonzero(np.bincount(fleet.phase)):
            own = fleet.phase == phase
            if np.count_nonzero(own & kept) < SAMPLE:
                kept[np.flatnonzero(own)[:SAMPLE]] = True
    return fleet.thin(kept).loaded()


class Verdicts(NamedTuple):
    """Arrays have a row for each of the fleet's, and a column for each setting or sensor."""

    wild_settings: Array
    wild_sensors: Array
    frozen: Array
    readings: Array
    """The others, less what conditions explain, in standard deviations of their noise."""


@dataclass(frozen=True)
class Norms:
    """Of one phase of flight. Each is learned from what those before it have left."""

    settings: SettingNorms
    chance_of_repeat: Array
    sensors: SensorNorms
    noise: Array

    @classmethod
    def learn(cls, sample: Fleet) -> Self:
        settings = SettingNorms.learn(sample)
        sample = without_settings(sample, settings.wild(sample), settings.ordinary)
        chance = chance_of_repeat(sample)
        sample = without_readings(sample, frozen_readings(sample, chance))
        usual = Usual.learn(sample.settings, sample.sensors)
        residuals = usual.residuals(sample.settings, sample.sensors)
        sensors = SensorNorms.learn(sample, usual, residuals)
        residuals[sensors.wild(sample, residuals)] = np.nan
        return cls(settings, chance, sensors, noise_of(usual, residuals))

    def judge(self, fleet: Fleet) -> Verdicts:
        wild_settings = self.settings.wild(fleet)
        fleet = without_settings(fleet, wild_settings, self.settings.ordinary)
        fleet = without_readings(fleet, frozen := frozen_readings(fleet, self.chance_of_repeat))
        residuals = self.sensors.usual.residuals(fleet.settings, fleet.sensors)
        if (wild := self.sensors.wild(fleet, residuals)).any():
            residuals[wild] = np.nan
        residuals /= self.noise
        return Verdicts(wild_settings, wild, frozen, residuals)


def without_readings(fleet: Fleet, lost: Array) -> Fleet:
    return replace(fleet, sensors=np.where(lost, np.nan, fleet.sensors)) if lost.any() else fleet
