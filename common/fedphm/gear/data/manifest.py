"""The list of a source's recordings: from the challenge's folders, a manifest or a table.

Listing is quick, so recordings are split and shared out before any signal is read.
"""

from collections import Counter
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from fedphm.errors import DataError, WrongKindError
from fedphm.gear.config import MAX_FEATURES, GearConfig
from fedphm.gear.data.feature_cache import extract
from fedphm.gear.data.features import feature_names
from fedphm.gear.data.phm2023 import Named, find_recordings, parse_name
from fedphm.gear.data.recordings import UNLABELLED, Recordings
from fedphm.io.tables import Table, column_key, open_table
from fedphm.source import Source
from fedphm.types import Array, fingerprint

_RATE_COLUMNS = ("sample_rate", "fs_hz")
_NEVER_FEATURES = ("level", "file", "sample_id", "rep", "num_samples", *_RATE_COLUMNS)
_SAMPLED_BYTES = 4096


@dataclass(frozen=True)
class Manifest:
    origin: str
    ids: Array
    level: Array
    conditions: Array
    content: Array
    """A table's (recordings, features), or else (recordings,) paths."""
    names: tuple[str, ...] = ()
    """A table's feature columns, sorted."""

    def __len__(self) -> int:
        return len(self.ids)

    def select(self, chosen: Array) -> Manifest:
        each = {
            name: vars(self)[name][chosen] for name in ("ids", "level", "conditions", "content")
        }
        return replace(self, **each)

    def load(self, config: GearConfig) -> Recordings:
        if self.names:
            names, features, lengths = self.names, self.content, np.ones(len(self), int)
        else:
            parts = extract(list(self.content), config)
            names = tuple(feature_names(config.channels, config.lags))
            features, lengths = np.vstack(parts), np.array([len(part) for part in parts])
        return Recordings(self.ids, self.level, self.conditions, lengths, names, features)

    @property
    def identity(self) -> str:
        """The same for a copy of the data, wherever it lies."""
        content = [self.content] if self.names else [_sample(file) for file in self.content]
        return fingerprint(self.level, self.conditions, *content)


def read_manifest(data: Source | pd.DataFrame, config: GearConfig, *, labelled: bool) -> Manifest:
    if isinstance(data, pd.DataFrame):
        return _of_table(open_table(data), Path(), config, labelled)
    if not isinstance(path := data.path, Path):
        return _of_table(open_table(data), Path(), config, labelled)
    if path.is_dir():
        return _of_names(path, find_recordings(path, labelled=labelled), config, labelled)
    if named := parse_name(path):
        return _of_names(path, [named], config, labelled)
    return _of_table(_read_listing(data), path.parent, config, labelled)


def check_kind(source: Source) -> None:
    """What can be told without the run's options, which name most columns."""
    if isinstance(source.path, Path) and source.path.is_dir():
        if not find_recordings(source.path, labelled=True):
            raise _no_recordings(source.path, labelled=True)
    elif "level" not in (table := _read_listing(source)):
        raise WrongKindError(f"{table.name} has no column level")


def _read_listing(source: Source) -> Table:
    misnamed = WrongKindError(
        f"{source.name} has no header, so it is no manifest or table, and is not named like a "
        "recording: 3_V300_400N.txt (id, speed, torque). Rename it, or list it in a manifest"
    )
    if source.name.lower().endswith(".npy"):
        raise misnamed
    try:
        return open_table(source)
    except WrongKindError:
        raise misnamed from None


def _no_recordings(path: Path, *, labelled: bool) -> WrongKindError:
    example = "Pitting_degradation_level_1/V100_50N_1.txt" if labelled else "3_V300_400N.txt"
    return WrongKindError(
        f"{path} holds no recording such as {example}; for a manifest or a table, give its file"
    )


def _of_names(path: Path, found: list[Named], config: GearConfig, labelled: bool) -> Manifest:
    if not found or (labelled and found[0].level == UNLABELLED):
        raise _no_recordings(path, labelled=labelled)
    ids, level, speed, torque, files = map(np.array, zip(*found, strict=True))
    if labelled and (odd := ~np.isin(level, config.levels)).any():
        raise DataError(f"{files[odd][0]} is of level {level[odd][0]}; add that to --levels")
    repeated, times = Counter(ids).most_common(1)[0]
    if times > 1:
        first, second = files[ids == repeated][:2]
        raise DataError(f"{first} and {second} have the same id; give a folder that holds one")
    return Manifest(str(path), ids, level, np.column_stack([speed, torque]), files)


def _of_table(table: Table, folder: Path, config: GearConfig, labelled: bool) -> Manifest:
    settings = [config.speed_column, config.torque_column]
    table.require(["level"] * labelled)
    table.require(settings, "Name them with --speed-column and --torque-column")
    conditions = _complete(table, settings)

    level = np.full(len(table), UNLABELLED)
    if labelled:
        given = table.numbers(["level"])[:, 0]
        if (odd := ~np.isin(given, config.levels)).any():
            raise table.refusal(odd, "level", "which is not among --levels")
        level = given.astype(int)

    naming = [column for column in ("sample_id", "file") if column in table]
    ids = table.text(naming[0]) if naming else np.arange(1, len(table) + 1).astype(str)
    for column in naming * labelled:  # a repeat could land on both sides of a split
        if (again := pd.Index(table.text(column)).duplicated()).any():
            raise table.refusal(again, column, "as in a row above; keep one row for each recording")

    names = _feature_columns(table, config)
    content = _complete(table, names).astype(np.float32) if names else _files(table, folder, config)
    return Manifest(table.name, ids, level, conditions, content, tuple(names))


def _feature_columns(table: Table, config: GearConfig) -> list[str]:
    """Only what --features asks for: a column that describes a recording may hold its label."""
    never = map(table.key, (*_NEVER_FEATURES, config.speed_column, config.torque_column))
    ours = {column_key(theirs): name for name, theirs in table.aliases.items()}
    names = sorted(
        name
        for name in (ours.get(column, column) for column in set(table.columns) - set(never))
        if any(fnmatchcase(name, column_key(pattern)) for pattern in config.features)
    )
    if len(names) > MAX_FEATURES:
        raise DataError(f"{table.name} has {len(names)} features, and the limit is {MAX_FEATURES}")
    return names


def _complete(table: Table, columns: list[str]) -> Array:
    values = table.numbers(columns)
    if (gaps := np.isnan(values)).any():
        index = int(gaps.any(axis=0).argmax())
        raise table.refusal(gaps[:, index], columns[index], "so fill it in or remove the row")
    return values


def _files(table: Table, folder: Path, config: GearConfig) -> Array:
    hint = f"If it holds features, name them with --features (now {','.join(config.features)})"
    table.require(["file"], hint)
    files = np.array([folder / name.replace("\\", "/") for name in table.text("file")])
    if (absent := np.array([not file.is_file() for file in files])).any():
        raise table.refusal(absent, "file", f"which is not a file in {folder.absolute()}. {hint}")
    for column in _RATE_COLUMNS:
        if column in table and (other := table.numbers([column])[:, 0] != config.sample_rate).any():
            cause = f"not the --sample-rate {config.sample_rate:g} that all recordings must share"
            raise table.refusal(other, column, cause)
    return files


def _sample(file: Path) -> Array:
    with file.open("rb") as stream:
        stream.seek(file.stat().st_size // 2)
        return np.frombuffer(stream.read(_SAMPLED_BYTES), np.uint8)
