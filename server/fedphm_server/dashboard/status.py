"""What the run's state means to an operator: how far the run is, and what it has come to."""

import time
from collections.abc import Mapping, Sequence
from copy import copy
from statistics import median
from typing import Any

from fedphm_server.dashboard.nodes import NodeHistory, NodeStatus, Roster
from fedphm_server.job import Job
from fedphm_server.run_state import RoundRecord

_PACE_ROUNDS = 10  # the latest rounds, from which the time left is estimated


def as_delivered(
    records: Sequence[RoundRecord], summary: Mapping[str, Any] | None
) -> list[RoundRecord]:
    """Calibration follows the last round, so the delivered model's figures replace its own."""
    if not (summary and records):
        return list(records)
    final = {key: summary[key] for key in ("validation", "test")}
    return [*records[:-1], records[-1].model_copy(update=final)]


def validators(record: RoundRecord) -> list[str]:
    return record.participants if record.validators is None else record.validators


class Status:
    """The run as of the last `refresh`, so that no view mixes two rounds."""

    def __init__(self, job: Job, roster: Roster = dict) -> None:
        self.job, self._roster, self._history = job, roster, NodeHistory()
        self._counted, self.seconds = 0, 0.0
        self.summary: dict[str, Any] | None = None
        self.refresh()

    def refresh(self) -> None:
        """Reads each record once, however long the run and however often this is called."""
        self.state = state = copy(self.job.state)
        for record in state.records[self._counted :]:
            self._counted += 1
            self.seconds += record.seconds
            self._history.count(record)
        if state.ended and not self.summary:
            self.summary = self.job.folder.summary()

    @property
    def latest(self) -> RoundRecord | None:
        return next(iter(as_delivered(self.state.records[-1:], self.summary)), None)

    @property
    def round(self) -> int:
        return records[-1].round if (records := self.state.records) else 0

    @property
    def simulated(self) -> bool:
        return self.state.simulated or bool(self.latest and self.latest.simulated)

    @property
    def seconds_left(self) -> int | None:
        state = self.state
        if state.stage != "training" or state.posted is None:
            return None
        # The median, since a round that waited out a lost node says nothing of those to come.
        pace = median(record.seconds for record in state.records[-_PACE_ROUNDS:])
        # A round's record is posted as the next round ends, so that one is done too.
        to_come = state.task.config.rounds - self.round - 1
        return max(1, round(to_come * pace - min(pace, time.time() - state.posted)))

    def nodes(self) -> list[NodeStatus]:
        return self._history.nodes(self.state, self._roster())
