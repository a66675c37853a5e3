"""A SIMULATED fleet of long-lived engines, of any size: the simulator's lives, stretched."""

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from fedphm.rul.config import CMAPSS_COLUMNS
from fedphm.rul.data.simulator import engine
from fedphm.source import mark_simulated

CYCLES = 10_000
"""Of the average life."""
CAP = 5_000
_ENGINES_A_GROUP = 50


def write(path, engines, *, cycles=CYCLES, seed=0, in_service=False):
    """Parquet or CSV, as `path` is named, with exactly `engines` times `cycles` rows.

    Every engine is `failed` at its last row, or if `in_service`, has its `rul` in every row.
    """
    rng = np.random.default_rng(seed)
    lives = np.array([engine.lifetime(rng) for _ in range(engines)])
    watched = lives - rng.integers(5, 140, engines) * in_service
    rows = np.diff(np.rint(watched.cumsum() * engines * cycles / watched.sum()), prepend=0)
    path.parent.mkdir(parents=True, exist_ok=True)
    mark_simulated(path.parent)

    def history(index):
        flights, stretch = int(rows[index]), rows[index] / watched[index]
        cycle = np.arange(1, flights + 1)
        wear = np.interp(
            cycle / stretch, np.arange(lives[index]) + 1, engine.wear(lives[index], rng)
        )
        settings, new = engine.in_regimes(flights, rng)
        sensors = new + wear[:, None] * engine.FAULTS[rng.integers(2)] + engine.noise(flights, rng)
        columns = [np.full(flights, index + 1), cycle, *np.c_[settings, sensors].round(4).T]
        label = round(lives[index] * stretch) - cycle if in_service else 1 * (cycle == flights)
        return pa.table([*columns, label], [*CMAPSS_COLUMNS, "rul" if in_service else "failed"])

    def group(start):
        return pa.concat_tables(map(history, range(start, min(start + _ENGINES_A_GROUP, engines))))

    first = group(0)
    kind = csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter
    with kind(path, first.schema) as writer:
        writer.write_table(first)
        for start in range(_ENGINES_A_GROUP, engines, _ENGINES_A_GROUP):
            writer.write_table(group(start))
    return path
