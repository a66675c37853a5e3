"""Features of many files: one file in memory at a time, and each computed only once."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from multiprocessing import parent_process
from pathlib import Path

lazy from rich.console import Console
lazy from rich.progress import track

from fedphm.errors import DataError, FedphmError
from fedphm.gear.config import GearConfig
from fedphm.gear.data.features import segment_features
from fedphm.gear.data.signals import read_segments
from fedphm.io.atomic import write_atomically
from fedphm.io.bundle import read_bundle, stored_bundle
from fedphm.io.cache import cache_folder
from fedphm.io.formats import FORMATS
from fedphm.logs import shows_progress
from fedphm.types import Array

log = logging.getLogger(__name__)

_KIND = "feature cache"  # raise its format with any change to what a file's features are


def extract(files: Sequence[Path], config: GearConfig) -> list[Array]:
    """Each file's (segments, features)."""
    log.info("features of %d recordings", len(files))
    return [_features(file, config) for file in _with_progress(files)]


def _features(file: Path, config: GearConfig) -> Array:
    try:
        entry = _entry(file, config)
        with suppress(DataError):
            return read_bundle(entry, _KIND)[1]["features"]
        features = segment_features(read_segments(file, config), config.lags)
    except OSError as error:
        raise DataError(f"{file}: {error.strerror}") from error
    with suppress(OSError, FedphmError):  # a cache that cannot be written costs only time
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(entry, stored_bundle(_KIND, {}, {"features": features}), private=True)
    return features


def _entry(file: Path, config: GearConfig) -> Path:
    """The change time is in the key because a copy can keep a file's modification time."""
    about = file.stat()
    settings = config.channels, config.settling_samples, config.segment, config.lags
    key = (
        FORMATS[_KIND],
        file.resolve(),
        about.st_size,
        about.st_mtime_ns,
        about.st_ctime_ns,
        settings,
    )
    name = hashlib.sha256(repr(key).encode()).hexdigest()
    return cache_folder() / "gear-features" / f"{name}.safetensors"


def _with_progress(files: Sequence[Path]) -> Iterable[Path]:
    # The nodes of a local run share their server's terminal, which has room for one bar.
    if not shows_progress() or parent_process():
        return files

    return track(files, "features", console=Console(stderr=True), transient=True)
