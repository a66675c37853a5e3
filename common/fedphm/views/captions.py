"""How a task explains its metrics, so that logs and pages need know none of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from fedphm.types import Metrics
from fedphm.views.text import number_text


@dataclass(frozen=True)
class Measure:
    """A kind of figure."""

    name: str
    unit: str
    """A share, which metrics give between 0 and 1, has "%"."""
    better: str
    """Which way is good: "lower", "higher", or near some value."""
    meaning: str
    term: str = ""
    """The field's word for it, where that is not `name`."""

    @property
    def title(self) -> str:
        return f"{self.name} ({self.term})" if self.term else self.name

    def shown(self, value: float) -> float:
        return 100.0 * value if self.unit == "%" else value

    def number(self, value: float) -> str:
        return f"{value:.1%}" if self.unit == "%" else number_text(value)

    def text(self, value: float) -> str:
        return self.number(value) if self.unit == "%" else f"{self.number(value)} {self.unit}"


class Figure(NamedTuple):
    measure: Measure
    value: float
    rival: float | None = None
    """The same figure for the task's `rival`."""


class Results(NamedTuple):
    """Figures that were measured on the same data."""

    title: str
    basis: str
    """What that data is, and how much."""
    figures: list[Figure]
    leading: int = 0
    """How many of the first figures stand at the top of a page."""
    pooled: bool = False
    """The data is the nodes' own."""


class Line(NamedTuple):
    name: str
    """It gives the protocol, so that lines of the same name can be compared between runs."""
    pooled: bool = False
    rival: bool = False


Curves = dict[Measure, dict[Line, float]]


class Captions(Protocol):
    subject: str
    """What the model tells, as a page's title."""
    rival: str
    """The simple rule that the model has to beat."""

    def headline(self, validation: Metrics | None, test: Metrics | None) -> dict[str, float]:
        """The few labelled metrics of a round's log line."""

    def curves(self, validation: Metrics | None, test: Metrics | None) -> Curves:
        """One round's points on the charts of a run's progress, the most telling first."""

    def results(self, validation: Metrics | None, test: Metrics | None) -> list[Results]:
        """Every figure that a report gives, the most telling first."""

    def verdict(self, summary: Mapping[str, Any]) -> list[str]:
        """How good a finished run's model is, in paragraphs that need no knowledge of the field."""


def figures(metrics: Metrics | None, rival: str = "rival", /, **measures: Measure) -> list[Figure]:
    """Those of `measures` that `metrics` has. The rival's keys start with `rival` and `_`."""
    found = metrics or {}
    return [
        Figure(measure, found[key], found.get(f"{rival}_{key}"))
        for key, measure in measures.items()
        if found.get(key) is not None
    ]


def points(lines: Mapping[Line, Metrics | None], key: str) -> dict[Line, float]:
    """The metric `key` of each line that has it."""
    return {line: at[key] for line, at in lines.items() if at and at.get(key) is not None}
