"""A forecast as a distribution of life left, from which point, interval and risk all follow.

It is a mixture of three: the network's distribution, the one that age alone gives, and one that
knows nothing. The less the readings can be relied on, the more weight goes to the last two.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fedphm.rul.preprocessing.lifetimes import LifeTable
from fedphm.types import Array

COVERAGE = 0.9
LOGISTIC_STD = np.pi / np.sqrt(3)
"""The standard deviation of a logistic whose scale is 1."""
_SHARES = (np.arange(16) + 0.5) / 16  # at which a distribution is sampled for its moments
_BISECTIONS = 22
_LEAST_CHANCE = 1e-6  # so that one row's log score is bounded
_TINY = 1e-12


class Distribution(ABC):
    """Of the life left at each of some rows. Arrays have rows in their last axis."""

    @abstractmethod
    def survival(self, cycles: Array | float) -> Array:
        """The chance of lasting over `cycles` more."""

    @abstractmethod
    def life_at(self, survival: Array) -> Array:
        """The inverse of `survival`."""

    def moments(self, cap: float, beyond: Array | None = None) -> tuple[Array, Array]:
        """The mean and variance of min(life left, cap), given any that it lasts `beyond`."""
        alive = 1.0 if beyond is None else np.maximum(self.survival(beyond), _TINY)
        at_cap = np.minimum(self.survival(cap), alive)
        lives = self.life_at(at_cap + (alive - at_cap) * _SHARES[:, None])
        short = cap - lives.clip(0 if beyond is None else beyond, cap)
        mean, square = ((1 - at_cap / alive) * (short**n).mean(axis=0) for n in (1, 2))
        return cap - mean, (square - mean**2).clip(0)

    def log_score(self, lives: Array, exact: Array, step: float) -> Array:
        """−log of the chance of each life, to the nearest `step`, or of exceeding it if inexact."""
        before = np.where(lives > step / 2, self.survival((lives - step / 2).clip(0)), 1)
        chance = before - exact * self.survival(lives + step / 2)
        return np.asarray(-np.log(chance.clip(_LEAST_CHANCE)))


def link(cycles: Any, shift: float) -> Array:
    """A logarithm that is linear well below `shift`, since errors grow with the life left."""
    return np.asarray(shift * np.log1p(cycles / shift))


@dataclass(frozen=True)
class Logistic(Distribution):
    """Logistic in the `link` of the life that was left `elapsed` cycles ago."""

    location: Array
    scale: Array
    shift: float
    elapsed: Array

    def survival(self, cycles: Array | float) -> Array:
        return np.asarray(np.exp(self._log_lasting(cycles + self.elapsed) - self._log_alive))

    def life_at(self, survival: Array) -> Array:
        log_lasting = np.log(survival.clip(_TINY, 1 - _TINY)) + self._log_alive
        linked = self.location + self.scale * (np.log(-np.expm1(log_lasting)) - log_lasting)
        return np.asarray(self.shift * np.expm1((linked / self.shift).clip(max=50)) - self.elapsed)

    def standardized(self, cycles: Array | float) -> Array:
        return np.asarray((link(cycles, self.shift) - self.location) / self.scale)

    def _log_lasting(self, cycles: Array) -> Array:
        return np.asarray(-np.logaddexp(0, self.standardized(cycles)))

    @cached_property
    def _log_alive(self) -> Array:
        return np.where(self.elapsed > 0, self._log_lasting(self.elapsed), 0)


@dataclass(frozen=True)
class AgeOnly(Distribution):
    table: LifeTable
    age: Array

    def survival(self, cycles: Array | float) -> Array:
        return self.table.survival(self.age, cycles)

    def life_at(self, survival: Array) -> Array:
        return self.table.life_at(self.age, survival.clip(_TINY))


@dataclass(frozen=True)
class Forecast:
    network: Logistic
    age_only: AgeOnly
    trust: Array
    """(rows,) the network's weight."""
    ignorance: Array
    """(rows,) the weight of a steady hazard of one failure a `horizon`."""
    horizon: float
    cap: float
    stated: Array | None
    """(rows,) the mean, from a network that gives that and not a distribution."""
    unsmoothed: Array
    """(rows,) the network's median from each row alone."""

    @cached_property
    def network_mean(self) -> Array:
        if self.stated is None:
            return self.network.moments(self.cap)[0]
        if not (stale := self.network.elapsed > 0).any():
            return self.stated
        return np.where(stale, self.network.moments(self.cap)[0], self.stated)

    @cached_property
    def mean(self) -> Array:
        """Of the life left, counted up to the cap."""
        if (self.trust == 1).all():
            return self.network_mean
        steady = -self.horizon * np.expm1(-self.cap / self.horizon)
        return self._mix(self.network_mean, self.age_only.moments(self.cap)[0], steady)

    def risk(self, within: Array | float) -> Array:
        """The chance of failing within that many cycles."""
        steady = np.exp(-within / self.horizon)
        return 1 - self._mix(self.network.survival(within), self.age_only.survival(within), steady)

    def interval(self, coverage: float = COVERAGE) -> tuple[Array, Array]:
        """With equal risk either side, but always around the mean. The cap means "at least"."""
        low, high = (self._quantile(0.5 + side * coverage / 2) for side in (-1, 1))
        return np.minimum(low, self.mean), np.maximum(high, self.mean)

    def _quantile(self, risk: float) -> Array:
        alone = self.network.life_at(np.array(1 - risk)).clip(0, self.cap)
        if (self.trust == 1).all():
            return alone
        low, width = np.zeros(len(alone)), self.cap
        for _ in range(_BISECTIONS):
            width /= 2
            low += width * (self.risk(low + width) < risk)
        return np.where(self.trust == 1, alone, np.where(self.risk(self.cap) < risk, self.cap, low))

    def _mix(self, network: Array, age_only: Array, steady: Array | float) -> Array:
        rest = 1 - self.trust - self.ignorance
        return np.asarray(self.trust * network + rest * age_only + self.ignorance * steady)
