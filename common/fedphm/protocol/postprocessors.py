"""What an update passes through on its node, between training and the reply."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from functools import reduce
from typing import Literal

import numpy as np
from pydantic import Field

from fedphm.document import Document
from fedphm.types import Array


class PostProcessor(Document):
    """Its fields are all that it needs, so it can travel to where the update is."""

    name: str

    @abstractmethod
    def __call__(self, update: Array) -> Array: ...


class Clip(PostProcessor):
    """Shortens an update to at most `length`, keeping its direction."""

    name: Literal["clip"] = "clip"
    length: float = Field(gt=0)

    def __call__(self, update: Array) -> Array:
        return update * (self.length / max(float(np.linalg.norm(update)), self.length))


AnyPostProcessor = Clip
"""All that a request may name."""


def longest(postprocessors: Iterable[PostProcessor]) -> float:
    """The length that no update exceeds after them."""
    return min((step.length for step in postprocessors if isinstance(step, Clip)), default=math.inf)


def postprocess(update: Array, postprocessors: Iterable[PostProcessor]) -> Array:
    return reduce(lambda result, step: step(result), postprocessors, update)
