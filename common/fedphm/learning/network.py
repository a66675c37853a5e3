"""Any torch module over one flat vector of weights, which is what travels and is averaged."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fedphm.types import Array

_CHUNK = 2048  # rows at a time in inference, which keeps activations in the cache


class Network:
    """The module's parameters are views of `vector`, so a step on the vector moves them all."""

    def __init__(self, build: Callable[[], nn.Module], seed: int, weights: Array | None) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.module = build()
        self.vector = nn.utils.parameters_to_vector(self.module.parameters()).detach()
        if weights is not None:
            self.vector.numpy()[:] = weights.reshape(self.vector.shape)
        nn.utils.vector_to_parameters(self.vector, self.module.parameters())

    def infer(self, inputs: Array, **options: Any) -> Array:
        """The module's (…, rows, outputs) for NumPy inputs, without gradients."""
        self.module.eval()
        with torch.inference_mode():
            *chunks, rest = torch.split(torch.as_tensor(inputs, dtype=torch.float32), _CHUNK)
            # Kernels round differently by shape, and a row's result must not depend on the others.
            chunks.append(torch.cat([rest, rest.new_zeros(_CHUNK - len(rest), *rest.shape[1:])]))
            outputs = torch.cat([self.module(chunk, **options) for chunk in chunks], dim=-2)
            return outputs[..., : len(inputs), :].numpy()


class Perceptrons(nn.Module):
    """An ensemble of multilayer perceptrons, which train side by side on the same inputs."""

    def __init__(self, widths: Sequence[int], activation: str, seed: int, members: int = 1) -> None:
        """`widths` are of the inputs, each hidden layer and the outputs."""
        super().__init__()
        self._activation, rng = getattr(nn.functional, activation), np.random.default_rng(seed)

        def uniform(inputs: int, *shape: int) -> nn.Parameter:
            values = rng.uniform(-1, 1, (members, *shape)) / math.sqrt(inputs)  # as in nn.Linear
            return nn.Parameter(torch.from_numpy(values).float())

        self._layers = [(uniform(m, m, n), uniform(m, 1, n)) for m, n in pairwise(widths)]
        self.weights = nn.ParameterList(each for layer in self._layers for each in layer)

    def forward(self, inputs: Tensor, member: int | None = None, hidden: bool = False) -> Tensor:
        """(members, rows, outputs), or only for one `member`, or the last `hidden` layer's."""
        layers: Sequence[tuple[Tensor, Tensor]] = self._layers
        if member is not None:
            layers = [(matrix[member, None], bias[member, None]) for matrix, bias in layers]
        values = inputs.expand(len(layers[0][0]), -1, -1)
        for matrix, bias in layers[:-1]:
            values = self._activation(torch.baddbmm(bias, values, matrix))
        matrix, bias = layers[-1]
        return values if hidden else torch.baddbmm(bias, values, matrix)
