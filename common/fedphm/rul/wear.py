"""Finding the few mixtures of sensors that show wear, from pooled sums.

Wear moves slowly and noise does not, so the mixtures sought are those that vary most over the fleet
for how much they vary from one row to the next: slow feature analysis (Wiskott and Sejnowski,
2002). Each regime has its own mixing weights, which lines the regimes up with each other even when
different fleets supplied their z-scores.
"""

import math

import numpy as np

from fedphm.errors import FederationError
from fedphm.rul.fleet import Fleet
from fedphm.rul.scaling import FAR, Scores
from fedphm.sums import Array, Arrays, Schema, per_row

_MOST_SIGNALS = 12
_LEAST_SLOWNESS = 1.5  # a fainter signal mostly helps the network to tell its few engines apart
_MOST_WEIGHTS = 512  # of one signal; past this, all regimes share theirs
_SHARED_PULL = 50  # rows' worth of pull on a regime's weights towards those of the others
_LEAST_NOISE = 1e-4  # as a variance of z-scores: a constant sensor is not infinitely clean


def pair_schema(regimes: int, sensors: int) -> Schema:
    """Products of scores, each with a 1 appended: within a row, and of a row with the next."""
    width = sensors + 1
    groups = regimes if regimes * width <= _MOST_WEIGHTS else 1
    return {
        "within": per_row(groups, width, width, low=-2 * FAR**2, high=2 * FAR**2),
        "across": per_row(groups, groups, width, width, low=-(FAR**2), high=FAR**2),
    }


def pair_sums(fleet: Fleet, scores: Scores, regimes: int, min_rows: int) -> Arrays:
    """Sums over pairs of successive rows, less any change of regime seen under `min_rows` times."""
    schema = pair_schema(regimes, scores.sensors.shape[1])
    within, across = np.zeros(schema["within"].shape), np.zeros(schema["across"].shape)
    group = scores.regime % len(within)
    values = np.column_stack([scores.sensors, np.ones(len(group))])
    later = np.flatnonzero((fleet.seen > 1) & scores.usable & np.roll(scores.usable, 1))
    change = group[later - 1] * len(within) + group[later]
    for code in np.flatnonzero(np.bincount(change) >= min_rows):
        (before, after), rows = divmod(code, len(within)), later[change == code]
        first, second = values[rows - 1], values[rows]
        within[before] += first.T @ first
        within[after] += second.T @ second
        across[before, after] = first.T @ second
    return {"within": within, "across": across}


def find_mixtures(totals: Arrays) -> Array:
    """(groups, sensors + 1, signals), slowest first, each scaled so that its noise is 1."""
    groups, width, _ = totals["within"].shape
    size, rows = groups * width, totals["within"][:, -1, -1].sum()
    if rows < 1:
        raise FederationError(
            "--model trend needs histories of successive rows, and no node has enough to report on"
        )
    squares = np.einsum("gh,gij->gihj", np.eye(groups), totals["within"]).reshape(size, size) / rows
    lagged = totals["across"].transpose(0, 2, 1, 3).reshape(size, size) / rows
    mean = totals["within"][:, -1].ravel() / rows
    spread = squares - np.outer(mean, mean)
    unshared = np.kron(np.eye(groups) - 1 / groups, np.eye(width))
    noise = squares - lagged - lagged.T + _SHARED_PULL / rows * unshared

    variances, axes = np.linalg.eigh(noise)
    whiten = axes / np.sqrt(np.maximum(variances, 0) + _LEAST_NOISE)
    slowness, directions = np.linalg.eigh(whiten.T @ spread @ whiten)
    by_chance = 1 + 4 * math.sqrt(size / rows)  # twice the excess that pure noise reaches
    signals = np.clip((slowness > max(by_chance, _LEAST_SLOWNESS)).sum(), 1, _MOST_SIGNALS)
    mixtures = whiten @ directions[:, ::-1][:, :signals]
    mixtures *= np.sign(mixtures[np.abs(mixtures).argmax(axis=0), np.arange(signals)])
    return np.asarray(mixtures.reshape(groups, width, signals))


def wear_signals(scores: Scores, mixtures: Array) -> Array:
    """(rows, signals)"""
    signals = np.empty((len(scores.regime), mixtures.shape[-1]))
    group = scores.regime % len(mixtures)
    for index, mixture in enumerate(mixtures):
        rows = group == index
        signals[rows] = scores.sensors[rows] @ mixture[:-1] + mixture[-1]
    return signals
