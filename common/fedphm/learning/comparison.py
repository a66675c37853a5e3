"""Models side by side, each scored on data that it neither trained on nor was stopped on."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from fedphm.document import Document
from fedphm.errors import DataError, FedphmError
from fedphm.io.atomic import write_atomically
from fedphm.learning.local_baseline import LocalTrainer
from fedphm.learning.model import Model
from fedphm.source import Source
from fedphm.task import Task, TestSet, TrainedModel
from fedphm.types import Metrics
from fedphm.views.charts import Chart, Series
from fedphm.views.text import markdown_table, printable
lazy from fedphm.views.images import save_charts

FORMAT = 1
RESULTS = "comparison.json"
PLOT = "comparison.png"

Kind = Literal["alone", "federation", "pooled", "baseline"]


class Result(Document):
    name: str
    kind: Kind
    test: Metrics | None = None
    validation: Metrics | None = None
    """On one node's validation data, where there is no test set."""
    rows: int | None = None
    """How many rows it trained on."""
    stopped_at: int | None = None
    """The round whose weights were kept."""
    local_steps: int | None = None
    failure: str | None = None
    """Why there are no figures."""


@dataclass(frozen=True)
class DataOwner:
    """A node, or the owner of the pooled data."""

    name: str
    source: Source
    min_rows: int
    shares: int = 1
    """How many nodes' data it holds, and so how many nodes' steps it starts with."""

    def alone(self, task: Task, test: TestSet | None, rival: Model) -> Result:
        """`task` has the options that the federation's model, the `rival`, ended up with."""
        own, steps = self._trainer(task, rival), task.config.local_steps * self.shares
        if test:
            stop = own.best(steps)
        else:  # stopping on the figure that is then shown would flatter, so another split chooses
            reseeded = task.config.model_copy(update={"seed": task.config.seed ^ 1})
            chosen = self._trainer(type(task)(replace(task.model, config=reseeded))).best(steps)
            stop = own.after(chosen.steps, chosen.round)
        return Result(
            name=f"{self.name} alone",
            kind="alone",
            test=own.trained(stop).score(test) if test else None,
            validation=None if test else stop.validation,
            rows=own.examples.rows,
            stopped_at=stop.round,
            local_steps=stop.steps,
        )

    def federated(self, trained: TrainedModel, test: TestSet | None) -> Result:
        """The split depends on the run's seed and the node's name, so it is the run's own."""
        name = f"{self.name} federated"
        if test:
            return Result(name=name, kind="federation", test=trained.score(test))
        data = trained.task.read(self.source, name=self.name, min_rows=self.min_rows)
        sums = trained.model.examples(data).validate(trained.network)
        if not (figures := trained.model.validation_metrics(sums)):
            raise DataError(
                f"{self.name} withheld too little labelled data to compare on; pass --test"
            )
        return Result(name=name, kind="federation", validation=figures)

    def _trainer(self, task: Task, rival: Model | None = None) -> LocalTrainer:
        data = task.read(self.source, name=self.name, min_rows=self.min_rows)
        return LocalTrainer(task, data, rival)


def attempt(name: str, kind: Kind, make: Callable[[], Result]) -> Result:
    """The result, or why there is none: one node's failure must not lose the other rows."""
    try:
        return make()
    except FedphmError as error:
        return Result(name=name, kind=kind, failure=str(error))


@dataclass(frozen=True)
class Comparison:
    task: Task
    entries: Sequence[Result]
    simulated: bool

    @property
    def protocol(self) -> str:
        tested = any(entry.test for entry in self.entries)
        data = "one test set" if tested else "each node's own validation data"
        return f"{'SIMULATED data; ' * self.simulated}seed {self.task.config.seed}, on {data}"

    def table(self) -> str:
        rows = [
            [
                entry.name,
                entry.rows,
                entry.stopped_at,
                *map(self._headline(entry).get, self._labels),
            ]
            for entry in self.entries
        ]
        table = markdown_table(["trained", "rows", "round", *self._labels], rows)
        failures = [printable(f"{e.name}: {e.failure}") for e in self.entries if e.failure]
        return "\n".join([table, "", f"({self.protocol})", *failures])

    def save(self, folder: Path) -> None:
        results = {
            "format": FORMAT,
            "simulated": self.simulated,
            "protocol": self.protocol,
            "config": self.task.config.model_dump(mode="json"),
            "entries": [entry.model_dump(exclude_none=True) for entry in self.entries],
        }
        write_atomically(folder / RESULTS, json.dumps(results, indent=2) + "\n")
        if self._labels:
            save_charts([self._chart(label) for label in self._labels], folder / PLOT)

    @property
    def _labels(self) -> list[str]:
        return list(dict.fromkeys(key for entry in self.entries for key in self._headline(entry)))

    def _headline(self, entry: Result) -> dict[str, float]:
        return self.task.captions.headline(entry.validation, entry.test)

    def _chart(self, label: str) -> Chart:
        bars = [
            Series(entry.kind, [entry.name], [figures[label]], "bars")
            for entry in self.entries
            if label in (figures := self._headline(entry))
        ]
        return Chart(label, self.protocol, "", bars)
