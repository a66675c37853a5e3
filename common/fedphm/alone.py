"""Training with no federation: what one node could do by itself, or one owner of all the data.

The scaling is the data's own. Nothing holds the weights near a global model, every round is whole
epochs, and the weights kept are those that validate best.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from fedphm.network import Network
from fedphm.sums import Array, Arrays
from fedphm.task import Examples, Figures, LocalData, Model, Task
from fedphm.tasks import load_task
from fedphm.training import train_round


@dataclass(frozen=True)
class Stop:
    round: int
    weights: Array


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

    def best(self) -> Stop:
        """The round that validates best, or the last if there is too little to validate on."""
        lowest = math.inf
        for stop in self._rounds():
            figures = self.validation(stop)
            if (error := self.task.error(figures) if figures else math.inf) <= lowest:
                best, lowest = stop, error
        return best

    def after(self, rounds: int) -> Stop:
        return next(islice(self._rounds(), rounds - 1, None))

    def validation(self, stop: Stop) -> Figures | None:
        return self.task.validation_figures(self.examples.validate(self._network(stop)))

    def model(self, stop: Stop) -> Model:
        network = self._network(stop)
        calibration = self.task.calibrate(
            lambda query, arguments, *_, **__: self.examples.answer(query, arguments, network),
            self.stats,
        )
        return self.task.model_type(self.task, self.stats, stop.weights, calibration)

    def _network(self, stop: Stop) -> Network:
        return Network(self.task.architecture(self.stats), stop.weights)

    def _rounds(self) -> Iterator[Stop]:
        task = load_task(self.task.config.model_copy(update={"mu": 0.0, "local_steps": 0}))
        architecture = task.architecture(self.stats)
        weights = architecture.initial_weights(task.config.seed)
        for number in range(1, task.config.rounds + 1):
            weights = train_round(
                task, self.examples, architecture, weights, name=self.name, round_number=number
            )
            yield Stop(number, weights)
