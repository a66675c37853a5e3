"""The networks that train side by side, and what each of them is kept from seeing.

Five voters each leave out one fold of every node's recordings. Their mean is the model, and each
validates on its own fold. Probes each leave out a whole level, and so show what an unseen level
looks like. Every member has a logit for each level, and one ordinal output that estimates it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fedphm.gear.config import FOLDS, GearConfig
from fedphm.gear.recordings import Recordings
from fedphm.gear.scaling import Scaling
from fedphm.network import Architecture, Network
from fedphm.sums import Array, Arrays, unnest

VOTERS = FOLDS
_MOST_PROBES = 3
_ORDINAL_WEIGHT = 0.3


@dataclass(frozen=True)
class Ensemble:
    config: GearConfig
    stats: Arrays

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling(**unnest("scaling", self.stats))

    @cached_property
    def levels(self) -> Array:
        return np.array(self.config.levels)

    @cached_property
    def seen(self) -> Array:
        return np.asarray(self.levels[self.stats["seen"]])

    @cached_property
    def probed(self) -> Array:
        """(probes,) the level that each leaves out: spread above the lowest, up to the highest."""
        count = min(_MOST_PROBES, len(self.seen) - 1) if len(self.seen) > 2 else 0
        return np.asarray(self.seen[np.linspace(len(self.seen) - 1, 1, count).round().astype(int)])

    @cached_property
    def architecture(self) -> Architecture:
        inputs, width = self.scaling.whitener.shape[1], self.config.width
        widths = (inputs, width, width, len(self.levels) + 1)
        return Architecture(widths, functional.silu, members=VOTERS + len(self.probed))

    def trains_on(self, level: Array, fold: Array) -> Array:
        """(members, recordings)"""
        return np.vstack([fold != np.arange(VOTERS)[:, None], level != self.probed[:, None]])

    def targets(self, shares: Array, level: Array, trains_on: Array) -> Array:
        """What `loss` takes, from each example's (examples, levels) shares and its level."""
        ordinal = (level - self.seen.mean()) / self.seen.std()
        return np.column_stack([shares, ordinal, trains_on.T]).astype(np.float32)

    def outputs(
        self, recordings: Recordings, inputs: Array, network: Network
    ) -> tuple[Array, Array]:
        """Means over segments: (members, recordings, levels) probabilities, and the estimates."""
        outputs = network.infer(inputs)
        outputs[..., :-1] = torch.from_numpy(outputs[..., :-1]).softmax(dim=2).numpy()
        means = recordings.mean(outputs)
        return means[..., :-1], means[..., -1] * self.seen.std() + self.seen.mean()


def hidden(inputs: Array, network: Network) -> Array:
    """(members, rows, width) the last hidden layer's direction, as unit vectors."""
    body = replace(network.architecture, widths=network.architecture.widths[:-1])
    before = Network(body, network.vector.numpy()[: body.size]).infer(inputs)
    return functional.normalize(body.activation(torch.from_numpy(before)), dim=2).numpy()


def loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy plus the ordinal error, summed over members so that none affects another."""
    members, _, count = outputs.shape
    shares, ordinal, trains_on = torch.split(targets, [count - 1, 1, members], dim=1)
    logits, estimate = torch.split(outputs, [count - 1, 1], dim=2)
    entropy = -(logits.log_softmax(dim=2) * shares).sum(dim=2)
    error = (estimate - ordinal).square().squeeze(2)
    return ((entropy + _ORDINAL_WEIGHT * error) * trains_on.T).sum() / len(targets)
