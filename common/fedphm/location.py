"""Where a table lies: in a file, in a folder, or in a database whose password stays unwritten."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import PlainSerializer, PlainValidator

MASK = "***"

_URL = re.compile(r"[\w+]{2,}(:[\w+]+)*://")
_COLLAPSED_URL = re.compile(r"[\w+]{2,}:[/\\]")  # two letters or more, so no Windows drive
_PASSWORD = re.compile(r"^(?!sqlite)([\w+:]+://[^:/]*:).*(@)", re.S)
_SECRET_OPTION = re.compile(
    r"([?&;][^=&;]*(?:password|passwd|pwd|secret|token|odbc_connect)=)[^&]*", re.I
)
_SQLITE_FILE = re.compile(r"(sqlite(?:\+\w+)?:///)([^?]+)(.*)")

# Secrets stay here, in the memory of this process and of those forked from it.
_as_given: dict[str, str] = {}


@dataclass(frozen=True)
class Database:
    url: str
    """SQLAlchemy's form, with every secret masked, so that it can be logged and stored."""

    @classmethod
    def at(cls, url: str) -> Self:
        masked = _PASSWORD.sub(rf"\1{MASK}\2", _SECRET_OPTION.sub(rf"\1{MASK}", url))
        if masked != url:
            _as_given[masked] = url
        return cls(masked)

    def __str__(self) -> str:
        return self.url

    def unmasked(self) -> str:
        """The URL as this process was given it. For connecting, and for nothing else."""
        return _as_given.get(self.url, self.url)

    @property
    def file(self) -> Path | None:
        """SQLite's."""
        found = _SQLITE_FILE.fullmatch(self.url)
        return Path(found[2]) if found else None


def locate(given: object) -> Path | Database:
    if isinstance(given, Database):
        return given
    if not isinstance(given, str | os.PathLike):
        raise ValueError("give a path or a database's URL, as text")
    if _URL.match(text := os.fspath(given).strip()):
        return Database.at(text)
    if _COLLAPSED_URL.match(text):  # not quoted, since it may hold a password
        raise ValueError("a URL starts with NAME://, and is given as text rather than as a Path")
    return Path(given)


def anchored(place: Path | Database, folder: Path) -> Path | Database:
    """`place` with an absolute path. A relative one starts from `folder`."""
    if isinstance(place, Path):
        return (folder / place.expanduser()).resolve()
    if file := place.file:
        path = anchored(file, folder)
        return Database(_SQLITE_FILE.sub(lambda url: f"{url[1]}{path}{url[3]}", place.url))
    return place


def local_path(place: Path | Database) -> Path | None:
    return place.file if isinstance(place, Database) else place


Location = Annotated[
    Path | Database, PlainValidator(locate), PlainSerializer(str, when_used="json")
]
