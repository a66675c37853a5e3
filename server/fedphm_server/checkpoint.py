"""All the state that crosses rounds. A run resumed from it ends as an unbroken one would."""

import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, SerializeAsAny

from fedphm.config import RunConfig
from fedphm.io.bundle import read_bundle, stored_bundle
from fedphm.protocol.messages import Kind, Request
from fedphm.registry import recorded_config
from fedphm.types import Arrays, nest, unnest
from fedphm_server.clipping import Lengths
from fedphm_server.run_state import RoundRecord


def _new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


class Checkpoint(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True, defer_build=True)

    config: SerializeAsAny[RunConfig]
    automatic: list[str] = Field(default_factory=list)
    """The options that follow the number of members, until a node joins."""
    test_fingerprint: str
    run: str = Field(default_factory=_new_run_id)
    fingerprints: dict[str, str] = Field(default_factory=dict)
    """Of the data that each node has used in this run."""
    simulated: bool = False

    stats: Arrays = Field(default_factory=dict, exclude=True)
    pooled: list[str] | None = None
    """The nodes on which `stats` rest."""
    state: Arrays = Field(default_factory=dict, exclude=True)
    """The global `weights` and the server's `velocity`. Empty until statistics are pooled."""
    lengths: Lengths | None = None
    latest: RoundRecord | None = None
    """The round that made the weights. The next exchange adds its figures."""

    missed: list[str] | None = None
    """At the end: the nodes that took part and did not get the model."""
    refused: list[str] = Field(default_factory=list)
    """At the end: those that the run did not suit, and that are not sent its model."""

    @property
    def begun(self) -> bool:
        """Until the statistics are pooled, there is nothing but options to lose."""
        return bool(self.state)

    @property
    def round(self) -> int:
        return self.latest.round if self.latest else 0

    def request(self, kind: Kind, arrays: Arrays | None = None, **fields: Any) -> Request:
        return Request(
            run=self.run,
            config=self.config.model_dump(mode="json"),
            kind=kind,
            arrays=arrays or {},
            **{"round": self.round, **fields},
        )

    def to_bytes(self) -> bytes:
        arrays = nest("stats", self.stats) | nest("state", self.state)
        return stored_bundle("checkpoint", self.model_dump(mode="json"), arrays)

    @classmethod
    def read(cls, path: Path) -> Self:
        header, arrays = read_bundle(path, "checkpoint")
        header["config"] = recorded_config(header["config"], path)
        return cls(**header, stats=unnest("stats", arrays), state=unnest("state", arrays))
