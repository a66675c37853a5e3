"""Everything that screening finds in a fleet, and the fleet without it."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from fedphm.rul.config import RulConfig
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.screening.conditions import usual_readings
from fedphm.rul.screening.frozen import frozen_readings
from fedphm.rul.screening.overhauls import in_noise_units, unmarked_overhauls
from fedphm.rul.screening.suspects import carry_forward
from fedphm.rul.screening.wild import wild_sensors, wild_settings
from fedphm.types import Array

log = logging.getLogger(__name__)

_MOST_NAMED = 20


@dataclass(frozen=True)
class Findings:
    wild_settings: Array
    """(rows, settings) placeholders and absurd values."""
    wild_sensors: Array
    """(rows, sensors)"""
    frozen: Array
    """(rows, sensors) repeats of a reading that should have varied."""
    overhauls: Array
    """The rows at which a new life seems to begin, in order."""


def screen(fleet: Fleet, config: RulConfig, name: str) -> Fleet:
    """Without wild and frozen readings, and cut at unmarked overhauls. A clean fleet is itself."""
    found = examine(fleet)
    _report(fleet, found, config, name)
    if found.wild_settings.any():
        fleet = _without_settings(fleet, found.wild_settings)
    if (lost := found.wild_sensors | found.frozen).any():
        rejected = fleet.rejected + found.wild_sensors.sum(axis=1)
        fleet = replace(fleet, sensors=np.where(lost, np.nan, fleet.sensors), rejected=rejected)
    return _cut(fleet, found.overhauls) if len(found.overhauls) else fleet


def examine(fleet: Fleet) -> Findings:
    if fleet.phase.any():
        wild_set = np.zeros(fleet.settings.shape, bool)
        wild, frozen = np.zeros((2, *fleet.sensors.shape), bool)
        readings = np.empty(fleet.sensors.shape, np.float32)
        for phase in np.unique(fleet.phase):  # take-off is compared with take-off
            rows = fleet.phase == phase
            wild_set[rows], wild[rows], frozen[rows], readings[rows] = _judge(fleet.thin(rows))
    else:
        wild_set, wild, frozen, readings = _judge(fleet)
    overhauls = np.zeros(0, int) if fleet.one_life_each else unmarked_overhauls(fleet, readings)
    return Findings(wild_set, wild, frozen, overhauls)


def _judge(fleet: Fleet) -> tuple[Array, Array, Array, Array]:
    """The wild settings, wild readings and frozen ones, and the rest in units of their noise."""
    if (wild_set := wild_settings(fleet)).any():
        fleet = _without_settings(fleet, wild_set)
    if (frozen := frozen_readings(fleet)).any():
        fleet = replace(fleet, sensors=np.where(frozen, np.nan, fleet.sensors))
    usual = usual_readings(fleet.settings, fleet.sensors)
    wild = wild_sensors(fleet, usual)
    usual.residuals[wild] = np.nan
    return wild_set, wild, frozen, in_noise_units(fleet, usual)


def _without_settings(fleet: Fleet, wild: Array) -> Fleet:
    """A row with a wild setting loses its readings, and takes the settings of the row before."""
    lost = wild.any(axis=1, keepdims=True)
    settings = carry_forward(fleet, np.where(lost, np.nan, fleet.settings))
    opening = np.isnan(settings[:, 0])  # rows with none before them take the next
    if len(sound := np.flatnonzero(~opening)):
        following = np.searchsorted(sound, np.flatnonzero(opening)).clip(max=len(sound) - 1)
        settings[opening] = settings[sound[following]]
    return replace(
        fleet,
        settings=np.nan_to_num(settings),
        sensors=np.where(lost, np.nan, fleet.sensors),
        rejected=fleet.rejected + wild.sum(axis=1),
    )


def _cut(fleet: Fleet, overhauls: Array) -> Fleet:
    """Why an earlier life ended is unknown, so it is censored."""
    starts = np.zeros(len(fleet.cycle), bool)
    starts[overhauls] = True
    lives = fleet.cut(starts)
    renewed = starts[lives.first]
    ended = np.roll(renewed, -1)
    age = np.where(renewed, lives.cycle[lives.first] - 1, 0)
    washes = np.where(renewed, lives.maintained[lives.first], 0)
    return replace(
        lives,
        left=np.where(ended, 0, lives.left),
        known=lives.known & ~ended,
        suspected=lives.suspected | renewed,
        origin=lives.origin + age,
        cycle=lives.cycle - lives.by_row(age),
        maintained=lives.maintained - lives.by_row(washes),
    )


def place(fleet: Fleet, row: int) -> tuple[str, str]:
    """A row's engine, and its cycle or date as the records give it."""
    life = np.searchsorted(fleet.last, row)
    if fleet.in_days:
        return fleet.units[life], str(np.datetime64(int(fleet.time[row]), "D"))
    return fleet.units[life], f"cycle {fleet.cycle[row] + fleet.origin[life]:.0f}"


def _report(fleet: Fleet, found: Findings, config: RulConfig, name: str) -> None:
    for cells, columns, what in (
        (found.wild_settings, config.settings, "settings are placeholders or absurd"),
        (found.wild_sensors, config.sensors, "readings are placeholders or absurd"),
        (found.frozen, config.sensors, "readings only repeat a frozen value"),
    ):
        if count := np.count_nonzero(cells):
            row, column = divmod(int(cells.argmax()), len(columns))
            log.warning(
                "%s: %d %s and count as missing, the first being %s of engine %s at %s",
                *(name, count, what, columns[column], *place(fleet, row)),
            )
    for row in found.overhauls[:_MOST_NAMED]:
        log.warning(
            "%s: engine %s reads like new from %s, so a new life starts there; "
            "record its overhaul, failure or wash as an event",
            *(name, *place(fleet, row)),
        )
    if (more := len(found.overhauls) - _MOST_NAMED) > 0:
        log.warning("%s: %d more suspected overhauls, which `fedphm check` lists", name, more)
