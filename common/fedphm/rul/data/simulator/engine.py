"""The simulated engine type: its regimes, its sensors, and how it wears."""

import numpy as np

from fedphm.errors import ConfigError
from fedphm.rul.config import CMAPSS_SENSORS
from fedphm.types import Array

ENGINES = 200
MAX_ENGINES = 30_000  # whose files stay within the reader's limits

# Altitude in thousands of feet, Mach number and throttle angle, after Saxena et al. (2008).
REGIMES = np.array(
    [[0, 0, 100], [10, 0.25, 100], [20, 0.7, 100], [25, 0.62, 60], [35, 0.84, 100], [42, 0.84, 100]]
)
_SETTING_NOISE = np.array([0.003, 0.0005, 0])
_STEADY = [0, 4, 15, 17, 18]  # sensors that follow the regime alone

# One engine type for every seed, so that separately simulated fleets can train together.
_design = np.random.default_rng(2008)
_NOMINAL = 10 ** _design.uniform(1, 3.5, len(CMAPSS_SENSORS))
BY_REGIME = _NOMINAL * _design.uniform(0.6, 1, (len(REGIMES), len(CMAPSS_SENSORS)))
NOISE = _NOMINAL * 0.002
NOISE[_STEADY] = 0
FAULTS = NOISE * _design.choice([-1, 1], (2, len(NOISE))) * _design.uniform(2, 6, (2, len(NOISE)))
_SLOPES, _BENDS = _design.normal(0, 8, (2, 3, len(NOISE))) * NOISE


def check_size(engines: int) -> None:
    if engines > MAX_ENGINES:
        raise ConfigError(f"--engines {engines}: a simulated fleet has at most {MAX_ENGINES:,}")


def lifetime(rng: np.random.Generator) -> int:
    return 149 + round(rng.gamma(2.5, 35))


def in_regimes(flights: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Each flight's settings, and what a new engine would read under them."""
    regime = rng.integers(len(REGIMES), size=flights)
    return REGIMES[regime] + rng.standard_normal((flights, 3)) * _SETTING_NOISE, BY_REGIME[regime]


def at_cruise(conditions: Array) -> tuple[Array, Array]:
    """As `in_regimes`, for `conditions` (flights, 3) anywhere from -1 to 1."""
    settings = np.array([35, 0.8, 80]) + conditions * [6, 0.05, 20]
    bends = np.sin(2 * conditions + np.roll(conditions, 1, axis=1))
    return settings, BY_REGIME[4] + conditions @ _SLOPES + bends @ _BENDS / 2


def wear(flights: int, rng: np.random.Generator) -> Array:
    """It starts at the engine's own level and grows exponentially, to 1 at the failure."""
    when_new, to_go = rng.uniform(0, 0.15), np.arange(1 - flights, 1)
    return np.asarray(when_new + (1 - when_new) * np.exp(to_go / rng.uniform(40, 60)))


def noise(flights: int, rng: np.random.Generator) -> Array:
    return np.asarray(rng.standard_normal((flights, len(NOISE))) * NOISE)
