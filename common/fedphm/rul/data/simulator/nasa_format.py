"""A clean fleet in C-MAPSS's format: six regimes, and two faults that move every live sensor."""

from pathlib import Path

import numpy as np

from fedphm.rul.config import CMAPSS_SENSORS
from fedphm.rul.data.simulator import engine
from fedphm.source import mark_simulated
from fedphm.types import Array

_ROW_FORMAT = ["%d", "%d", "%.4f", "%.4f", "%.1f", *["%.4f"] * len(CMAPSS_SENSORS)]


def simulate_fleet(folder: Path, *, engines: int = engine.ENGINES, seed: int = 0) -> None:
    """Write `engines` run to failure and as many cut short, under FD004's file names."""
    engine.check_size(engines)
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
    flights = engine.lifetime(rng)
    settings, new = engine.in_regimes(flights, rng)
    wear, noise = engine.wear(flights, rng), engine.noise(flights, rng)
    sensors = new + wear[:, None] * engine.FAULTS[rng.integers(2)] + noise
    return np.column_stack([np.full(flights, unit), np.arange(1, flights + 1), settings, sensors])
