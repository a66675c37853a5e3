"""A node's part of a round: a few epochs from the global weights, held near them by FedProx.

Li et al., "Federated Optimization in Heterogeneous Networks" (2020) adds μ/2·‖w − wᵗ‖² to the loss.
"""

import hashlib
import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

# The functional form, because the first `torch.optim.Optimizer` imports the compiler.
from torch.optim.adam import adam

from fedphm.config import RunConfig
from fedphm.network import Architecture, Network
from fedphm.sums import Array
from fedphm.task import Examples, Task


def seeded(seed: int, *purpose: object) -> np.random.Generator:
    """A generator that depends only on the run's seed and on names, never on Flower's ids."""
    label = hashlib.sha256(repr(purpose).encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(label)])


def learning_rate(config: RunConfig, round_number: int) -> float:
    if config.lr_schedule == "constant":
        return config.lr
    return config.lr * (1 + math.cos(math.pi * (round_number - 1) / config.rounds)) / 2


def train_round(
    task: Task,
    examples: Examples,
    architecture: Architecture,
    weights: Array,
    *,
    name: str,
    round_number: int,
) -> Array:
    """The node's new weights. They depend on nothing but the arguments."""
    config = task.config
    rng = seeded(config.seed, "train", name, round_number)
    network = Network(architecture, weights)
    descent = Descent(network, config, learning_rate(config, round_number))
    inputs, targets = examples.draw(rng)

    best, lowest, epochs_without_gain = network.vector, math.inf, 0
    for order in _epochs(len(inputs), config, rng):
        for batch, truth in zip(
            torch.split(inputs[order], config.batch_size),
            torch.split(targets[order], config.batch_size),
            strict=True,
        ):
            descent.step(task.loss(network(batch), truth))
        if config.patience and (figures := task.validation_figures(examples.validate(network))):
            epochs_without_gain += 1
            if task.error(figures) < lowest:
                best, lowest, epochs_without_gain = network.vector.clone(), task.error(figures), 0
            if epochs_without_gain >= config.patience:
                break
    return best.numpy()


def _epochs(rows: int, config: RunConfig, rng: np.random.Generator) -> Iterator[Tensor]:
    """Each epoch's order of rows, cut short where `local_steps` runs out."""
    steps_left = config.local_steps or config.local_epochs * rows
    for _ in range(config.local_epochs):
        if steps_left <= 0:
            return
        yield torch.from_numpy(rng.permutation(rows)[: steps_left * config.batch_size])
        steps_left -= math.ceil(rows / config.batch_size)


class Descent:
    """Steps a network's flat vector down the loss plus the proximal term."""

    def __init__(self, network: Network, config: RunConfig, lr: float) -> None:
        self._weights = network.vector
        self._anchor = network.vector.clone()
        self._mu = config.proximal_mu
        self.gradient = torch.zeros_like(self._weights)
        for layer, view in zip(network.weights, network.as_layers(self.gradient), strict=True):
            layer.grad = view
        optimizer = _adam if config.optimizer == "adam" else _sgd
        self._move = optimizer(self._weights, self.gradient, lr, config.weight_decay)

    def step(self, loss: Tensor) -> None:
        torch.sub(self._weights, self._anchor, out=self.gradient).mul_(self._mu)
        torch.autograd.backward(loss)  # adds the loss's gradient to the proximal one
        self._move()


def _sgd(weights: Tensor, gradient: Tensor, lr: float, decay: float) -> Callable[[], object]:
    return lambda: weights.mul_(1 - lr * decay).sub_(gradient, alpha=lr)


def _adam(weights: Tensor, gradient: Tensor, lr: float, decay: float) -> Callable[[], object]:
    mean, square, steps = torch.zeros_like(weights), torch.zeros_like(weights), torch.zeros(())
    return lambda: adam(
        [weights],
        [gradient],
        [mean],
        [square],
        [],
        [steps],
        fused=True,
        decoupled_weight_decay=True,
        amsgrad=False,
        beta1=0.9,
        beta2=0.999,
        lr=lr,
        weight_decay=decay,
        eps=1e-8,
        maximize=False,
    )
