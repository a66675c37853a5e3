"""A node's histories as they might have been recorded: begun mid-life, sparse, or slower to wear.

The trend model trains on a fresh draw of these each round. That teaches it the records that real
fleets have, and keeps it from knowing its few engines by heart.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from fedphm.rul.data.fleet import Fleet

AnyFleet = TypeVar("AnyFleet", bound=Fleet)

_MID_LIFE = 0.5  # share of engines whose record is broken off and begun again
_BREAKS = 2  # in such a record, on average
_SPARSE = 0.15  # share of engines with rows left out
_SPARSEST = 0.1  # share of rows that such an engine keeps, at least
_UNCOUNTED = 0.1  # share of mid-life records that count cycles from their own start
_CARRIED_ON = 0.04  # share of records whose count carries on from an earlier life
_STRETCH = 0.15  # standard deviation of the log of the factor on an engine's time


def augment(fleet: AnyFleet, rng: np.random.Generator, unseen: float = 0) -> AnyFleet:
    """`unseen` is the share of lives that outlast all records. The more, the less age can tell."""
    engines, rows = len(fleet.units), len(fleet.cycle)
    density = np.where(rng.random(engines) < _SPARSE, _SPARSEST ** rng.random(engines), 1)
    fleet = fleet.thin((rng.random(rows) < fleet.by_row(density)) | (fleet.seen == 1))

    chance = (rng.random(engines) < _MID_LIFE) * _BREAKS / fleet.lengths
    fleet = fleet.cut(rng.random(len(fleet.cycle)) < fleet.by_row(chance))

    records = len(fleet.units)
    origin = np.where(rng.random(records) < _UNCOUNTED, fleet.cycle[fleet.first], 1)
    stretch = rng.lognormal(0, _STRETCH + unseen / 4, records)
    cycle = 1 + (fleet.cycle - fleet.by_row(origin)) * fleet.by_row(stretch)
    earlier = rng.uniform(0.5, 2, records) * np.median(fleet.cycle[fleet.last] + fleet.left)
    cycle += fleet.by_row(earlier * (rng.random(records) < _CARRIED_ON + unseen / 4))
    return replace(fleet, cycle=cycle, left=fleet.left * stretch)
