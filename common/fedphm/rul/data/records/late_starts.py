"""An engine whose history starts at cycle 140 is 140 cycles old, or is new under a new id.

It is taken to be old unless the records show the earlier life whose count it carries on.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
lazy from scipy.special import bdtrc

from fedphm.rul.data.records.histories import Histories
from fedphm.source import AgeFrom
from fedphm.types import Array

log = logging.getLogger(__name__)

_SUFFIXED = re.compile(r"(.*\d)[A-Za-z]+\d*|(.*[^\W_])[\W_]+[^\W_]+\)?")
_ROWS_MISSED = 3  # between a life's last row and its namesake's first
_SHIFTS = [*range(-11, -1), *range(2, 12)]
_HABIT = 0.8  # the share of late starters that must carry on another's count
_FEWEST = 3
_BY_CHANCE = 1e-3


def late_origins(
    histories: Histories, ends: Array, unexplained: Array, age_from: AgeFrom | None
) -> Array:
    """(lives,) the count at which each life of the mask `unexplained` began."""
    starts, origin = histories.cycle[histories.first], np.zeros(len(ends))
    if age_from == "cycle" or not (unexplained & (starts > 1)).any():
        return origin
    gaps = np.diff(histories.cycle)[np.diff(histories.life) == 0]
    step = int(np.median(gaps[gaps > 0])) if (gaps > 0).any() else 1
    late = unexplained & (starts > step)
    if age_from == "first-row":
        return np.where(late, starts - 1, 0)

    for life, end in _namesakes(histories, starts, ends, step):
        origin[life] = end * late[life]
    rest = np.flatnonzero(late & (origin == 0))
    origin[rest] = _by_habit(starts[rest], ends[histories.latest], step)
    for lives, verdict in (
        (origin > 0, "carry on the count of an id that ended just before, and count as new"),
        (late & (origin == 0), "start late, and count as that old"),
    ):
        if lives.any():
            log.info(
                "%s: %d engines, such as %s from cycle %d, %s; --age-from says otherwise",
                *(histories.table.name, lives.sum(), histories.units[lives][0]),
                *(starts[lives][0], verdict),
            )
    return origin


def _namesakes(
    histories: Histories, starts: Array, ends: Array, step: int
) -> Iterator[tuple[int, float]]:
    """Lives and their origins, among ids such as 731, 731-2 and 731-3 that share one count."""
    ids, families = set(histories.ids), defaultdict(list)
    for life, unit in enumerate(histories.units):
        families[unit].append(life)
        if found := _SUFFIXED.fullmatch(unit):
            stem = found[1] or found[2]
            if stem in ids or re.search(r"\d", stem):  # ESN-1 and ESN-2 are no namesakes
                families[stem].append(life)
    for family in filter(lambda lives: len(lives) > 1, families.values()):
        lives = np.array(sorted(family, key=starts.__getitem__))
        gaps = starts[lives[1:]] - ends[lives[:-1]]
        if ((gaps >= 0) & (gaps <= _ROWS_MISSED * step)).all():
            yield from zip(lives[1:], ends[lives[:-1]], strict=True)


def _by_habit(starts: Array, ends: Array, step: int) -> Array:
    """Origins, if far more of `starts` follow directly on an end than would if they were moved.

    One such meeting shows nothing: among a hundred engines, some life ends at almost any count.
    """
    origin = _pair_off(starts, ends, step)
    if (paired := np.count_nonzero(origin)) < max(_HABIT * len(starts), _FEWEST):
        return np.zeros(len(starts))

    moved = sum(np.count_nonzero(_pair_off(starts + n * step, ends, step)) for n in _SHIFTS)
    chance = (moved + 1) / (len(starts) * len(_SHIFTS) + 2)
    return np.asarray(origin * (bdtrc(paired - 1, len(starts), chance) < _BY_CHANCE))


def _pair_off(starts: Array, ends: Array, step: int) -> Array:
    """For each start, an end of its own up to `step` before it, or else 0."""
    origin, waiting = np.zeros(len(starts)), sorted(ends.tolist(), reverse=True)
    for index in np.argsort(starts).tolist():
        while waiting and waiting[-1] < starts[index] - step:
            waiting.pop()
        if waiting and waiting[-1] < starts[index]:
            origin[index] = waiting.pop()
    return origin
