"""What a model is. The round loop and local training see nothing else of one.

    prepare    the server pools sums over each node's `NodeData` into `stats`
    train      nodes fit the network to their `Examples`, round after round
    close      the server pools sums under the final weights into a calibration

Models import torch lazily, so that `--help` can list their defaults quickly.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np
lazy from torch import Tensor, nn

from fedphm.config import RunConfig
from fedphm.document import Document
from fedphm.errors import RefusalCode, RefusalError
from fedphm.protocol.queries import Pool, Query
from fedphm.protocol.sums import Schema
from fedphm.types import Array, Arrays, Metrics, nest, unnest
lazy from fedphm.learning.network import Network


class Fingerprinted(Protocol):
    @property
    def fingerprint(self) -> str:
        """Changes when the data does."""


def seeded(seed: int, *purpose: object) -> np.random.Generator:
    """A generator that depends only on the run's seed and on names, never on Flower's ids."""
    label = hashlib.sha256(repr(purpose).encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(label)])


def no_sums(schema: Schema) -> Arrays:
    """What a node reports when it has too few rows to report anything."""
    return {name: np.zeros(declared.shape) for name, declared in schema.items()}


@dataclass(frozen=True)
class NodeData[Records: Fingerprinted]:
    """What one node holds. No sum that it gives may rest on fewer rows than `min_rows`."""

    records: Records
    model: Any
    name: str
    min_rows: int

    def rng(self, purpose: str) -> np.random.Generator:
        return seeded(self.model.config.seed, purpose, self.name)


class Examples(ABC):
    """A node's data as the network sees it, split for training and validation."""

    rows: int
    """How many rows it trains on."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """The inputs and targets to train on in one round, in float32, a row for each example."""

    @abstractmethod
    def validate(self, network: Network) -> Arrays:
        """Sums of the form `Model.validation_schema`, on data that the network did not train on."""


@dataclass(frozen=True)
class Model(ABC):
    name: ClassVar[str]
    defaults: ClassVar[Mapping[str, Any]]
    """Of the run options."""
    defaults_for_many: ClassVar[Mapping[str, Any]] = {}
    """For many nodes. They work only together, so giving any one of them sets them all aside."""
    queries: ClassVar[tuple[type[Query[Any]], ...]]
    """All that a node answers for this model."""
    validation_schema: ClassVar[Schema]

    class Constants(Document):
        """The numbers that define the model. A run keeps them in its `stats`, so that changing a
        default here never changes a stored model."""

    config: RunConfig
    stats: Arrays = field(default_factory=dict)
    """Empty until they are pooled."""

    @abstractmethod
    def pool_stats(self, pool: Pool) -> Arrays:
        """What every node and every prediction needs to know of the federation's data."""

    @abstractmethod
    def module(self) -> nn.Module:
        """A new network, whose parameters are all its state."""

    @abstractmethod
    def examples(self, node: NodeData[Any]) -> Examples: ...

    @abstractmethod
    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor: ...

    @abstractmethod
    def validation_metrics(self, sums: Arrays) -> Metrics | None:
        """From one node's sums or from their total. None if they cover no rows."""

    @abstractmethod
    def error(self, validation: Metrics) -> float:
        """The validation metric that early stopping minimises."""

    @abstractmethod
    def calibrate(self, pool: Pool, weights: Array) -> Arrays: ...

    def chosen_options(self) -> dict[str, Any]:
        """The values that `stats` gave to options that were left to the data."""
        return {}

    def split_like(self, other: Model) -> Self:
        """With the same data withheld as by `other`, which has the same seed."""
        return self

    def learned_from(self) -> dict[str, Any]:
        """How much data the pooled statistics saw, for a run's summary."""
        return {}

    @cached_property
    def constants(self) -> Any:
        stored = unnest("constants", self.stats)
        return self.Constants(**{name: value.tolist() for name, value in stored.items()})

    def with_stats(self, stats: Arrays) -> Self:
        return replace(self, stats=stats)

    def prepared(self, pool: Pool) -> Self:
        fixed = self.with_stats(nest("constants", dict(self.constants)))
        return self.with_stats(fixed.stats | fixed.pool_stats(pool))

    def network(self, weights: Array | None = None) -> Network:
        """With `weights`, or else with those that the run's seed starts from."""
        return Network(self.module, self.config.seed, weights)

    def query(self, name: str, arguments: Arrays) -> Query[Any]:
        for query in self.queries:
            if query.__name__ == name:
                return query.from_arguments(arguments)
        raise RefusalError(RefusalCode.POLICY, f"the model {self.name} has no query {name[:40]}")
