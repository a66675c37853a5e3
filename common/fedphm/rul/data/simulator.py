"""A made-up fleet in C-MAPSS's format, for trying the system where NASA's files cannot be had.

Engines fly in six regimes, start with their own wear, and degrade exponentially through one of two
faults. The sensors follow no thermodynamics, so the data supports no claim about accuracy.
"""

from pathlib import Path

import numpy as np

from fedphm.errors import ConfigError
from fedphm.rul.config import CMAPSS_SENSORS
from fedphm.source import mark_simulated
from fedphm.types import Array

ENGINES = 200
MAX_ENGINES = 30_000  # whose files stay within the reader's limits

# Altitude in thousands of feet, Mach number and throttle angle, after Saxena et al. (2008).
_REGIMES = np.array(
    [[0, 0, 100], [10, 0.25, 100], [20, 0.7, 100], [25, 0.62, 60], [35, 0.84, 100], [42, 0.84, 100]]
)
_SETTING_NOISE = np.array([0.003, 0.0005, 0])
_STEADY = [0, 4, 15, 17, 18]  # sensors that follow the regime alone
_ROW_FORMAT = ["%d", "%d", "%.4f", "%.4f", "%.1f", *["%.4f"] * len(CMAPSS_SENSORS)]

# One engine type for every seed, so that separately simulated fleets can train together.
_design = np.random.default_rng(2008)
_NOMINAL = 10 ** _design.uniform(1, 3.5, len(CMAPSS_SENSORS))
_BY_REGIME = _NOMINAL * _design.uniform(0.6, 1, (len(_REGIMES), len(CMAPSS_SENSORS)))
_NOISE = _NOMINAL * 0.002
_NOISE[_STEADY] = 0
_FAULTS = (
    _NOISE * _design.choice([-1, 1], (2, len(_NOISE))) * _design.uniform(2, 6, (2, len(_NOISE)))
)


def simulate_fleet(folder: Path, *, engines: int = ENGINES, seed: int = 0) -> None:
    """Write `engines` run to failure and as many cut short, under FD004's file names."""
    if engines > MAX_ENGINES:
        raise ConfigError(f"--engines {engines}: a simulated fleet has at most {MAX_ENGINES:,}")
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    mark_simulated(folder)
    with (folder / "train_FD004.txt").open("w") as file:
        for unit in range(1, engines + 1):
            np.savetxt(file, _life(unit, rng), fmt=_ROW_FORMAT)
    left = rng.integers(5, 140, engines)
    with (folder / "test_FD004.txt").open("w") as file:
        for unit in range(1, engines + 1):
            np.savetxt(file, _life(unit, rng)[: -left[unit - 1]], fmt=_ROW_FORMAT)
    np.savetxt(folder / "RUL_FD004.txt", left, fmt="%d")


def _life(unit: int, rng: np.random.Generator) -> Array:
    cycle = np.arange(1, 150 + round(rng.gamma(2.5, 35)))
    regime = rng.integers(len(_REGIMES), size=len(cycle))
    settings = _REGIMES[regime] + rng.standard_normal((len(cycle), 3)) * _SETTING_NOISE
    worn_when_new = rng.uniform(0, 0.15)
    wear = worn_when_new + (1 - worn_when_new) * np.exp((cycle - cycle[-1]) / rng.uniform(40, 60))
    noise = rng.standard_normal((len(cycle), len(_NOISE))) * _NOISE
    sensors = _BY_REGIME[regime] + wear[:, None] * _FAULTS[rng.integers(2)] + noise
    return np.column_stack([np.full(len(cycle), unit), cycle, settings, sensors])
