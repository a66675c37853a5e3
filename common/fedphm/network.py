"""The one kind of network: one or more perceptrons side by side, over a flat weight vector.

A flat vector is what travels, is averaged and is stepped, so nothing else needs to know layers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from fedphm.sums import Array

_CHUNK = 2048  # rows at a time in inference, which keeps activations in the cache


@dataclass(frozen=True)
class Architecture:
    widths: tuple[int, ...]
    """Inputs, each hidden layer, outputs."""
    activation: Callable[[Tensor], Tensor]
    members: int = 1

    @property
    def shapes(self) -> list[tuple[int, int, int]]:
        """Each layer's matrix and then its bias, in the order of the flat vector."""
        return [
            (self.members, rows, outputs)
            for inputs, outputs in pairwise(self.widths)
            for rows in (inputs, 1)
        ]

    @property
    def size(self) -> int:
        return sum(math.prod(shape) for shape in self.shapes)

    def initial_weights(self, seed: int) -> Array:
        """Uniform in ±1/√inputs, as `torch.nn.Linear` starts."""
        rng = np.random.default_rng(seed)
        layers = [
            rng.uniform(-1, 1, self.members * (inputs + 1) * outputs) / math.sqrt(inputs)
            for inputs, outputs in pairwise(self.widths)
        ]
        return np.concatenate(layers).astype(np.float32)


class Network(nn.Module):
    """Its parameters are views of `vector`, so a step on the vector moves them all."""

    def __init__(self, architecture: Architecture, weights: Array) -> None:
        super().__init__()
        self.architecture = architecture
        self.vector = torch.tensor(weights, dtype=torch.float32)
        views = [nn.Parameter(view) for view in self.as_layers(self.vector)]
        self.weights = nn.ParameterList(views)
        self._layers = list(zip(views[::2], views[1::2], strict=True))

    def as_layers(self, flat: Tensor) -> list[Tensor]:
        shapes = self.architecture.shapes
        parts = torch.split(flat, [math.prod(shape) for shape in shapes])
        return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]

    def member(self, index: int) -> "Network":
        """A copy of one perceptron alone."""
        layers = [layer[index].flatten() for layer in self.as_layers(self.vector)]
        return Network(replace(self.architecture, members=1), torch.cat(layers).numpy())

    def forward(self, inputs: Tensor) -> Tensor:
        """(rows, inputs) to (members, rows, outputs)."""
        values = inputs.expand(self.architecture.members, -1, -1)
        for matrix, bias in self._layers[:-1]:
            values = self.architecture.activation(torch.baddbmm(bias, values, matrix))
        matrix, bias = self._layers[-1]
        return torch.baddbmm(bias, values, matrix)

    def infer(self, inputs: Array) -> Array:
        """`forward` on NumPy arrays, without gradients."""
        with torch.inference_mode():
            *chunks, rest = torch.split(torch.as_tensor(inputs, dtype=torch.float32), _CHUNK)
            # Kernels round differently by shape, and a row's result must not depend on the others.
            chunks.append(nn.functional.pad(rest, (0, 0, 0, _CHUNK - len(rest))))
            return torch.cat([self(chunk) for chunk in chunks], dim=1)[:, : len(inputs)].numpy()
