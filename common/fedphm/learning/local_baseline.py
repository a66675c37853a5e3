"""Training with no federation: what one node could do by itself, or one owner of all the data.

A fair rival has its own scaling, is held near no global model, and trains for as long as suits it.
A federation's few steps a round may starve it and its many rounds may overfit it, so validation
chooses both the steps and the round.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from fedphm.errors import ConfigError
from fedphm.learning.model import Examples, Model, NodeData
from fedphm.learning.training import train_round
from fedphm.task import Task, TrainedModel
from fedphm.types import Array, Metrics

_MOST_DOUBLINGS = 4


@dataclass(frozen=True)
class Candidate:
    """The weights after one round, and how they validate."""

    steps: int
    """The most batches in a round; 0: no limit."""
    round: int
    weights: Array
    validation: Metrics | None
    error: float


@dataclass(frozen=True)
class LocalTrainer:
    task: Task
    data: NodeData[Any]
    rival: Model | None = None
    """A model whose split to take."""

    @cached_property
    def model(self) -> Model:
        own = self.task.model.prepared(lambda query, vet=None: query.answer(self.data))
        return own.split_like(self.rival) if self.rival else own

    @cached_property
    def examples(self) -> Examples:
        return self.model.examples(self.data)

    def best(self, steps: int) -> Candidate:
        """The round that validates best, with `steps` doubled for as long as that gains."""
        best = self._best_round(steps)
        for _ in range(_MOST_DOUBLINGS if steps else 0):
            if (longer := self._best_round(2 * best.steps)).error >= best.error:
                break
            best = longer
        return best

    def after(self, steps: int, rounds: int) -> Candidate:
        return next(islice(self._rounds(steps), rounds - 1, None))

    def trained(self, candidate: Candidate) -> TrainedModel:
        model, weights = self.model, candidate.weights
        calibration = model.calibrate(lambda query, vet=None: query.answer(self.examples), weights)
        return self.task.trained(self.task, model.stats, weights, calibration)

    def _best_round(self, steps: int) -> Candidate:
        """The latest of equals, and so the last where there is too little to validate on."""
        return min(self._rounds(steps), key=lambda candidate: (candidate.error, -candidate.round))

    def _rounds(self, steps: int) -> Iterator[Candidate]:
        config = self.model.config.model_copy(update={"mu": 0.0, "local_steps": steps})
        model, examples, name = replace(self.model, config=config), self.examples, self.data.name
        weights = model.network().vector.numpy()
        for number in range(1, config.rounds + 1):
            weights = train_round(model, examples, weights, name=name, round_number=number)
            if not np.isfinite(weights).all():
                raise ConfigError(f"training diverged in round {number}; lower --lr")
            metrics = model.validation_metrics(examples.validate(model.network(weights)))
            error = model.error(metrics) if metrics else math.inf
            yield Candidate(steps, number, weights, metrics, error)
