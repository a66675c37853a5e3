"""Getting NASA's C-MAPSS files.

A. Saxena and K. Goebel (2008), "Turbofan Engine Degradation Simulation Data Set", NASA Prognostics
Data Repository, NASA Ames Research Center.
"""

import hashlib
import io
import logging
import os
import time
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import pooch

from fedphm.errors import DataError
from fedphm.io.atomic import write_atomically

log = logging.getLogger(__name__)

MIRRORS = (
    "https://zenodo.org/records/15346912/files/CMAPSSData.zip?download=1",
    "https://data.nasa.gov/docs/legacy/CMAPSSData.zip",
)
# Of the files and not of the archive, which mirrors pack differently.
SHA256 = {
    "train_FD001.txt": "963b5e22825b34d8b21c69e1aeb4af3e647050eb672ee8834ba4b5d91d2de0f8",
    "test_FD001.txt": "3cda7109ce17bafb5443f2ac926cfcf88154b941b8c4cf95eb55d1ddd6f52851",
    "RUL_FD001.txt": "a19c8ec94931949d0485bdc35118206e9c81c4547b422efb9cf86f4ceddbceca",
    "train_FD002.txt": "dac6c4dbc4e7c1bdeb5747da3d313d05c395bb99801b44a002b26a2ba13d788f",
    "test_FD002.txt": "de7b5bf7e998a985c378488480528b7c02cff1406a46740def362dda8d9b4e02",
    "RUL_FD002.txt": "c851dd96a6ea6998d3c4a8f834d3c8013aa90e93a6ed950dc826ad0655b2906b",
    "train_FD003.txt": "2abbe9968cc5e8eb091980f51b20f62bb4127336d3482cb52071d53bf23329e2",
    "test_FD003.txt": "299babd63c8d987cef079c4a425429f33b3a34797d803bbe2ad48c29dbd0d790",
    "RUL_FD003.txt": "df1e0566306b174a2de41c67a3e7a51877889598b78643fc3e5685259091b7cb",
    "train_FD004.txt": "27ef6160b6a1dcb2613a88de9c239f763b223f02cdc41dc5cdedc5dc189b6218",
    "test_FD004.txt": "1dc675fff0624bac10786927c6715b37d1297657137400d2b1a3138d777a3ba5",
    "RUL_FD004.txt": "196b836b85a95ac7fdbbf29c5fdf1657382eafa445644d114ffaaf50dc2975e1",
}
_MAX_BYTES = 100 << 20  # of the archive, and of any file in it
_DEADLINE = 600  # seconds for one download


def fetch(folder: Path, mirrors: Sequence[str] = MIRRORS, sums: Mapping[str, str] = SHA256) -> Path:
    """Make `folder` hold the verified files, downloading them unless it does already."""
    if all((folder / n).is_file() and pooch.file_hash(folder / n) == sums[n] for n in sums):
        return folder
    if os.environ.get("FEDPHM_OFFLINE", "").lower() not in ("", "0", "false"):
        raise DataError("FEDPHM_OFFLINE forbids the download")
    failures = []
    for url in mirrors:
        log.info("downloading %s", url)
        try:
            with TemporaryDirectory() as scratch:
                download = pooch.HTTPDownloader(progressbar=_Limit(), timeout=(3, 20))
                download(url, archive := Path(scratch, "archive"), None)
                files = _extract(archive.read_bytes(), sums)
        except (OSError, ValueError, DataError) as error:
            failures.append(f"{url}: {error}")
        except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError:
            failures.append(f"{url}: not a zip archive, or a damaged one")
        else:
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                write_atomically(folder / name, content)
            return folder
    raise DataError(f"{'; '.join(failures)}; `fedphm data fetch --url` takes another mirror")


class _Limit:
    """In the place of pooch's progress bar, it ends a download that would never end."""

    def __init__(self) -> None:
        self._bytes, self._deadline = 0, time.monotonic() + _DEADLINE

    def update(self, size: int) -> None:
        self._bytes += size
        if self._bytes > _MAX_BYTES or time.monotonic() > self._deadline:
            raise DataError("the download is too large or too slow")

    def reset(self) -> None:
        self._bytes = 0

    close = reset


def _extract(content: bytes, sums: Mapping[str, str]) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        small = (member for member in archive.infolist() if member.file_size <= _MAX_BYTES)
        members = {PurePosixPath(member.filename).name: member for member in small}
        if "CMAPSSData.zip" in members:  # NASA's repository page nests the archive in another
            return _extract(archive.read(members["CMAPSSData.zip"]), sums)
        files = {name: archive.read(members[name]) for name in sums if name in members}
    for name, expected in sums.items():
        if hashlib.sha256(files.get(name, b"")).hexdigest() != expected:
            raise DataError(f"{name} is missing or fails its checksum")
    return files
