"""Overhauls that no record mentions: wear builds up, steps back to like new, and stays there."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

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
_MOSTLY = 0.6  # of the wear
_SAME_WAY = 0.7  # the cosine between the wear and the step back
_MIDWAY, _BUILDING = (1 / 3, 0.8), 0.04  # shares of the wear, and of the life spent between them
_JUST_BEFORE, _THERE = (0.005, 0.01), 0.4  # shares of a life, and of its wear by then
_PER_MEDIAN_CHANGE = 1.05  # standard deviations, if noise is normal
_LEAST_NOISE = 1e-6  # of a reading's size: about what single precision resolves
_ABOVE_ZERO = 1e-30


def noise_of(usual: Usual, residuals: Array) -> Array:
    """(sensors,) the standard deviation of each one's noise."""
    rows = sample_rows(len(residuals))
    noise = _PER_MEDIAN_CHANGE * median(np.abs(residuals[rows] - residuals[rows - 1]))
    least = np.fmax(usual.step / 2, usual.size * _LEAST_NOISE)
    noise = np.fmax(noise, least)
    return np.asarray(np.maximum(noise, _ABOVE_ZERO).astype(np.float32))


def usual_wear(fleet: Fleet, readings: Array) -> float:
    """What the median life reaches, given `readings` (rows, sensors) in units of noise."""
    _, cycles, readings = _by_cycle(fleet, readings)
    blocks = _Blocks.of(cycles, readings)
    return float(np.median(blocks.reached[blocks.counts > _SHORTEST_LIFE])) if blocks else 0


def unmarked_overhauls(fleet: Fleet, readings: Array, usual_wear: float) -> Array:
    """The rows at which new lives begin."""
    rows, cycles, readings = _by_cycle(fleet, readings)
    blocks = _Blocks.of(cycles, readings)
    return np.asarray(rows[_renewals(cycles, readings, blocks, usual_wear) if blocks else []])


def _by_cycle(fleet: Fleet, readings: Array) -> tuple[Array, Fleet, Array]:
    """One row for each cycle that has readings, in which a missing one is the last known."""
    if not (fleet.phase.any() or np.isnan(readings).any()):
        return np.arange(len(readings)), fleet, readings
    opens = np.diff(fleet.cycle, prepend=-1) != 0
    opens[fleet.first] = True
    rows, read = np.flatnonzero(opens), np.isfinite(readings)
    if len(rows) < len(opens):
        counts = np.add.reduceat(read, rows, dtype=np.float32)
        sums = np.add.reduceat(np.where(read, readings, 0), rows)
        readings, read = sums / np.where(counts > 0, counts, np.nan), counts > 0
    opens[rows] = informative = read.any(axis=1)
    if not opens.all():
        fleet, readings = (
            replace(fleet, sensors=fleet.sensors[:, :0]).thin(opens),
            readings[informative],
        )
    return rows[informative], fleet, carry_forward(fleet, readings)


@dataclass(frozen=True)
class _Blocks:
    """They count back from each history's end, so that the latest rows make a whole one."""

    counts: Array
    """(lives,)"""
    life: Array
    position: Array
    """Within its life."""
    starts: Array
    new: Array
    """(lives, sensors) the readings of the first few."""
    wear: Array
    """(blocks, sensors) the readings less those."""

    @classmethod
    def of(cls, fleet: Fleet, readings: Array) -> Self | None:
        """None if no life is long enough to judge."""
        counts = fleet.lengths // _BLOCK
        if not (counts > _SHORTEST_LIFE).any():
            return None
        life, first = np.repeat(np.arange(len(counts)), counts), np.cumsum(counts) - counts
        position = np.arange(len(life)) - first[life]
        starts = (fleet.first + fleet.lengths % _BLOCK)[life] + position * _BLOCK
        blocks = np.add.reduce([readings.T.take(starts + row, axis=1) for row in range(_BLOCK)])
        blocks /= _BLOCK
        earliest = first + np.arange(_NEW)[:, None]
        opening = blocks.T[earliest.clip(max=len(life) - 1)]
        new = median(opening.reshape(_NEW, -1)).reshape(len(counts), -1)
        blocks -= np.repeat(new.T, counts, axis=1)
        blocks[np.isnan(blocks)] = 0
        return cls(counts, life, position, starts, new, blocks.T)

    @cached_property
    def size(self) -> Array:
        return np.asarray(np.linalg.norm(self.wear, axis=1))

    @cached_property
    def reached(self) -> Array:
        """(lives,) the most wear that two blocks in a row have shown."""
        reached, lasting = np.zeros(len(self.counts)), np.minimum(self.size[1:], self.size[:-1])
        np.maximum.at(reached, self.life[1:], lasting * (self.position[1:] > 0).astype(float))
        return reached


