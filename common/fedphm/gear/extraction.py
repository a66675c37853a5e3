"""Features of many files: one file in memory at a time, and each computed only once."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from multiprocessing import parent_process
from pathlib import Path

from fedphm.bundle import pack, read_bundle
from fedphm.cache import cache_folder
from fedphm.errors import DataError, FedphmError
from fedphm.files import write_whole
from fedphm.gear.config import GearConfig
from fedphm.gear.features import segment_features
from fedphm.gear.signals import read_segments
from fedphm.logs import shows_progress
from fedphm.sums import Array

log = logging.getLogger(__name__)

FORMAT = 1
"""Raise it with any change to what a file's features are."""
_KIND = "feature cache"


def extract(files: Sequence[Path], config: GearConfig) -> list[Array]:
    """Each file's (segments, features)."""
    log.info("features of %d recordings", len(files))
    return [_features(file, config) for file in _with_progress(files)]


def _features(file: Path, config: GearConfig) -> Array:
    try:
        entry = _entry(file, config)
        with suppress(DataError):
            return read_bundle(entry, _KIND, FORMAT)[1]["features"]
        features = segment_features(read_segments(file, config), config.lags)
    except OSError as error:
        raise DataError(f"{file}: {error.strerror}") from error
    with suppress(OSError, FedphmError):  # a cache that cannot be written costs only time
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        content = pack({"kind": _KIND, "format": FORMAT}, {"features": features})
        write_whole(entry, content, private=True)
    return features


def _entry(file: Path, config: GearConfig) -> Path:
    """The change time is in the key because a copy can keep a file's modification time."""
    about = file.stat()
    settings = config.channels, config.settling_samples, config.segment, config.lags
    key = FORMAT, file.resolve(), about.st_size, about.st_mtime_ns, about.st_ctime_ns, settings
    name = hashlib.sha256(repr(key).encode()).hexdigest()
    return cache_folder() / "gear-features" / f"{name}.safetensors"


def _with_progress(files: Sequence[Path]) -> Iterable[Path]:
    # The nodes of a local run share their server's terminal, which has room for one bar.
    if not shows_progress() or parent_process():
        return files
    from rich.console import Console
    from rich.progress import track

    return track(files, "features", console=Console(stderr=True), transient=True)
