"""Charts as plain data, so that a task says what to show and never how."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

X = float | str | date


@dataclass(frozen=True)
class Series:
    label: str
    x: Sequence[float] | Sequence[str] | Sequence[date]
    y: Sequence[float]
    style: Literal["line", "faint", "dashed", "points", "bars"] = "line"
    band: tuple[Sequence[float], Sequence[float]] | None = None
    """Lower and upper edges of an interval around `y`."""
    notes: Sequence[str] | None = None
    """A few words for each point, which a page shows with its value."""


@dataclass(frozen=True)
class Event:
    """Something that happened at `x`, drawn as an upright line."""

    x: X
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    events: Sequence[Event] = ()
    y_scale: Literal["linear", "from zero", "log"] = "linear"
    decimals: int | None = None
    """Of a point's value when it is read out. None suits them to its size."""


@dataclass(frozen=True)
class Confusion:
    title: str
    true: Sequence[str]
    answered: Sequence[str]
    counts: Sequence[Sequence[int]]
    """(true, answered)"""


Plot = Chart | Confusion
