"""What each sensor usually reads under a row's settings, learned from the rows at hand.

One regression on radial basis functions serves a few regimes and continuous conditions alike.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedphm.rul.screening.suspects import (
    FEWEST,
    HUGE,
    is_code,
    is_unmistakable,
    median,
    quantiles,
    resolution,
    sample_rows,
    usual_size,
)
from fedphm.types import Array

UNUSUAL = 1.5
"""Widths of the usual readings. If noise is normal, a width is 3.3 standard deviations."""

_MOST_CENTRES, _MOST_FITS = 32, 4
_BLUNT = 0.25  # added to a squared distance, which rounds off the tip of its cone
_LEAST_WIDTH = 1 / 300  # of a reading's size
_RIDGE = 1e-6
_SAME_REGIME = 0.02  # of a setting's range
_CHUNK = 8192


@dataclass(frozen=True)
class Basis:
    low: Array
    span: Array
    centres: Array
    """(centres, settings), spread as far apart as the settings go."""
    reach: Array
    """(centres,) how near each a row must be for its conditions to be well known."""

    @classmethod
    def covering(cls, settings: Array) -> Self:
        low, span = settings.min(axis=0), np.ptp(settings, axis=0)
        span = np.where(span > 0, span, np.inf)
        points = (settings - low) / span
        chosen, nearest = [0], np.zeros(len(points), int)
        distance = np.linalg.norm(points - points[0], axis=1)
        while len(chosen) < min(_MOST_CENTRES, len(points) // 4) and distance.max() > _SAME_REGIME:
            chosen.append(int(distance.argmax()))
            to_new = np.linalg.norm(points - points[chosen[-1]], axis=1)
            nearest[to_new < distance] = len(chosen) - 1
            distance = np.minimum(distance, to_new)
        visited = np.bincount(nearest) >= FEWEST
        return cls(low, span, points[chosen], np.where(visited, distance.max() + _SAME_REGIME, -1))

    def __call__(self, settings: Array) -> Array:
        """(rows, features)"""
        points = ((settings - self.low) / self.span).T
        bumps = np.sqrt(self._squared_distances(points) + _BLUNT)
        return np.vstack([np.ones(len(settings)), points, bumps]).T

    def knows(self, settings: Array) -> Array:
        squares = self._squared_distances(((settings - self.low) / self.span).T)
        return np.asarray((np.sqrt(np.abs(squares)) <= self.reach[:, None]).any(axis=0))

    def _squared_distances(self, points: Array) -> Array:
        """(centres, rows) for `points` (settings, rows)."""
        squares = (-2 * self.centres) @ points
        squares += (self.centres**2).sum(axis=1, keepdims=True)
        squares += np.square(points).sum(axis=0)
        return np.asarray(squares)


@dataclass(frozen=True)
class Usual:
    """The ordinary readings of each column."""

    basis: Basis
    weights: Array
    """(features, columns)"""
    width: Array
    """(columns,) the range of nine tenths of the residuals, so of noise and most wear together."""
    size: Array
    """(columns,) the magnitude of a reading. NaN if there are too few to tell."""
    step: Array
    """(columns,) the least change that means anything."""

    @classmethod
    def learn(cls, settings: Array, values: Array) -> Self:
        rows = sample_rows(len(values))
        basis, sample = Basis.covering(settings[rows]), values[rows]
        features, size = basis(settings[rows]), usual_size(sample)

        certain = is_unmistakable(sample)
        suspect = is_code(sample) | (np.abs(sample) > HUGE * size)
        suspect &= ~_explained(features, suspect & ~certain) | certain
        sample = np.where(suspect, np.nan, sample)
        size = quantiles(np.abs(sample), 0.9)[0]
        size[np.isfinite(sample).sum(axis=0) < FEWEST] = np.nan
        step = resolution(sample)

        level, trusted = median(sample), np.isfinite(sample)
        for _ in range(_MOST_FITS):  # each leaves out whatever the last could not come near
            weights = _fit(features, sample - level, trusted)
            misfit = sample - level - features @ weights
            low, middle, high = quantiles(misfit, 0.05, 0.5, 0.95)
            width = np.maximum(high - low, np.maximum(step, size * _LEAST_WIDTH))
            trusted, before = np.abs(misfit - middle) < UNUSUAL * width, trusted
            if (trusted == before).all():
                break
        weights[0] += level + middle
        return cls(basis, weights, width, size, step)

    def residuals(self, settings: Array, values: Array) -> Array:
        """(rows, columns) each reading less what its conditions explain."""
        residuals = np.empty(values.shape, np.float32, "F")
        for start in range(0, len(values), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            expected = self.weights.T @ self.basis(settings[chunk]).T
            residuals[chunk] = np.subtract(values[chunk].T, expected, out=expected).T
        return residuals

    def unusual(self, residuals: Array) -> Array:
        limit = (UNUSUAL * self.width).astype(np.float32)
        return np.asarray((residuals > limit) | (residuals < -limit))


def _explained(features: Array, suspect: Array) -> Array:
    """(columns,) whether the suspect values belong to certain conditions, as a shut valve's 0."""
    misfit = suspect - features @ _fit(features, suspect.astype(float), np.ones_like(suspect))
    return np.asarray((suspect.sum(axis=0) >= 3) & (misfit.var(axis=0) < suspect.var(axis=0) / 5))


def _fit(features: Array, targets: Array, used: Array) -> Array:
    """(features, columns) least-squares weights, each column from its own `used` rows."""
    gram = features.T @ features + _RIDGE * np.eye(features.shape[1])
    grams = np.array([gram - features[~rows].T @ features[~rows] for rows in used.T])
    sums = np.where(used, targets, 0).T @ features
    return np.asarray(np.linalg.solve(grams, sums[..., None])[..., 0].T)
