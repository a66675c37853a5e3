"""The Task interface: everything that differs between problems.

A run has three stages, and a task supplies the content of each:

    prepare    the server pools sums over `LocalData` into `stats`: regimes, scaling and the like
    train      nodes fit the network to their `Examples`, round after round
    close      the server pools sums under the final weights into `calibration`

The round loop, local training, aggregation, checkpoints and the dashboard see only what is here.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from torch import Tensor

from fedphm.charts import Exhibit
from fedphm.config import RunConfig
from fedphm.network import Architecture, Network
from fedphm.source import Source
from fedphm.sums import Array, Arrays, Schema

Figures = dict[str, Any]
"""Metrics as they appear in JSON."""

Curves = dict[str, dict[str, float]]
"""Values by chart and then by line. A line's name gives its protocol, so that lines of the same
name can be compared between runs."""

Vet = Callable[[Arrays], str | None]
"""Gives the reason to leave one node's sums out, if there is one."""


class Pool(Protocol):
    def __call__(
        self, query: str, arguments: Arrays, expects: Schema, vet: Vet | None = None
    ) -> Arrays:
        """The total of all nodes' answers. `vet` runs where single answers can be seen."""


class Examples(ABC):
    """A node's data as the network sees it, split for training and validation."""

    @property
    @abstractmethod
    def rows(self) -> int:
        """How many rows it trains on."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The inputs and targets to train on in one round, a row of each for every example."""

    @abstractmethod
    def validate(self, network: Network) -> Arrays:
        """Sums of the form `Task.validation_schema`, on data that the network did not train on."""

    @abstractmethod
    def answer(self, query: str, arguments: Arrays, network: Network) -> Arrays:
        """This node's sums for a query of `Task.calibrate`."""


class LocalData(ABC):
    """What one node holds. No sum that it gives may rest on fewer rows than its `min_rows`."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Changes when the data does."""

    @abstractmethod
    def answer(self, query: str, arguments: Arrays) -> Arrays:
        """This node's sums for a query of `Task.prepare`."""

    @abstractmethod
    def examples(self, stats: Arrays) -> Examples: ...


class TestSet(ABC):
    """Labelled data that is only ever reported on: it chooses nothing and stops nothing."""

    @property
    @abstractmethod
    def fingerprint(self) -> str: ...

    @abstractmethod
    def scorer(self, stats: Arrays) -> Callable[["Model"], Figures]:
        """Compute the features once, for scoring any number of models that share `stats`."""

    @abstractmethod
    def exhibits(self, model: "Model") -> list[Exhibit]:
        """What a run's report shows of the final model."""


@dataclass(frozen=True)
class Model(ABC):
    """All that prediction needs: the content of a model file."""

    task: "Task"
    stats: Arrays
    weights: Array
    calibration: Arrays = field(default_factory=dict)
    """Empty until the run closes."""
    simulated: bool = False

    @cached_property
    def network(self) -> Network:
        return Network(self.task.architecture(self.stats), self.weights)

    @abstractmethod
    def predict(
        self, data: pd.DataFrame | Source | str | os.PathLike[str], **options: Any
    ) -> pd.DataFrame:
        """The table that `fedphm predict` prints."""

    def evaluate(self, data: Source | str | os.PathLike[str]) -> Figures:
        """The `test` object of a run's summary, for the test set at `data`."""
        source = data if isinstance(data, Source) else Source(path=Path(data))
        return self.marked(self.test_set(source).scorer(self.stats)(self), source.simulated)

    def test_set(self, source: Source) -> TestSet:
        return self.task.find_test(source) or self.task.read_test(source)

    def marked(self, figures: Figures, simulated_data: bool = False) -> Figures:
        return figures | {"simulated": True} if self.simulated or simulated_data else figures


class Task(ABC):
    model_type: type[Model]

    def __init__(self, config: RunConfig) -> None:
        self.config = config

    # Data

    @abstractmethod
    def inspect(self, source: Source) -> None:
        """Raise any `DataError` that can be found before a run's options are known."""

    @abstractmethod
    def read(self, source: Source, *, name: str, min_rows: int) -> LocalData:
        """The training data of the node called `name`: its share only, if `source` has one."""

    @abstractmethod
    def find_test(self, source: Source) -> TestSet | None:
        """The test set that goes with a data set that nodes share, if it has one."""

    @abstractmethod
    def read_test(self, source: Source) -> TestSet:
        """All of `source` as a test set."""

    @abstractmethod
    def demo_data(self, cache: Path) -> Source:
        """Data for a first run, fetched or simulated into `cache`."""

    @abstractmethod
    def simulate(self, folder: Path, *, size: int | None, seed: int) -> None:
        """Write a made-up data set, marked as simulated."""

    # Stages

    @abstractmethod
    def prepare(self, pool: Pool) -> Arrays:
        """The `stats` that every node and every prediction needs."""

    @abstractmethod
    def architecture(self, stats: Arrays) -> Architecture: ...

    @abstractmethod
    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The scalar to minimise, for a batch's (members, rows, outputs) and its targets."""

    @abstractmethod
    def calibrate(self, pool: Pool, stats: Arrays) -> Arrays:
        """The `calibration` of the final weights."""

    # Figures

    @abstractmethod
    def validation_schema(self) -> Schema: ...

    @abstractmethod
    def validation_figures(self, sums: Arrays) -> Figures | None:
        """Figures from one node's sums or from their total. None if they cover no rows."""

    @abstractmethod
    def error(self, validation: Figures) -> float:
        """The validation figure that early stopping minimises."""

    @abstractmethod
    def headline(self, validation: Figures | None, test: Figures | None) -> dict[str, float]:
        """The few labelled figures of a round's log line."""

    @abstractmethod
    def curves(self, validation: Figures | None, test: Figures | None) -> Curves:
        """One round's points on the charts of a run's progress."""

    def baselines(self, source: Source, test: TestSet) -> dict[str, Figures]:
        """Test figures of other methods trained on all of `source`, by name, for `compare`."""
        return {}
