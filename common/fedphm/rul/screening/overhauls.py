"""Overhauls that no record mentions: wear builds up, steps back to like new, and stays there."""

import numpy as np

from fedphm.rul.data.fleet import Fleet
from fedphm.rul.screening.conditions import Usual
from fedphm.rul.screening.suspects import carry_forward, median, sample_rows
from fedphm.types import Array

_BLOCK = 4  # rows that are averaged, to halve the noise and quarter the work
_NEW = 4  # blocks that show what a new engine reads
_SHORTEST_LIFE = 8  # blocks
_LEAST_WEAR = 4  # standard deviations of one row's noise
_SHARE_OF_A_LIFE = 0.25  # of the wear that engines reach; less is a wash or a rest
_STAYS = 20  # rows, or as many as there are
_FEWEST_AFTER = 3


def in_noise_units(fleet: Fleet, usual: Usual) -> Array:
    """(rows, sensors) the residuals, in standard deviations of each sensor's noise."""
    rows = sample_rows(len(fleet.cycle))
    change = np.abs(usual.residuals[rows] - usual.residuals[rows - 1])
    noise = np.fmax(1.05 * median(change), np.fmax(usual.step / 2, usual.size * 1e-6))
    return np.asarray(usual.residuals / np.maximum(noise, 1e-30).astype(np.float32))


def unmarked_overhauls(fleet: Fleet, readings: Array) -> Array:
    """The rows at which new lives begin, given `readings` (rows, sensors) in units of noise."""
    if not (fleet.phase.any() or np.isnan(readings).any()):
        return _renewals(fleet, readings)
    # One row for each cycle that has readings, in which a missing one is the last known.
    opens = np.diff(fleet.cycle, prepend=-1) != 0
    opens[fleet.first] = True
    rows, read = np.flatnonzero(opens), np.isfinite(readings)
    if len(rows) < len(opens):
        counts = np.add.reduceat(read, rows, dtype=np.float32)
        sums = np.add.reduceat(np.where(read, readings, 0), rows)
        readings, read = sums / np.where(counts > 0, counts, np.nan), counts > 0
    opens[rows] = informative = read.any(axis=1)
    if not informative.any():
        return np.zeros(0, int)
    cycles = fleet.thin(opens)
    return np.asarray(
        rows[informative][_renewals(cycles, carry_forward(cycles, readings[informative]))]
    )


def _renewals(fleet: Fleet, readings: Array) -> Array:
    # Blocks count back from each history's end, so that the latest rows make a whole one.
    counts = fleet.lengths // _BLOCK
    life = np.repeat(np.arange(len(counts)), counts)
    first = np.cumsum(counts) - counts
    position = np.arange(len(life)) - first[life]
    starts = (fleet.first + fleet.lengths % _BLOCK)[life] + position * _BLOCK
    judged = counts > _SHORTEST_LIFE
    if not judged.any():
        return np.zeros(0, int)

    blocks = np.mean([readings[starts + row] for row in range(_BLOCK)], axis=0)
    opening = blocks[np.minimum(first + np.arange(_NEW)[:, None], len(blocks) - 1)]
    new = median(opening.reshape(_NEW, -1)).reshape(len(counts), -1)
    wear = np.nan_to_num(blocks - new[life], copy=False)
    size = np.linalg.norm(wear, axis=1)

    reached = np.zeros(len(counts))
    np.maximum.at(reached, life[1:], np.minimum(size[1:], size[:-1]))
    least = np.maximum(
        _LEAST_WEAR, _SHARE_OF_A_LIFE * np.maximum(reached, np.median(reached[judged]))
    )
    worn = np.flatnonzero((size > least[life]) & (position >= _SHORTEST_LIFE - 1))
    worn = worn[position[worn] + 2 < counts[life[worn]]]
    for ahead in range(2, 6):  # keep the blocks of whose wear half has gone by then
        later = np.minimum(worn + ahead, (first + counts - 1)[life[worn]])
        worn = worn[np.einsum("ij,ij->i", wear[worn], wear[later]) < size[worn] ** 2 / 2]

    found: list[int] = []
    for block in worn:
        own = life[block]
        began = max([fleet.first[own], *found[-1:]])
        if starts[block] - began < (_SHORTEST_LIFE - 1) * _BLOCK:
            continue
        history = slice(began, min(fleet.last[own] + 1, starts[block + 2] + _BLOCK + _STAYS))
        offsets = np.nan_to_num(readings[history] - new[own])
        at = _renewal(offsets, starts[block] - began, wear[block])
        if at and not _has_other_cause(fleet, began + at, history.stop):
            found.append(began + at)
    return np.array(found, int)


def _renewal(offsets: Array, near: int, wear: Array) -> int | None:
    """The row, within three blocks of `near`, at which `offsets` from new lose their `wear`."""
    worn = offsets @ wear / (wear @ wear)  # 0 when new, and about 1 just before
    rows = np.arange(near + 1, near + 3 * _BLOCK)
    at = int(rows[np.cumsum(worn[rows - 1] - 0.6).argmax()])
    before, after = worn[:at], worn[at : at + _STAYS]
    if len(after) < _FEWEST_AFTER or at < _SHORTEST_LIFE * _BLOCK - _BLOCK:
        return None

    top, bottom = np.median(before[-2 * _BLOCK + 1 :]), np.median(after)
    scatter = max(np.diff(before[-_STAYS:]).std() / 2, after.std())
    sudden = np.median(before[-3:]) - np.median(after[:3]) > 0.6 * (top - bottom)
    like_new = bottom < 0.4 * top and np.median(after[-5:]) < 0.5 * top
    step = offsets[at - _BLOCK : at].mean(axis=0) - offsets[at : at + _STAYS].mean(axis=0)
    retraced = step @ wear > 0.7 * np.linalg.norm(step) * np.linalg.norm(wear)
    # A spell with a biased sensor or under other conditions begins with a step too.
    smooth = np.convolve(before, np.ones(2 * _BLOCK) / (2 * _BLOCK), "valid")
    built_up = np.sum((smooth > top / 3) & (smooth < top * 0.8)) >= max(2 * _BLOCK, at / 25)
    steadily = (np.maximum.accumulate(smooth) - smooth).max() < 0.6 * top
    clear = top - bottom > _LEAST_WEAR * scatter
    return at if clear and sudden and like_new and retraced and built_up and steadily else None


def _has_other_cause(fleet: Fleet, row: int, stop: int) -> bool:
    """Maintenance, whose record may be a few flights out, or a move to wholly other conditions."""
    before, after = fleet.settings[row - _STAYS : row - 1], fleet.settings[row + 1 : stop]
    moved = (before.min(axis=0) > after.max(axis=0)) | (before.max(axis=0) < after.min(axis=0))
    near = slice(row - 2 * _BLOCK, min(row + 2 * _BLOCK, stop))
    return bool(moved.any() or np.ptp(fleet.maintained[near]))
