"""Correcting sensors for operating conditions that vary smoothly, and for the phase of a flight.

This is a ridge regression on the settings, their random Fourier features (Rahimi and Recht, 2007)
and the phase, on top of each regime's mean. It is fitted to the changes from one row to the next.
Wear and an engine's own offsets cancel in those, so neither can be mistaken for a condition.
"""

import logging
import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedphm.errors import DataError
from fedphm.learning.model import NodeData, no_sums
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema, counts, per_row
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.preprocessing.sampling import sample_stretches
from fedphm.types import Array, Arrays, nest

log = logging.getLogger(__name__)

_WAVES = 96
_MOST_PHASES = 32
_BOUND = 100  # on a term or a residual, in standard deviations
_LEAST_EXPLAINED = 0.05  # share of a sensor's changes, beyond what chance explains
_PENALTIES = np.geomspace(1e-7, 1, 15)
_MOST_PASSES = 8
_CHUNK = 8192


@dataclass(frozen=True)
class Conditions:
    """Empty arrays stand for no correction."""

    waves: Array
    """(settings + 1, waves) frequencies, and in the last row the offset of each wave."""
    phases: Array
    coefficients: Array
    """(terms, sensors) in the sensors' own units."""

    @classmethod
    def blank(cls, settings: int, sensors: int, phases: Array) -> Self:
        rng, count = np.random.default_rng(0), _WAVES * (settings > 0)
        widths = np.geomspace(0.4, 2, count) / math.sqrt(max(settings, 1))
        waves = np.vstack(
            [rng.standard_normal((settings, count)) * widths, rng.uniform(0, 2 * np.pi, count)]
        )
        return cls(waves, phases, np.zeros((settings + count + len(phases), sensors)))

    def terms(self, points: Array, phase: Array) -> Array:
        """(rows, terms) for standardized settings."""
        angles = (points @ self.waves[:-1] + self.waves[-1]).astype(np.float32)
        return np.hstack([points, np.cos(angles), phase[:, None] == self.phases])

    def effect(self, points: Array, phase: Array) -> Array | float:
        """(rows, sensors) what the conditions add to each reading."""
        if not self.coefficients.size:
            return 0.0
        parts = (slice(at, at + _CHUNK) for at in range(0, len(points), _CHUNK))
        return np.vstack([self.terms(points[at], phase[at]) @ self.coefficients for at in parts])


@dataclass(frozen=True)
class ChangeProducts(Query[NodeData[Fleet]]):
    """Products of the changes between successive rows: in the terms, and in what they leave."""

    stats: Arrays

    def schema(self) -> Schema:
        (terms, sensors), most = self.stats["conditions/coefficients"].shape, _BOUND**2
        return {
            "pairs": counts(),
            "present": counts(sensors),
            "gram": per_row(terms, terms, low=-most, high=most),
            "cross": per_row(terms, sensors, low=-most, high=most),
            "squares": per_row(sensors, high=most),
        }

    def answer(self, node: NodeData[Fleet]) -> Arrays:
        fleet, scaling = sample_stretches(node.records), node.model.with_stats(self.stats).scaling
        points, regime, inside = scaling.place(fleet)
        left = scaling.residuals(fleet, points, regime) / self.stats["overall/scale"]
        _, later = fleet.pairs(inside & ~np.isnan(left).all(axis=1), by_phase=False)
        change = (left[later] - left[later - 1]).clip(-_BOUND, _BOUND)
        present = np.count_nonzero(~np.isnan(change), axis=0)
        change = np.nan_to_num(change) * (present >= node.min_rows)

        sums = no_sums(self.schema())
        if len(later) < max(node.min_rows, len(sums["gram"])):  # fewer could be solved for
            return sums
        for at in range(0, len(later), _CHUNK):
            rows = later[at : at + _CHUNK]
            after, before = (
                scaling.conditions.terms(points[r], fleet.phase[r]) for r in (rows, rows - 1)
            )
            terms = (after - before).clip(-_BOUND, _BOUND)
            sums["gram"] += terms.T @ terms
            sums["cross"] += terms.T @ change[at : at + _CHUNK]
        sums["pairs"] += len(later)
        sums["present"] += present * (present >= node.min_rows)
        return sums | {"squares": np.square(change).sum(axis=0)}


def pool_conditions(pool: Pool, stats: Arrays, phases: Array) -> Conditions | None:
    """None if the regimes' means leave nothing for the conditions to explain."""
    if len(phases) > _MOST_PHASES:
        raise DataError(
            f"the nodes' records have {len(phases)} phases, and the limit is {_MOST_PHASES}"
        )
    found = Conditions.blank(len(stats["settings/mean"]), len(stats["overall/scale"]), phases)
    if not found.coefficients.size:
        return None
    sums = pool(ChangeProducts(stats | nest("conditions", vars(found))))
    pairs, (strengths, axes) = max(float(sums["pairs"]), 1), np.linalg.eigh(sums["gram"])
    share, strengths = np.maximum(sums["present"], 1) / pairs, strengths.clip(0)[:, None]

    # Each sensor's penalty is chosen by generalized cross-validation.
    inverses = 1 / (strengths + _PENALTIES * pairs)
    kept = strengths * inverses
    explained = (inverses * (2 - kept)).T @ np.square(axes.T @ sums["cross"]) / share
    freedom = (1 - 2 * kept.sum(axis=0)[:, None] / np.maximum(sums["present"], 1)).clip(1e-6)
    unexplained = (1 - explained / np.maximum(sums["squares"], 1e-12)).clip(1e-3) / freedom
    if not (affected := unexplained.min(axis=0) < 1 - _LEAST_EXPLAINED).any():
        return None
    log.info("operating conditions: %d sensors are corrected for them", affected.sum())

    # A sensor with gaps has a Gram matrix of its own. Steps with the common one converge on it.
    penalty, fitted = _PENALTIES[unexplained.argmin(axis=0)] * pairs, np.zeros_like(sums["cross"])
    for _ in range(_MOST_PASSES):
        slope = sums["cross"] / share.clip(0.5) - penalty * fitted
        step = axes.T @ slope / (strengths + penalty) * affected
        fitted += axes @ step
        found = replace(found, coefficients=fitted * stats["overall/scale"])
        if share.min() == 1 or ((strengths * step**2).sum(axis=0) <= 0.01 * sums["squares"]).all():
            break
        sums = pool(ChangeProducts(stats | nest("conditions", vars(found))))
    return found
