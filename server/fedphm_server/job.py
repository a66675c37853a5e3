"""One run, as the operator asked for it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fedphm.config import OPERATIONAL
from fedphm.errors import ConfigError
from fedphm.source import Source
from fedphm.task import Task, TestSet
from fedphm_server.checkpoint import Checkpoint
from fedphm_server.run_folder import RunFolder
from fedphm_server.run_state import RunState

BY_MEMBERS = ("nodes", "secure_aggregation")
"""The options whose defaults follow the number of members. They are open until a node joins."""


class SupersededError(Exception):
    """The members changed before the run began, and `job` takes its place."""

    def __init__(self, job: Job) -> None:
        self.job = job


@dataclass(frozen=True)
class Job:
    task: Task
    folder: RunFolder
    resume: bool = False
    """Go on with the run in the folder, if there is one."""
    data: Source | None = None
    """A data set, of which the server reads only the test part."""
    test_data: Source | None = None
    shares_data: bool = False
    """The nodes hold shares of one data set, so a run that starts without one is incomplete."""

    automatic: tuple[str, ...] = ()
    """Those of `BY_MEMBERS` that the operator left to their defaults."""
    check_plan: Callable[[], None] = lambda: None
    """Raises `SupersededError` if the members now call for other options."""
    revoked: Callable[[], set[str]] = set
    last_summary: Path | None = None
    """Where the coordinator keeps a copy of its latest run's summary."""
    scheduled: bool = False

    @cached_property
    def test(self) -> TestSet | None:
        for source in filter(None, (self.data, self.test_data)):
            source.check_exists()
        if self.test_data:
            return self.task.read_test(self.test_data)
        return self.task.find_test(self.data) if self.data else None

    @cached_property
    def state(self) -> RunState:
        return RunState(self.task)

    def starting_point(self) -> Checkpoint:
        config, automatic = self.task.config, list(self.automatic)
        if self.resume and (stored := self.folder.stored()):
            self._check_same_run(stored)
            return stored.model_copy(update={"config": config, "automatic": automatic})
        return Checkpoint(
            config=config,
            automatic=automatic,
            test_fingerprint=self._test_fingerprint,
            simulated=any(source and source.simulated for source in (self.data, self.test_data)),
        )

    def recall(self) -> Checkpoint:
        """Put a finished run into `state`."""
        checkpoint, state = self.starting_point(), self.state
        state.records, state.simulated = tuple(self.folder.records()), checkpoint.simulated
        state.stage = "finished"
        return checkpoint

    @property
    def _test_fingerprint(self) -> str:
        return self.test.fingerprint if self.test else ""

    def _check_same_run(self, stored: Checkpoint) -> None:
        before, now = stored.config.model_dump(), self.task.config.model_dump()
        free = OPERATIONAL + (() if stored.fingerprints or self.shares_data else BY_MEMBERS)
        changed = [
            f"--{key.replace('_', '-')} was {before.get(key)} and is now {now[key]}"
            for key in now
            if key not in free and before.get(key) != now[key]
        ]
        if changed:
            raise ConfigError(f"cannot resume with other options: {'; '.join(changed)}")
        if not self.folder.finished and stored.test_fingerprint != self._test_fingerprint:
            raise ConfigError("cannot resume: the test data is not what the run started with")
