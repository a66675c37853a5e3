"""Where fedphm keeps what it could fetch or compute again."""

import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from fedphm.io.atomic import exclusive


def cache_folder() -> Path:
    return Path(os.environ.get("FEDPHM_CACHE") or user_cache_path("fedphm"))


def cached_folder(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder in the cache. It is renamed into place whole, so no process finds half of it."""
    folder = cache_folder() / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with exclusive(folder.with_suffix(".lock"), f"{folder} is still being made", wait=120):
        if not folder.exists():
            with TemporaryDirectory(dir=folder.parent) as scratch:
                fill(Path(scratch, name))
                Path(scratch, name).rename(folder)
    return folder
