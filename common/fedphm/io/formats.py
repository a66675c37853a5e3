"""The version of every stored format, and the one path by which an earlier one is opened."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fedphm.errors import DataError
from fedphm.io.migrations import MIGRATIONS

FORMATS = {
    "model": 2,
    "checkpoint": 2,
    "summary": 1,
    "server config": 1,
    "node config": 1,
    "members": 1,
    "ledger": 1,
    "feature cache": 2,
    "snapshot": 1,
    "model choice": 1,
}


def upgrade(kind: str, stored: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """What was stored, in today's format and without its number. A file with none is of 1."""
    content = dict(stored)
    found, current = content.pop("format", 1), FORMATS[kind]
    if found not in range(1, current + 1):
        raise DataError(
            f"{path} has {kind} format {found}, and this release reads up to {current}; "
            "upgrade fedphm"
        )
    try:
        for version in range(int(found), current):
            content = MIGRATIONS[kind, version](content)
    except KeyError as error:
        raise DataError(f"{path} is damaged: it lacks {error}. Restore it from a copy") from None
    except (TypeError, ValueError) as error:
        raise DataError(f"{path} is damaged: {error}. Restore it from a copy") from None
    return content
