"""The findings of a check. `dataclasses.asdict` gives what `fedphm check --json` prints."""

from dataclasses import dataclass, field
from typing import Any

from fedphm.rul.check.guesses import Role


@dataclass(frozen=True)
class ColumnReport:
    name: str
    role: Role
    why_unused: str = ""
    gaps: int = 0
    """Empty cells, and those that `[data]` declares to be codes or out of range."""
    placeholders: int = 0
    """Codes and absurd readings that screening found."""
    stuck_stretches: int = 0
    stuck_readings: int = 0
    low: float | None = None
    """The lowest reading that is believed."""
    high: float | None = None


@dataclass(frozen=True)
class Overhaul:
    unit: str
    at: str
    """The first row that reads like new: `cycle 212`, or a date."""


@dataclass(frozen=True)
class DataReport:
    name: str
    simulated: bool
    refusal: str | None
    """Why training would refuse the data with the options given, if it would."""
    rows: int = 0
    engines: int = 0
    lives: int = 0
    """As recorded, so not counting those that suspected overhauls begin."""
    failures: int | None = None
    """None if the records do not say which engines failed."""
    maintenance: int = 0
    counted_in: str = "cycles"
    lifetimes: dict[str, float] | None = None
    """The `shortest`, `median` and `longest` of the lives that failed."""
    ages: dict[str, float] | None = None
    """The same, of how old the other lives were when last seen."""
    columns: list[ColumnReport] = field(default_factory=list)
    suspected_overhauls: list[Overhaul] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    """What deserves attention, in sentences."""
    settings: list[str] = field(default_factory=list)
    sensors: list[str] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)
    """The `[data]` table of a node's config, guessed columns included. It holds no password."""
