"""NASA's training files, whose name says that every engine fails. A damaged copy keeps the name."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd

from fedphm.rul.config import CMAPSS_SENSORS
from fedphm.rul.data.records.histories import Histories
from fedphm.source import Source
from fedphm.types import Array

log = logging.getLogger(__name__)

_NAME = re.compile(r"(train|test)_FD00\d\.txt(\.gz)?", re.I)
_PUBLISHED = {(100, 20_631), (260, 53_759), (100, 24_720), (249, 61_249)}  # engines and rows
_SHORTEST_LIFE = 128  # in any of the four
_SMOOTHED, _NEIGHBOURS = 10, 9
_ROUNDING = 1e-6  # all that varies in a constant sensor
_ENOUGH_TO_COMPARE = 16  # engines
_NEARLY_FAILED = 14  # cycles; the neighbours of NASA's own last rows have up to 12 left


def nasa_role(file: str) -> str | None:
    """`train` or `test`, for a file that is named as one of NASA's."""
    named = _NAME.fullmatch(Path(file).name)
    return named[1].lower() if named else None


def nasa_failures(histories: Histories) -> Array | None:
    """(lives,) which engines failed, if the file is by name and by content one of NASA's."""
    table, lengths = histories.table, histories.lengths
    if not (table.headerless and nasa_role(table.name) == "train"):
        return None
    failed = np.ones(len(lengths), bool)
    if (len(lengths), len(table)) in _PUBLISHED:
        return failed
    if len(lengths) < _ENOUGH_TO_COMPARE and Source(path=table.name).simulated:
        return failed if lengths.min() >= _SHORTEST_LIFE else None
    # A file that is cut short has cut the engine on its last line, and no other.
    final = histories.life[histories.rows.argmax()]
    others = np.delete(histories.cycle[histories.last], final)
    if not others.size or others.min() < _SHORTEST_LIFE:
        return None
    if _left_by_likeness(histories, final) > _NEARLY_FAILED:
        failed[final] = False
        log.warning(
            "%s seems cut short: engine %s is not worn out at its last row, cycle %d, "
            "and does not count as failed",
            *(table.name, histories.units[final], histories.cycle[histories.last[final]]),
        )
    return failed


def _left_by_likeness(histories: Histories, life: int) -> float:
    """The cycles that other engines had left when their readings were most like `life`'s last."""
    table, rows = histories.table, histories.rows
    # Altitude and throttle angle tell NASA's six regimes apart.
    regimes = list(table.numbers(["setting_1", "setting_3"])[rows].round().T)
    sensors = pd.DataFrame(table.numbers(CMAPSS_SENSORS)[rows])
    offsets = sensors - sensors.groupby(regimes).transform("mean")
    varying = offsets.loc[:, offsets.std() > _ROUNDING]
    wear = (varying / varying.std()).rolling(_SMOOTHED, min_periods=1).mean().to_numpy()
    settled = np.arange(len(rows)) - histories.first[histories.life] >= _SMOOTHED - 1
    if not settled[histories.last[life]]:
        return np.inf
    others = settled & (histories.life != life)
    distance = np.nansum((wear[others] - wear[histories.last[life]]) ** 2, axis=1)
    left = (histories.cycle[histories.last][histories.life] - histories.cycle)[others]
    nearest = np.argsort(distance)[:_NEIGHBOURS]
    return float(np.median(left[nearest]))
