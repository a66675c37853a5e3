"""Models side by side, each scored on data that it neither trained on nor was stopped on."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fedphm.alone import Alone
from fedphm.charts import Chart, Series
from fedphm.documents import Document
from fedphm.errors import DataError, FedphmError
from fedphm.files import write_whole
from fedphm.logs import printable
from fedphm.markdown import markdown_table
from fedphm.source import Source
from fedphm.task import Figures, Model, Task, TestSet

FORMAT = 1
RESULTS = "comparison.json"
PLOT = "comparison.png"

Kind = Literal["alone", "federation", "pooled", "baseline"]


class Entry(Document):
    name: str
    kind: Kind
    test: Figures | None = None
    validation: Figures | None = None
    """On one node's validation data, where there is no test set."""
    rows: int | None = None
    """That it trained on."""
    stopped_at: int | None = None
    """The round whose weights were kept."""
    local_steps: int | None = None
    failure: str | None = None
    """Why there are no figures."""


@dataclass(frozen=True)
class Holder:
    """A node, or the owner of the pooled data."""

    name: str
    source: Source
    min_rows: int
    shares: int = 1
    """How many nodes' data it holds, and so how many nodes' steps it starts with."""

    def alone(self, task: Task, test: TestSet | None) -> Entry:
        own, steps = self._trainer(task, self.name), task.config.local_steps * self.shares
        if test:
            stop = own.best(steps)
        else:  # stopping on the figure that is then shown would flatter, so another split chooses
            chosen = self._trainer(task, f"{self.name}, stopping").best(steps)
            stop = own.after(chosen.steps, chosen.round)
        return Entry(
            name=f"{self.name} alone",
            kind="alone",
            test=test.scorer(own.stats)(own.model(stop)) if test else None,
            validation=None if test else stop.validation,
            rows=own.examples.rows,
            stopped_at=stop.round,
            local_steps=stop.steps,
        )

    def federated(self, model: Model, test: TestSet | None) -> Entry:
        """The split depends on the run's seed and the node's name, so it is the run's own."""
        name = f"{self.name} federated"
        if test:
            return Entry(name=name, kind="federation", test=test.scorer(model.stats)(model))
        data = model.task.read(self.source, name=self.name, min_rows=self.min_rows)
        sums = data.examples(model.stats).validate(model.network)
        if not (figures := model.task.validation_figures(sums)):
            raise DataError(
                f"{self.name} withheld too little labelled data to compare on; pass --test"
            )
        return Entry(name=name, kind="federation", validation=figures)

    def _trainer(self, task: Task, name: str) -> Alone:
        return Alone(task, task.read(self.source, name=name, min_rows=self.min_rows), name)


def attempt(name: str, kind: Kind, make: Callable[[], Entry]) -> Entry:
    """That a node cannot train alone is a finding, and no reason to lose the other rows."""
    try:
        return make()
    except FedphmError as error:
        return Entry(name=name, kind=kind, failure=str(error))


@dataclass(frozen=True)
class Comparison:
    task: Task
    entries: Sequence[Entry]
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
        from fedphm.plotting import save_charts

        results = {
            "format": FORMAT,
            "simulated": self.simulated,
            "protocol": self.protocol,
            "config": self.task.config.model_dump(mode="json"),
            "entries": [entry.model_dump(exclude_none=True) for entry in self.entries],
        }
        write_whole(folder / RESULTS, json.dumps(results, indent=2) + "\n")
        if self._labels:
            save_charts([self._chart(label) for label in self._labels], folder / PLOT)

    @property
    def _labels(self) -> list[str]:
        return list(dict.fromkeys(key for entry in self.entries for key in self._headline(entry)))

    def _headline(self, entry: Entry) -> dict[str, float]:
        return self.task.headline(entry.validation, entry.test)

    def _chart(self, label: str) -> Chart:
        bars = [
            Series(entry.kind, [entry.name], [figures[label]], "bars")
            for entry in self.entries
            if label in (figures := self._headline(entry))
        ]
        return Chart(label, self.protocol, "", bars)
