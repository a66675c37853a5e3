"""A node's histories as they might have been: begun mid-life, sparse, slower, or worn otherwise.

The trend model trains on a fresh draw of these each round. That teaches it the records that real
fleets have, and keeps it from knowing its few engines by heart.
"""

from dataclasses import replace

import numpy as np

from fedphm.rul.models.trend.wear import Wear
from fedphm.types import Array

_MID_LIFE = 0.6  # share of engines whose record is broken off and begun again
_BREAKS = 2  # in such a record, on average
_SPARSE = 0.15  # share of engines with rows left out
_SPARSEST = 0.1  # share of rows that such an engine keeps, at least
_UNCOUNTED = 0.1  # share of mid-life records that count cycles from their own start
_CARRIED_ON = 0.04  # share of records whose count carries on from an earlier life
_YOUNG_CARRIED_ON = 0.6  # added to that, if no life has been seen to end
# The standard deviation of the log of the factor on an engine's time. More suits a young fleet
# whose long lives wear slowly, and makes forecasts too late in one whose wear only sets in later.
_STRETCH = 0.09
_CROWDED_GAINS, _MOST_CROWDED = (0.027, 0.27), 3  # of the health index and the others
_YOUNG_GAIN = 0.45  # of the health index, if no life has been seen to end


def vary_records(wear: Wear, rng: np.random.Generator, life: float, unseen: float = 0) -> Wear:
    """`life` is a typical one, and `unseen` the share of lives that outlast all records.

    The larger that share, the less age can tell.
    """
    engines, rows = len(wear.units), len(wear.cycle)
    density = np.where(rng.random(engines) < _SPARSE, _SPARSEST ** rng.random(engines), 1)
    wear = wear.thin((rng.random(rows) < wear.by_row(density)) | (wear.seen == 1))

    chance = (rng.random(engines) < _MID_LIFE) * _BREAKS / wear.lengths
    wear = wear.cut(rng.random(len(wear.cycle)) < wear.by_row(chance))

    records = len(wear.units)
    origin = np.where(rng.random(records) < _UNCOUNTED, wear.cycle[wear.first], 1)
    stretch = rng.lognormal(0, _STRETCH, records)
    cycle = 1 + (wear.cycle - wear.by_row(origin)) * wear.by_row(stretch)
    earlier = rng.uniform(0.5, 2, records) * life
    cycle += wear.by_row(earlier * (rng.random(records) < _CARRIED_ON + _YOUNG_CARRIED_ON * unseen))
    # Rows a cycle stay as they were, or they would give the stretch away.
    merged = wear.merged * wear.by_row(stretch)
    return replace(wear, cycle=cycle, left=wear.left * stretch, merged=merged)


def gain_spreads(signals: int, failures: Array, unseen: float) -> Array:
    """For `vary_signals`. Gains blur what a level means, so they vary only as far as needed.

    That is further where there are many signals for the failures, since these then tell engines
    apart, and where few lives have been seen to their end.
    """
    crowding = min((signals - 1) ** 2 / float(failures), _MOST_CROWDED)
    return np.asarray(crowding * np.array(_CROWDED_GAINS) + [unseen**2 * _YOUNG_GAIN, 0])


def vary_signals(wear: Wear, rng: np.random.Generator, spreads: tuple[float, float]) -> Wear:
    """Each record's signals times random gains: the health index about zero, others their mean.

    `spreads` are the standard deviations of the log of the gains, for those two.
    """
    others: Array = np.arange(wear.sensors.shape[1]) > 0
    gains = rng.lognormal(0, np.where(others, *spreads[::-1]), (len(wear.units), len(others)))
    centre = wear.sensors.mean(axis=0) * others
    return replace(wear, sensors=centre + (wear.sensors - centre) * wear.by_row(gains))
