"""Everything that differs between problems, split by who needs it.

Model           learning: the round loop and the nodes (in `learning/model.py`)
Task            reading data to train and test on
TrainedModel    prediction
Captions        what logs and pages call the metrics (in `views/captions.py`)
Demo            data for a first run
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from fedphm.errors import ConfigError
from fedphm.io.model_file import ModelFile, Provenance
from fedphm.learning.model import Fingerprinted, Model, NodeData
from fedphm.source import Source
from fedphm.types import Array, Arrays, Metrics
from fedphm.views.captions import Captions
from fedphm.views.charts import Chart, Plot

if TYPE_CHECKING:
    from fedphm.learning.network import Network

Data = pd.DataFrame | Source | str | os.PathLike[str]


class TestSet(Fingerprinted, Protocol):
    """Labelled data that is only ever reported on: it chooses nothing and stops nothing."""

    def scorer(self, model: Any) -> Callable[[TrainedModel], Metrics]:
        """Compute the `model`'s inputs once, for scoring any number of its weights."""

    def plots(self, trained: Any) -> list[Plot]:
        """What a run's report shows of the final model."""


class Demo(Protocol):
    def source(self) -> Source:
        """Data for a first run, fetched or simulated into the cache."""

    def simulate(self, folder: Path, *, size: int | None, seed: int) -> None:
        """Write a made-up data set, marked as simulated."""


@dataclass(frozen=True)
class TrainedModel(ABC):
    task: Task
    stats: Arrays
    weights: Array
    calibration: Arrays = field(default_factory=dict)
    """Empty until the run closes."""
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def simulated(self) -> bool:
        return self.provenance.simulated

    @cached_property
    def model(self) -> Any:
        return self.task.model.with_stats(self.stats)

    @cached_property
    def network(self) -> Network:
        return self.task.model.with_stats(self.stats).network(self.weights)

    @abstractmethod
    def predict(self, data: Data, **options: Any) -> pd.DataFrame:
        """The table that `fedphm predict` prints."""

    def charts(self, source: Source, units: Sequence[str] | None) -> list[Chart]:
        """What `fedphm predict --plot` draws."""
        raise ConfigError(f"--plot does not apply to a {self.task.config.task} model")

    def evaluate(self, data: Source | str | os.PathLike[str]) -> Metrics:
        """The `test` object of a run's summary, for the test set at `data`."""
        source = data if isinstance(data, Source) else Source(path=data)
        return self.marked(self.score(self.test_set(source)), source.simulated)

    def score(self, test: TestSet) -> Metrics:
        return test.scorer(self.model)(self)

    def test_set(self, source: Source) -> TestSet:
        return self.task.find_test(source) or self.task.read_test(source)

    def marked(self, metrics: Metrics, simulated_data: bool = False) -> Metrics:
        return metrics | {"simulated": True} if self.simulated or simulated_data else metrics

    def to_bytes(self) -> bytes:
        config = self.task.config
        options = config.model_dump(mode="json", include=set(config.for_prediction))
        file = ModelFile(options, self.stats, self.weights, self.calibration, self.provenance)
        return file.to_bytes()


class Task(ABC):
    trained: type[TrainedModel]
    captions: Captions
    demo: Demo

    def __init__(self, model: Model) -> None:
        self.model, self.config = model, model.config

    @abstractmethod
    def inspect(self, source: Source) -> None:
        """Raise any `DataError` that can be found before a run's options are known."""

    @abstractmethod
    def read_training(self, source: Source) -> Fingerprinted:
        """A node's records: its share only, if `source` has one."""

    @abstractmethod
    def find_test(self, source: Source) -> TestSet | None:
        """The test set that goes with a data set that nodes share, if it has one."""

    @abstractmethod
    def read_test(self, source: Source) -> TestSet:
        """All of `source` as a test set."""

    def benchmark_options(self, source: Source) -> dict[str, Any]:
        """What the literature sets for a public data set, if that is what nodes share."""
        return {}

    def baselines(self, source: Source, test: TestSet) -> dict[str, Metrics]:
        """Test metrics of other methods trained on all of `source`, by name, for `compare`."""
        return {}

    def read(self, source: Source, *, name: str, min_rows: int) -> NodeData[Any]:
        return NodeData(self.read_training(source), self.model, name, min_rows)
