"""The least error that any model can have on a fleet of `long_lives`: that of the posterior mean.

It knows what no model does: the simulator's law of wear, its priors, and each engine's fault.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from fedphm.rul.config import CMAPSS_COLUMNS, CMAPSS_SENSORS
from fedphm.rul.data.simulator import engine

PACES = np.arange(41, 60, 2)  # as in `engine.wear`
MOST_WHEN_NEW = 0.15


def rmse(file, cap):
    """At every cycle of the engines in `file`, which have all failed."""
    fleet = pd.read_parquet(file)
    rng = np.random.default_rng(0)
    lives, prior = np.unique([engine.lifetime(rng) for _ in range(200_000)], return_counts=True)
    stretch = len(fleet) / fleet["unit"].nunique() / np.average(lives, weights=prior)
    errors = [
        _forecasts(*_wear(rows), lives, prior, stretch, cap)
        - np.arange(len(rows))[::-1].clip(max=cap)
        for _, rows in fleet.groupby("unit")
    ]
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def _wear(rows):
    """Each flight's wear as its sensors show it, and the noise on that."""
    settings, noisy = rows[list(CMAPSS_COLUMNS[2:5])].to_numpy(), engine.NOISE > 0
    regime = np.abs(settings[:, None] - engine.REGIMES).sum(axis=2).argmin(axis=1)
    moved = rows[list(CMAPSS_SENSORS)].to_numpy() - engine.BY_REGIME[regime]
    moved, faults = (each[:, noisy] / engine.NOISE[noisy] for each in (moved, engine.FAULTS))
    fault = faults[np.linalg.norm(faults - moved[-1], axis=1).argmin()]
    return moved @ fault / (fault @ fault), 1 / np.linalg.norm(fault)


def _forecasts(wear, noise, lives, prior, stretch, cap):
    """Over (cycles, lives, paces). Wear is linear in its level when new, which integrates out."""
    left = np.rint(lives * stretch) - np.arange(1, len(wear) + 1)[:, None]
    grown = np.exp(-left.clip(0.01)[..., None] / stretch / PACES)
    rest, room = (wear[:, None, None] - grown) / noise, (1 - grown) / noise
    squares, products, precision = (each.cumsum(0) for each in (rest**2, rest * room, room**2))
    level, sureness = products / precision, np.sqrt(precision)
    misfit = squares - products * level
    in_range = ndtr((MOST_WHEN_NEW - level) * sureness) - ndtr(-level * sureness)
    likely = np.exp((misfit.min(axis=(1, 2), keepdims=True) - misfit) / 2) * in_range / sureness
    weights = likely.sum(axis=2) * prior * (left >= 0)
    return np.average(left.clip(max=cap), axis=1, weights=weights)
