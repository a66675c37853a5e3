"""Charts as plain data, so that a task says what to show and never how."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float] | Sequence[str]
    y: Sequence[float]
    style: Literal["line", "faint", "dashed", "points", "bars"] = "line"
    band: tuple[Sequence[float], Sequence[float]] | None = None
    """Lower and upper edges of an interval around `y`."""


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]


@dataclass(frozen=True)
class Confusion:
    title: str
    true: Sequence[str]
    answered: Sequence[str]
    counts: Sequence[Sequence[int]]
    """(true, answered)"""


Plot = Chart | Confusion
