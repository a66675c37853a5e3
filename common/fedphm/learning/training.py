"""A node's part of a round: a few epochs from the global weights, held near them by FedProx.

Li et al., "Federated Optimization in Heterogeneous Networks" (2020) adds μ/2·‖w − wᵗ‖² to the loss.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

# The functional form, because the first `torch.optim.Optimizer` imports the compiler.
from torch.optim.adam import adam

from fedphm.config import RunConfig
from fedphm.learning.model import Examples, Model, seeded
from fedphm.learning.network import Network
from fedphm.learning.schedule import learning_rate
from fedphm.types import Array


def train_round(
    model: Model, examples: Examples, weights: Array, *, name: str, round_number: int
) -> Array:
    """The node's new weights. They depend on nothing but the arguments."""
    config, network = model.config, model.network(weights)
    rng = seeded(config.seed, "train", name, round_number)
    optimizer = ProximalOptimizer(network, config, learning_rate(config, round_number))
    inputs, targets = map(torch.from_numpy, examples.draw(rng))
    torch.default_generator.manual_seed(int(rng.spawn(1)[0].integers(2**32)))  # for dropout

    best, lowest, epochs_without_gain = network.vector, math.inf, 0
    for order in _epochs(len(inputs), config, rng):
        network.module.train()
        batches = (torch.split(each[order], config.batch_size) for each in (inputs, targets))
        for batch, truth in zip(*batches, strict=True):
            optimizer.step(model.loss(network.module(batch), truth))
        if config.patience and (metrics := model.validation_metrics(examples.validate(network))):
            epochs_without_gain += 1
            if model.error(metrics) < lowest:
                best, lowest, epochs_without_gain = network.vector.clone(), model.error(metrics), 0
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


class ProximalOptimizer:
    """Steps a network's flat vector down the loss plus the proximal term."""

    def __init__(self, network: Network, config: RunConfig, lr: float) -> None:
        self._weights = network.vector
        self._anchor = network.vector.clone()
        self._mu = config.proximal_mu
        self.gradient = torch.zeros_like(self._weights)
        layers = list(network.module.parameters())
        parts = torch.split(self.gradient, [layer.numel() for layer in layers])
        for layer, part in zip(layers, parts, strict=True):
            layer.grad = part.view_as(layer)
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
    state = [weights], [gradient], [mean], [square], list[Tensor](), [steps]
    usual: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}
    usual |= {"amsgrad": False, "maximize": False, "fused": True, "decoupled_weight_decay": True}
    return lambda: adam(*state, lr=lr, weight_decay=decay, **usual)
