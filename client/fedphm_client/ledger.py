"""A record of everything that the node sends, written before it is sent."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from fedphm.files import append_line
from fedphm.sums import Array

LEDGER = "ledger.jsonl"
FORMAT = 1


def record(
    folder: Path, kind: str, content: bytes, arrays: Mapping[str, Array], **details: object
) -> None:
    entry = {
        "format": FORMAT,
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "kind": kind,
        **details,
        "shapes": {name: array.shape for name, array in arrays.items()},
        "bytes": len(content),
        "sha256": hashlib.sha256(content).hexdigest(),
    }
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    append_line(folder / LEDGER, json.dumps(entry))
