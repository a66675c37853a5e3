"""Questions that the server puts to every node, whose answers add up."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Protocol, Self

from fedphm.protocol.sums import Schema
from fedphm.types import Arrays, nest, unnest

Vet = Callable[[Arrays], str | None]
"""Gives the reason to leave one node's sums out, if there is one."""


@dataclass(frozen=True)
class Query[Subject](ABC):
    """Its class gives its name, and its fields, each an `Array` or `Arrays`, its arguments.

    The subject is a node's `NodeData` before training, and its `Examples` afterwards.
    """

    @abstractmethod
    def schema(self) -> Schema: ...

    @abstractmethod
    def answer(self, node: Subject) -> Arrays:
        """One node's sums. None may rest on fewer rows than the node's `min_rows`."""

    def arguments(self) -> Arrays:
        flat: Arrays = {}
        for name, value in vars(self).items():
            flat |= nest(name, value) if isinstance(value, dict) else {name: value}
        return flat

    @classmethod
    def from_arguments(cls, flat: Arrays) -> Self:
        return cls(*(flat.get(each.name, unnest(each.name, flat)) for each in fields(cls)))


class Pool(Protocol):
    def __call__(self, query: Query[Any], vet: Vet | None = None) -> Arrays:
        """The total of all nodes' answers. `vet` runs where single answers can be seen."""
