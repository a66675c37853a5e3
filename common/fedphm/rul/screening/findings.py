"""Everything that screening finds in a fleet, and the fleet without it."""

import logging
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fedphm.rul.config import RulConfig
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.screening.norms import without_readings
from fedphm.rul.screening.wild_settings import without_settings
from fedphm.types import Array

log = logging.getLogger(__name__)

_MOST_NAMED = 20
_WORDING = {
    "wild_settings": "settings are placeholders or absurd",
    "wild_sensors": "readings are placeholders or absurd",
    "frozen": "readings only repeat a frozen value",
}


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
    stand_in: Array | float
    """The settings for a life that has only wild ones."""

    def remove(self, fleet: Fleet) -> Fleet:
        """`fleet` without wild and frozen readings, and cut at unmarked overhauls."""
        fleet = without_settings(fleet, self.wild_settings, self.stand_in)
        fleet = without_readings(fleet, self.wild_sensors | self.frozen)
        if self.wild_sensors.any():
            fleet = replace(fleet, rejected=fleet.rejected + self.wild_sensors.sum(axis=1))
        return _cut(fleet, self.overhauls) if len(self.overhauls) else fleet


@dataclass
class Tally:
    """The findings of many batches, in brief."""

    counts: dict[str, int] = field(default_factory=dict)
    """Of the cells in each of the masks of `Findings`."""
    firsts: dict[str, tuple[int, str, str]] = field(default_factory=dict)
    """The column and the place of the first of them."""
    overhauls: list[tuple[str, str]] = field(default_factory=list)

    @classmethod
    def of(cls, fleet: Fleet, found: Findings) -> Self:
        tally = cls(overhauls=[_place(fleet, row) for row in found.overhauls])
        for kind in _WORDING:
            if count := int(np.count_nonzero(cells := getattr(found, kind))):
                row = int(cells.any(axis=1).argmax())
                tally.counts[kind] = count
                tally.firsts[kind] = int(cells[row].argmax()), *_place(fleet, row)
        return tally

    def add(self, later: Self) -> None:
        self.counts |= {kind: self.counts.get(kind, 0) + n for kind, n in later.counts.items()}
        self.firsts = later.firsts | self.firsts
        self.overhauls += later.overhauls

    def report(self, config: RulConfig, name: str) -> None:
        for kind, what in _WORDING.items():
            if kind in self.counts:
                columns = config.settings if kind == "wild_settings" else config.sensors
                column, unit, moment = self.firsts[kind]
                log.warning(
                    "%s: %d %s and count as missing, the first being %s of engine %s at %s",
                    *(name, self.counts[kind], what, columns[column], unit, moment),
                )
        for overhaul in self.overhauls[:_MOST_NAMED]:
            log.warning(
                "%s: engine %s reads like new from %s, so a new life starts there; "
                "record its overhaul, failure or wash as an event",
                *(name, *overhaul),
            )
        if (more := len(self.overhauls) - _MOST_NAMED) > 0:
            log.warning("%s: %d more suspected overhauls, which `fedphm check` lists", name, more)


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


def _place(fleet: Fleet, row: int) -> tuple[str, str]:
    """A row's engine, and its cycle or date as the records give it."""
    life = np.searchsorted(fleet.last, row)
    if fleet.in_days:
        return fleet.units[life], str(np.datetime64(int(fleet.time[row]), "D"))
    return fleet.units[life], f"cycle {fleet.cycle[row] + fleet.origin[life]:.0f}"
