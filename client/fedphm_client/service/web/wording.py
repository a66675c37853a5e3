"""The pages' words for statuses, notes and figures, which are the engineer's and not the code's."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from fedphm.rul.operations.urgency import DOUBTS
from fedphm.views.text import counted, duration_text

STATUSES = {
    "urgent": ("Urgent", "bad"),
    "check": ("Check data", "doubt"),
    "watch": ("Watch", "warn"),
    "healthy": ("Healthy", "good"),
    "failed": ("Failed", "off"),
}
"""Each one's label and tone."""

_NOTES = {
    "stale": (
        "Stale feed",
        "Its latest rows hold no usable readings. The forecast runs on from the last good ones, "
        "and leans on age alone the older they get. Check the feed.",
    ),
    "bad_readings": (
        "Bad readings",
        "Recent readings were rejected, or a sensor has stopped reporting. The other sensors "
        "stand in for them.",
    ),
    "out_of_range": (
        "Unlike training data",
        "Its readings or operating conditions are outside what the model has seen, so the "
        "forecast leans on age alone.",
    ),
    "suspected_overhaul": (
        "Unrecorded overhaul?",
        "Its readings recovered as after an overhaul, and no event says so. The forecast takes "
        "it for one. Check the shop records.",
    ),
    "beyond_experience": (
        "Older than any seen",
        "No engine in the federation's training data was watched to this age.",
    ),
    "partial_history": (
        "Partial history",
        "Its record starts after its first cycle, so its healthy level is less well known.",
    ),
}


class Note(NamedTuple):
    label: str
    meaning: str
    doubt: bool


def notes(engine: dict[str, Any]) -> list[Note]:
    found = [
        Note(*_NOTES[name], name in DOUBTS) for name in _NOTES if name in engine["note"].split()
    ]
    if days := engine["silent_days"]:
        meaning = (
            f"Its rows stop {counted(days, 'day')} before the fleet's latest. If it has flown "
            "since, it has less life left than is shown."
        )
        found.insert(0, Note(f"No rows for {counted(days, 'day')}", meaning, True))
    return found


def life_left(engine: dict[str, Any]) -> str:
    """At the cap, the model says only that there is at least as much."""
    return f"{engine['rul']:,.0f}{'+' * ('at_cap' in engine['note'].split())}"


def interval(engine: dict[str, Any], horizon: float) -> str:
    open_ended = engine["rul_high"] == horizon
    return f"{engine['rul_low']:,.0f}–{engine['rul_high']:,.0f}{'+' * open_ended}"


def percent(chance: float) -> str:
    """A forecast is never certain, so it is never rounded to look so."""
    return "<1%" if chance < 0.005 else ">99%" if chance >= 0.995 else f"{chance:.0%}"


def amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 1):g}"


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def ago(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    return "under a minute ago" if seconds < 60 else f"{duration_text(seconds // 60 * 60)} ago"


FILTERS = {
    each.__name__: each for each in (notes, life_left, interval, percent, amount, moment, ago)
}
