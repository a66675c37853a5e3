"""One run, as the operator asked for it."""

from dataclasses import dataclass
from functools import cached_property

from fedphm.source import Source
from fedphm.task import Task, TestSet
from fedphm_server.checkpoint import Checkpoint
from fedphm_server.run_folder import RunFolder, check_same_run
from fedphm_server.run_state import RunState


@dataclass(frozen=True)
class Job:
    task: Task
    folder: RunFolder
    resume: bool = False
    data: Source | None = None
    """A data set, of which the server reads only the test part."""
    test_data: Source | None = None
    shares_data: bool = False
    """The nodes hold shares of one data set, so a run that starts without one is incomplete."""

    @cached_property
    def test(self) -> TestSet | None:
        if self.test_data:
            return self.task.read_test(self.test_data)
        return self.task.find_test(self.data) if self.data else None

    @cached_property
    def state(self) -> RunState:
        return RunState(self.task)

    def starting_point(self) -> Checkpoint:
        config, fingerprint = self.task.config, self.test.fingerprint if self.test else ""
        if self.resume and (stored := self.folder.stored()):
            check_same_run(stored, config, fingerprint)
            stored.config = config
            return stored
        simulated = any(source and source.simulated for source in (self.data, self.test_data))
        return Checkpoint(config, fingerprint, simulated=simulated)
