"""All the state that crosses rounds. A run resumed from it ends as an unbroken one would."""

import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from fedphm.config import RunConfig
from fedphm.io.bundle import read_bundle, stored_bundle
from fedphm.registry import recorded_config
from fedphm.types import Array, Arrays, nest, unnest
from fedphm_server.clipping import Lengths
from fedphm_server.run_state import RoundRecord


def _new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


@dataclass
class Checkpoint:
    config: RunConfig
    test_fingerprint: str
    run: str = field(default_factory=_new_run_id)
    fingerprints: dict[str, str] = field(default_factory=dict)
    """Of the data that each node has used in this run."""
    simulated: bool = False
    stats: Arrays = field(default_factory=dict)
    state: dict[str, Array] = field(default_factory=dict)
    """The global `weights` and the server's `velocity`. Empty until statistics are pooled."""
    latest: RoundRecord | None = None
    """The round that made the weights. The next exchange adds its validation figures."""
    lengths: Lengths | None = None

    @property
    def round(self) -> int:
        return self.latest.round if self.latest else 0

    def to_bytes(self) -> bytes:
        header = {
            "config": self.config.model_dump(mode="json"),
            "test_fingerprint": self.test_fingerprint,
            "run": self.run,
            "fingerprints": self.fingerprints,
            "simulated": self.simulated,
            "latest": self.latest.model_dump() if self.latest else None,
            "lengths": self.lengths.model_dump() if self.lengths else None,
        }
        return stored_bundle(
            "checkpoint", header, nest("stats", self.stats) | nest("state", self.state)
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        header, arrays = read_bundle(path, "checkpoint")
        header["config"] = recorded_config(header["config"], path)
        header["latest"] = header["latest"] and RoundRecord(**header["latest"])
        header["lengths"] = header.get("lengths") and Lengths(**header["lengths"])
        return cls(**header, stats=unnest("stats", arrays), state=unnest("state", arrays))
