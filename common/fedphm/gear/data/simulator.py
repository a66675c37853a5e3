"""A made-up gearbox in the challenge's format, for trying the system without real recordings.

A 40-tooth pinion drives a 72-tooth gear. Pitting modulates the mesh, which raises sidebands, and
each pitted tooth strikes a resonance once a turn. The data supports no claim about accuracy.
"""

from itertools import count, islice, product
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from fedphm.gear.config import CHALLENGE_LEVELS
from fedphm.gear.data.phm2023 import training_name
from fedphm.source import mark_simulated
from fedphm.types import Array

RECORDINGS = 168
SAMPLE_RATE = 20_480
SAMPLES = 12_288

_PINION, _GEAR = 40, 72
_TRAINING_LEVELS = (0, 1, 2, 3, 4, 6, 8)
_CONDITIONS = tuple(product((1200, 2100, 3000), (100, 300)))
_UNSEEN_CONDITION = (1800, 300)
_HARMONICS = np.arange(1, 5)

# (channels, …) for horizontal, axial and vertical. One gearbox for every seed, so that
# separately simulated data can train together.
_MESH = np.array([[1, 0.5, 0.25, 0.1], [0.5, 0.4, 0.1, 0.1], [0.8, 0.3, 0.3, 0.15]])
_PHASE = np.array([[0.0], [0.9], [1.7]])
_RESONANCE_HZ = np.array([[3100], [4700], [5900]])
_DECAY = 900  # a second


def simulate_gearbox(folder: Path, *, recordings: int = RECORDINGS, seed: int = 0) -> None:
    """Write labelled training folders, and under `test/` a file and its answer for every level."""
    rng = np.random.default_rng(seed)
    (folder / "test").mkdir(parents=True, exist_ok=True)
    mark_simulated(folder)
    mark_simulated(folder / "test")
    plan = (
        (level, *condition, repetition)
        for repetition in count(1)
        for condition in _CONDITIONS
        for level in _TRAINING_LEVELS
    )
    for level, speed, torque, repetition in islice(plan, recordings):
        file = folder / training_name(level, speed, torque, repetition)
        write_recording(file, vibration(level, speed, torque, rng))

    answers = ["sample_id,file,level,rpm,torque"]
    cases = product((_CONDITIONS[3], _UNSEEN_CONDITION), CHALLENGE_LEVELS)
    for number, ((speed, torque), level) in enumerate(cases, start=1):
        name = f"{number}_V{speed}_{torque}N.txt"
        write_recording(folder / "test" / name, vibration(level, speed, torque, rng))
        answers.append(f"{number},{name},{level},{speed},{torque}")
    (folder / "test" / "answers.csv").write_text("\n".join(answers) + "\n")


def write_recording(file: Path, signal: Array) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    columns = pa.table(list(signal.round(6).T), [str(n) for n in range(signal.shape[1])])
    with file.open("wb") as stream:
        csv.write_csv(columns, stream, csv.WriteOptions(include_header=False, delimiter=" "))


def vibration(
    level: int, speed: float, torque: float, rng: np.random.Generator, samples: int = SAMPLES
) -> Array:
    """(samples, 4): three accelerations, and a tachometer that pulses once an output turn."""
    time = np.arange(samples) / SAMPLE_RATE
    turns = rng.uniform(0, _GEAR) + speed / 60 * rng.normal(1, 0.001) * time
    pitting, load = max(0, rng.normal(level, 0.05)) / 10, np.sqrt(torque / 200)

    audible = _HARMONICS * _PINION * speed / 60 < SAMPLE_RATE / 2
    strength = _MESH * audible * (1 + pitting * (_HARMONICS - 1))
    angle = (2 * np.pi * _PINION * turns + _PHASE)[:, None] * _HARMONICS[:, None]
    mesh = np.einsum("ch,chs->cs", strength, np.sin(angle))
    mesh *= 1 + (0.05 + 0.6 * pitting) * np.sin(2 * np.pi * turns)

    tooth = np.floor(turns * _PINION)
    strikes = (np.diff(tooth, prepend=tooth[0]) > 0) & (tooth % _PINION * 7 % _PINION < 2 * level)
    force = strikes * 6 * np.sqrt(pitting) * rng.lognormal(0, 0.2, samples)
    ring = np.exp(-_DECAY * time[:128]) * np.sin(2 * np.pi * _RESONANCE_HZ * time[:128])
    impacts = np.array([np.convolve(force, each)[:samples] for each in ring])

    running_up = np.minimum(1, time / 0.03)
    shaking = running_up * load * speed / 2000 * (mesh + impacts)
    tachometer = np.diff(np.floor(turns * _PINION / _GEAR), prepend=np.inf) > 0
    return np.column_stack([*(shaking + rng.normal(0, 0.15, shaking.shape)), tachometer])
