"""From one recording's file to its segments, or to a message that names the file."""

from pathlib import Path

import numpy as np

from fedphm.errors import DataError
from fedphm.gear.config import GearConfig
from fedphm.gear.data.features import cut
from fedphm.io.tables import read_table
from fedphm.io.tables.sources.layout import find_layout
from fedphm.types import MAX_READING, Array

MAX_BYTES = 1 << 30
_HEAD = 2048  # bytes from which a text file's columns are counted


def read_segments(path: Path, config: GearConfig) -> Array:
    """(segments, channels, length), without those in which a sensor has dropped out."""
    signal = (
        _read_array(path, config) if path.suffix.lower() == ".npy" else _read_text(path, config)
    )
    needed = config.settling_samples + config.segment
    if len(signal) < needed:
        raise DataError(
            f"{path} is too short: it has {len(signal)} samples, and --settle and one --segment "
            f"take {needed}; record for longer, or remove the file"
        )
    segments = cut(signal[config.settling_samples :], config.segment)
    moving = (segments != segments[..., :1]).any(axis=2)
    if not moving.all(axis=1).any():
        raise DataError(
            f"{path}: channel {moving.sum(axis=0).argmin() + 1} is constant; "
            "check the sensor, or remove the file"
        )
    return segments if moving.all() else segments[moving.all(axis=1)]


def _read_array(path: Path, config: GearConfig) -> Array:
    try:
        stored = np.lib.format.open_memmap(path, mode="r")
    except ValueError, SyntaxError, OverflowError:
        raise DataError(f"{path} is empty, damaged or not a NumPy array of numbers") from None
    if stored.dtype.kind not in "iuf" or stored.ndim not in (1, 2) or stored.nbytes > MAX_BYTES:
        raise DataError(
            f"{path} holds {stored.dtype} of shape {stored.shape}; "
            f"a recording is samples × channels of real numbers, up to {MAX_BYTES >> 30} GiB"
        )
    columns = stored[:, None] if stored.ndim == 1 else stored
    if columns.shape[1] > len(columns) > 0:
        raise DataError(f"{path} has shape {stored.shape}; transpose it to samples × channels")
    first = _first_channel(path, columns[:, :1], columns.shape[1], config)
    signal = np.array(columns[:, first : first + config.channels], np.float64)
    if (wrong := ~(np.abs(signal) <= MAX_READING)).any():
        row, channel = np.argwhere(wrong)[0]
        raise DataError(f"{path} row {row}: {signal[row, channel]} is not a reading")
    return signal


def _read_text(path: Path, config: GearConfig) -> Array:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        layout = find_layout(file.readlines(_HEAD), header_optional=True)
    width = layout.filled if layout else 1
    table = read_table(path, headerless=[f"column {n + 1}" for n in range(width)])
    columns = table.columns
    lead = table.numbers(columns[:1])
    if _first_channel(path, lead, len(columns), config):
        columns = columns[1:]
        lead = table.numbers(columns[:1])
    signal = np.hstack([lead, table.numbers(columns[1 : config.channels])])
    if (gaps := np.isnan(signal)).any():
        channel = int(gaps.any(axis=0).argmax())
        raise table.refusal(gaps[:, channel], columns[channel], "and a recording may have no gap")
    return signal


def _first_channel(path: Path, lead: Array, columns: int, config: GearConfig) -> int:
    """A `lead` column that never falls is a clock or a row number, and no vibration."""
    first = int(lead.size > 1 and lead[-1, 0] > lead[0, 0] and (lead[1:] >= lead[:-1]).all())
    if columns - first < config.channels:
        raise DataError(
            f"{path} has {columns - first} of the {config.channels} vibration columns "
            "that --channels asks for"
        )
    return first
