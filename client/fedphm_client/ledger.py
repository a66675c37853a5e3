"""A record of everything that the node sends, written before it is sent."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fedphm.io.formats import FORMATS, upgrade
from fedphm.io.json_lines import append_line, read_lines
from fedphm.types import Array

LEDGER = "ledger.jsonl"


def record(
    folder: Path, kind: str, content: bytes, arrays: Mapping[str, Array], **details: object
) -> None:
    entry = {
        "format": FORMATS["ledger"],
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "kind": kind,
        **details,
        "shapes": {name: array.shape for name, array in arrays.items()},
        "bytes": len(content),
        "sha256": hashlib.sha256(content).hexdigest(),
    }
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    append_line(folder / LEDGER, json.dumps(entry))


def entries(folder: Path) -> Iterator[dict[str, Any]]:
    path = folder / LEDGER
    return read_lines(path, lambda line: upgrade("ledger", json.loads(line), path))
