"""What a node holds for one run: its records as they were when it joined, and the statistics."""

from functools import cached_property
from typing import Any

from fedphm.errors import RefusalCode, RefusalError
from fedphm.learning.model import Examples, Model, NodeData
from fedphm.task import Task
from fedphm.types import Arrays
from fedphm_client.config import NodeConfig
from fedphm_client.snapshot import Snapshot


class Holdings:
    def __init__(
        self, node: NodeConfig, run: str, task: Task, snapshots: bool, data: NodeData[Any] | None
    ) -> None:
        """From `data` if that is given, or else the run's snapshot, or else the node's source."""
        self.run, self._task, self._policy = run, task, node.policy
        self._snapshot = Snapshot(node.folder, run) if snapshots else None
        if not data and self._snapshot and (records := self._snapshot.records()) is not None:
            data = NodeData(records, task.model, node.name, node.policy.min_rows)
        elif not data:
            data = task.read(node.data, name=node.name, min_rows=node.policy.min_rows)
            if self._snapshot:
                self._snapshot.save_records(data.records)
        self.data = data

    def take_stats(self, stats: Arrays) -> None:
        """Raises `RefusalError` unless the node may train under them."""
        self.model = self._task.model.with_stats(stats)
        self.examples = self._make_examples()
        if self._snapshot:
            self._snapshot.save_stats(stats)

    @cached_property
    def model(self) -> Model:
        """Stock Flower starts a process for each message, which finds the statistics on disk."""
        if not (stats := self._snapshot and self._snapshot.stats()):
            raise RefusalError(RefusalCode.FAILED, "it does not have the run's statistics")
        return self._task.model.with_stats(stats)

    @cached_property
    def examples(self) -> Examples:
        return self._make_examples()

    def _make_examples(self) -> Examples:
        self._policy.check_size(len(self.model.network().vector))
        return self.model.examples(self.data)
