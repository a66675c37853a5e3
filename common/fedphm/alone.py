"""Training with no federation: what one node could do by itself, or one owner of all the data.

A fair rival has its own scaling, is held near no global model, and trains for as long as suits it.
A federation's few steps a round may starve it and its many rounds may overfit it, so validation
chooses both the steps and the round.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from fedphm.errors import ConfigError
from fedphm.network import Network
from fedphm.sums import Array, Arrays
from fedphm.task import Examples, Figures, LocalData, Model, Task
from fedphm.tasks import load_task
from fedphm.training import train_round

_MOST_DOUBLINGS = 4


@dataclass(frozen=True)
class Stop:
    steps: int
    """The most batches in a round; 0: no limit."""
    round: int
    weights: Array
    validation: Figures | None
    error: float


@dataclass(frozen=True)
class Alone:
    task: Task
    data: LocalData
    name: str

    @cached_property
    def stats(self) -> Arrays:
        return self.task.prepare(
            lambda query, arguments, *_, **__: self.data.answer(query, arguments)
        )

    @cached_property
    def examples(self) -> Examples:
        return self.data.examples(self.stats)

    def best(self, steps: int) -> Stop:
        """The round that validates best, with `steps` doubled for as long as that gains."""
        best = self._best_round(steps)
        for _ in range(_MOST_DOUBLINGS if steps else 0):
            if (longer := self._best_round(2 * best.steps)).error >= best.error:
                break
            best = longer
        return best

    def after(self, steps: int, rounds: int) -> Stop:
        return next(islice(self._rounds(steps), rounds - 1, None))

    def model(self, stop: Stop) -> Model:
        network = Network(self.task.architecture(self.stats), stop.weights)
        calibration = self.task.calibrate(
            lambda query, arguments, *_, **__: self.examples.answer(query, arguments, network),
            self.stats,
        )
        return self.task.model_type(self.task, self.stats, stop.weights, calibration)

    def _best_round(self, steps: int) -> Stop:
        """The latest of equals, and so the last where there is too little to validate on."""
        return min(self._rounds(steps), key=lambda stop: (stop.error, -stop.round))

    def _rounds(self, steps: int) -> Iterator[Stop]:
        task = load_task(self.task.config.model_copy(update={"mu": 0.0, "local_steps": steps}))
        architecture = task.architecture(self.stats)
        weights = architecture.initial_weights(task.config.seed)
        for number in range(1, task.config.rounds + 1):
            weights = train_round(
                task, self.examples, architecture, weights, name=self.name, round_number=number
            )
            if not np.isfinite(weights).all():
                raise ConfigError(f"training diverged in round {number}; lower --lr")
            figures = task.validation_figures(
                self.examples.validate(Network(architecture, weights))
            )
            error = task.error(figures) if figures else math.inf
            yield Stop(steps, number, weights, figures, error)