def _renewals(fleet: Fleet, readings: Array, blocks: _Blocks, usual_wear: float) -> Array:
    counts, life, position, starts = blocks.counts, blocks.life, blocks.position, blocks.starts
    wear, size, last = blocks.wear, blocks.size, np.cumsum(counts) - 1
    least = np.maximum(_LEAST_WEAR, _SHARE_OF_A_LIFE * np.maximum(blocks.reached, usual_wear))
    worn = np.flatnonzero((size > least[life]) & (position >= _SHORTEST_LIFE - 1))
    worn = worn[position[worn] + 2 < counts[life[worn]]]
    for ahead in range(2, 6):  # keep the blocks of whose wear half has gone by then
        end = last[life[worn]]
        later = np.minimum(worn + ahead, end)
        worn = worn[np.einsum("ij,ij->i", wear[worn], wear[later]) < size[worn] ** 2 / 2]

    for share in _JUST_BEFORE:  # in a long life, noise alone makes many a block look worn
        earlier = worn - (position[worn] * share).astype(int)
        worn = worn[np.einsum("ij,ij->i", wear[worn], wear[earlier]) > _THERE * size[worn] ** 2]

    found: list[int] = []
    for block in worn:
        own = life[block]
        began = max([fleet.first[own], *found[-1:]])
        if starts[block] - began < (_SHORTEST_LIFE - 1) * _BLOCK:
            continue
        history = slice(began, min(fleet.last[own] + 1, starts[block + 2] + _BLOCK + _STAYS))
        offsets = np.nan_to_num(readings[history] - blocks.new[own])
        at = _renewal(offsets, starts[block] - began, wear[block])
        if at and not _has_other_cause(fleet, began + at, history.stop):
            found.append(began + at)
    return np.array(found, int)


def _renewal(offsets: Array, near: int, wear: Array) -> int | None:
    """The row, within three blocks of `near`, at which `offsets` from new lose their `wear`."""
    worn = offsets @ wear / (wear @ wear)  # 0 when new, and about 1 just before
    rows = np.arange(near + 1, near + 3 * _BLOCK)
    at = int(rows[np.cumsum(worn[rows - 1] - _MOSTLY).argmax()])
    before, after = worn[:at], worn[at : at + _STAYS]
    if len(after) < _FEWEST_AFTER or at < _SHORTEST_LIFE * _BLOCK - _BLOCK:
        return None

    top, bottom = np.median(before[-2 * _BLOCK + 1 :]), np.median(after)
    scatter = max(np.diff(before[-_STAYS:]).std() / 2, after.std())
    sudden = np.median(before[-3:]) - np.median(after[:3]) > _MOSTLY * (top - bottom)
    like_new = bottom < (1 - _MOSTLY) * top and np.median(after[-5:]) < 0.5 * top
    step = offsets[at - _BLOCK : at].mean(axis=0) - offsets[at : at + _STAYS].mean(axis=0)
    retraced = step @ wear > _SAME_WAY * np.linalg.norm(step) * np.linalg.norm(wear)
    # A spell with a biased sensor or under other conditions begins with a step too.
    smooth = np.convolve(before, np.ones(2 * _BLOCK) / (2 * _BLOCK), "valid")
    midway = (smooth > _MIDWAY[0] * top) & (smooth < _MIDWAY[1] * top)
    built_up = np.sum(midway) >= max(2 * _BLOCK, _BUILDING * at)
    steadily = (np.maximum.accumulate(smooth) - smooth).max() < _MOSTLY * top
    clear = top - bottom > _LEAST_WEAR * scatter
    return at if clear and sudden and like_new and retraced and built_up and steadily else None


def _has_other_cause(fleet: Fleet, row: int, stop: int) -> bool:
    """Maintenance, whose record may be a few flights out, or a move to wholly other conditions."""
    before, after = fleet.settings[row - _STAYS : row - 1], fleet.settings[row + 1 : stop]
    moved = (before.min(axis=0) > after.max(axis=0)) | (before.max(axis=0) < after.min(axis=0))
    near = slice(row - 2 * _BLOCK, min(row + 2 * _BLOCK, stop))
    return bool(moved.any() or np.ptp(fleet.maintained[near]))
