"""What happens to simulated engines in service: their flights, faults, washes and overhauls."""

from collections.abc import Set

import numpy as np
import pandas as pd

from fedphm.rul.config import CMAPSS_SENSORS, CMAPSS_SETTINGS
from fedphm.rul.data.simulator import engine
from fedphm.rul.data.simulator.troubles import Trouble
from fedphm.types import Array

# Each fault has sensors of its own, so that an explanation can be right or wrong.
MOVED_BY = {
    "compressor": tuple(f"sensor_{n}" for n in (2, 3, 4, 7, 11, 12)),
    "fan": tuple(f"sensor_{n}" for n in (8, 9, 13, 14, 15, 17)),
}
_FOULED = ("sensor_2", "sensor_3", "sensor_20", "sensor_21")
_FOULING_A_FLIGHT = 0.05 * engine.NOISE * np.isin(CMAPSS_SENSORS, _FOULED)


def fly(unit: int, troubles: Set[Trouble], seed: int, *, to_failure: bool) -> pd.DataFrame:
    """An engine's flights. `rul`, `life`, `fault` and `event` hold the truth about each."""
    # A stream for each engine keeps it the same under troubles that do not touch it.
    rng = np.random.default_rng([seed, unit])
    latest = _life(troubles, rng)
    if not to_failure:
        latest = latest[: max(len(latest) - rng.integers(5, 140), 40)]
    lives = [latest]
    if troubles & {Trouble.OVERHAULS, Trouble.UNMARKED_OVERHAULS}:
        earlier = _life(troubles, rng)
        if rng.random() < 0.5:
            earlier = earlier[: -rng.integers(5, 20)].copy()
            earlier.loc[earlier.index[-1], "event"] = "overhaul"
        lives = [earlier, latest]
    rows = pd.concat([life.assign(life=n) for n, life in enumerate(lives)], ignore_index=True)
    return rows.assign(unit=unit, cycle=rows.index + 1)


def _life(troubles: Set[Trouble], rng: np.random.Generator) -> pd.DataFrame:
    flights, duty = engine.lifetime(rng), rng.uniform(-0.7, 0.7)
    fault = int(rng.integers(len(MOVED_BY)))
    name, moved = list(MOVED_BY.items())[fault]
    if Trouble.DUTY in troubles:
        flights = round((160 + flights / 3) * 2**-duty)
    at_failure = 1.5 * engine.FAULTS[fault] * np.isin(CMAPSS_SENSORS, moved)
    offsets = engine.wear(flights, rng)[:, None] * at_failure + engine.noise(flights, rng)

    settings, new = engine.in_regimes(flights, rng)
    if troubles & {Trouble.CONTINUOUS, Trouble.DUTY}:
        conditions = rng.uniform(-1, 1, (flights, 3))
        if Trouble.DUTY in troubles:
            conditions[:, 2] = duty + 0.3 * conditions[:, 2]
        settings, new = engine.at_cruise(conditions)

    event = np.full(flights, "", object)
    if Trouble.WASHES in troubles:
        washed, since = _washes(flights, rng)
        event[washed] = "wash"
        offsets += since[:, None] * _FOULING_A_FLIGHT
    event[-1] = "failure"
    values = np.hstack([settings, new + offsets]).round(4)
    rows = pd.DataFrame(values, columns=[*CMAPSS_SETTINGS, *CMAPSS_SENSORS])
    return rows.assign(rul=np.arange(flights)[::-1], fault=name, event=event)


def _washes(flights: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The flights after which the engine is washed, and how long each flight is after a wash."""
    clean = np.cumsum(np.r_[0, rng.integers(40, 80, flights // 40)])
    clean, flight = clean[clean < flights], np.arange(flights)
    return clean[1:] - 1, flight - clean[np.searchsorted(clean, flight, "right") - 1]
