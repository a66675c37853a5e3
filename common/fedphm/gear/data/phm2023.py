"""The formats of the PHM Society's 2023 data challenge: names, submission and score."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fedphm.errors import DataError
from fedphm.gear.config import CHALLENGE_LEVELS
from fedphm.gear.data.recordings import UNLABELLED
from fedphm.source import SIMULATED_MARKER
from fedphm.types import Array
from fedphm.views.text import natural_key

UNDETERMINED = -1
"""The answer that gives no level any probability."""
UNSURE = 0.2
"""What a row's points are worth when its confidence is 0."""

_SUFFIXES = (".txt", ".npy")
_DEEPEST = 3  # folders below --data, which is room for any way of unpacking the archives
_CONDITION = r"V(?P<speed>\d{1,6}(\.\d+)?)_(?P<torque>\d{1,6}(\.\d+)?)N"
_TRAINING = re.compile(rf"{_CONDITION}_\d+", re.I | re.A)
_TEST = re.compile(rf"(?P<id>\d+)_{_CONDITION}", re.I | re.A)
_LEVEL_FOLDER = re.compile(r"Pitting_degradation_level_(\d{1,6})( .*)?", re.I | re.A)
_MISSAVED = re.compile(rf".*{_CONDITION}[^.]*(\.csv|\.tsv|\.dat|\.txt\.gz)?", re.I | re.A)
_NOTE = re.compile(rf"[._~].*|readme.*|licen[cs]e.*|{SIMULATED_MARKER}", re.I)


class Named(NamedTuple):
    """What a file's name and folder say of it."""

    id: str
    level: int
    speed: float
    torque: float
    file: Path


def training_name(level: int, speed: int, torque: int, repetition: int) -> Path:
    folder = f"Pitting_degradation_level_{level}" + " (Healthy)" * (level == 0)
    return Path(folder, f"V{speed}_{torque}N_{repetition}.txt")


def parse_name(file: Path) -> Named | None:
    if file.suffix.lower() not in _SUFFIXES:
        return None
    level = _level_of(file)
    if found := _TEST.fullmatch(file.stem):
        name = found["id"]
    elif found := _TRAINING.fullmatch(file.stem):
        name = file.stem if level == UNLABELLED else f"level_{level}/{file.stem}"
    else:
        return None
    return Named(name, level, float(found["speed"]), float(found["torque"]), file)


def find_recordings(folder: Path, *, labelled: bool) -> list[Named]:
    """In the order of their ids. With `labelled`, the challenge's test files are passed over."""
    files = _files(folder, _DEEPEST)
    if labelled:
        files = [file for file in files if _level_of(file) != UNLABELLED or _is_training(file)]
    found = [named for file in files if (named := parse_name(file))]
    if len(found) < len(files) and (found or labelled):
        stranger = next(file for file in files if not parse_name(file))
        raise DataError(
            f"{stranger} is not named like V100_50N_1.txt (speed, torque, repetition) "
            "or 3_V300_400N.txt (id, speed, torque); rename or move it"
        )
    if labelled and (astray := [named.file for named in found if named.level == UNLABELLED]):
        raise DataError(
            f"{astray[0]} has no level; put it in a folder named like Pitting_degradation_level_1"
        )
    return sorted(found, key=lambda named: (natural_key(named.id), named.file))


def _level_of(file: Path) -> int:
    folder = _LEVEL_FOLDER.fullmatch(file.absolute().parent.name)
    return int(folder[1]) if folder else UNLABELLED


def _is_training(file: Path) -> bool:
    return bool(_TRAINING.fullmatch(file.stem))


def _files(folder: Path, depth: int) -> list[Path]:
    files = []
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            if _NOTE.fullmatch(entry.name):
                continue
            if entry.is_dir():
                files += _files(Path(entry), depth - 1) if depth else []
            elif entry.name.lower().endswith(_SUFFIXES) or _MISSAVED.fullmatch(entry.name):
                files.append(Path(entry))
    return files


def submission(ids: Array, answer: Array, confident: Array, highest: int) -> pd.DataFrame:
    """All of a row's probability goes to its answer: the score is linear, so hedging only loses."""
    levels = range(max(highest, *CHALLENGE_LEVELS) + 1)
    columns = {f"prob_{level}": (answer == level).astype(float) for level in levels}
    return pd.DataFrame({"sample_id": ids, **columns, "confidence": confident.astype(int)})


def points(truth: Array, answer: Array, confident: Array) -> Array:
    """(recordings,) as in the challenge's worked example: 1, less a half for each level off."""
    worth = np.where(answer == UNDETERMINED, 0, 1 - np.abs(truth - answer) / 2)
    return np.asarray(np.where(confident, 1, UNSURE) * worth)
