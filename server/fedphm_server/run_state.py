"""The round record, from which every view of a run is made, and the run's state."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, Field

from fedphm.task import Task
from fedphm.types import Metrics

Stage = Literal["waiting", "preparing", "training", "closing", "finished", "failed"]
REVOKED = "revoked"
"""The reason for which a revoked node is left out."""


class NodeRound(BaseModel):
    """One node's part in a round. Secure aggregation hides all of it."""

    seconds: float
    rows: int
    update_norm: float
    update_bytes: int
    clipped: bool = False
    validation: Metrics | None = None


class RoundRecord(BaseModel):
    """A line of `metrics.jsonl`. Every figure scores the weights that this round produced."""

    round: int
    seconds: float
    participants: list[str]
    left_out: dict[str, str]
    test: Metrics | None = None
    validation: Metrics | None = None
    nodes: dict[str, NodeRound] = Field(default_factory=dict)
    simulated: bool = False
    validators: list[str] | None = None
    """The nodes on which `validation` rests."""
    bound: float | None = None
    """The length to which updates were clipped."""
    clipped: int = 0
    """How many were longer."""


@dataclass(frozen=True)
class Wait:
    """At `until`, in seconds since the epoch, the run goes on if `fewest` nodes are present."""

    present: int
    wanted: int
    fewest: int
    until: float


@dataclass
class RunState:
    """The run as it stands. Fields are replaced whole, so other threads may read at any time."""

    task: Task
    stage: Stage = "waiting"
    simulated: bool = False
    records: tuple[RoundRecord, ...] = ()
    online: tuple[str, ...] = ()
    waiting: Wait | None = None
    waited: float = 0
    """Seconds so far, which count towards no round."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Who missed the latest exchange, and why."""
    posted: float | None = None
    """When this process last posted a record, in seconds since the epoch."""
    failure: str = ""
    """Why the run stopped, once the stage is `failed`."""
    on_record: list[Callable[[RoundRecord], None]] = field(default_factory=list)

    @property
    def ended(self) -> bool:
        return self.stage in ("finished", "failed")

    def post(self, record: RoundRecord) -> None:
        self.records = (*self.records, record)
        self.posted = time.time()
        for listener in self.on_record:
            listener(record)
