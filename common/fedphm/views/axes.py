"""A chart's axes: where a value lies along one, and which values get a label."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from fedphm.views.charts import Chart
from fedphm.views.text import number_text, printable

_DAY = timedelta(days=1)
_MOST_LABELS = 5  # of dates or names, which are wide


@dataclass(frozen=True)
class Axis:
    place: Callable[[Any], float]
    """A value's position, which is not finite if it has none."""
    text: Callable[[Any], str]
    labels: dict[float, str]
    """By position."""


def x_axis(chart: Chart) -> Axis:
    values: list[Any] = [x for series in chart.series for x in series.x]
    values += [event.x for event in chart.events]
    if values and isinstance(values[0], str):
        return _names(list(dict.fromkeys(values)))
    if values and isinstance(values[0], date):
        return _dates(values)
    low, high = _extent(values)
    whole = all(isinstance(x, int) for x in values)
    inside = [x for x in ticks(low, high, finest=whole) if low <= x <= high]
    return Axis(float, _short, {x: _short(x) for x in inside or (low, high)})


def y_axis(chart: Chart) -> Axis:
    values = [y for each in chart.series for ys in (each.y, *(each.band or ())) for y in ys]
    if chart.y_scale == "from zero" or any(each.style == "bars" for each in chart.series):
        values.append(0)
    low, high = _extent(values)
    text = _exact if chart.decimals is None else f"{{:,.{chart.decimals}f}}".format
    if chart.y_scale == "log" and low > 0:
        return Axis(math.log10, text, {math.log10(y): _short(y) for y in log_ticks(low, high)})
    whole = all(isinstance(y, int) for y in values)
    return Axis(float, text, {y: _short(y) for y in ticks(low, high, finest=whole)})


def ticks(low: float, high: float, finest: float = 0) -> list[float]:
    """A few round numbers, from at or below `low` to at or above `high`."""
    if math.isclose(low, high, rel_tol=1e-4, abs_tol=1e-9):
        margin = abs(high) / 10 or 1
        low, high = low - margin * (low != 0), high + margin
    least = max((high - low) / 7, finest)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def log_ticks(low: float, high: float) -> list[float]:
    """As `ticks`, but about evenly spaced on a logarithmic axis."""
    decades = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 2)
    for factors in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1,)):
        round_numbers = [factor * 10.0**power for power in decades for factor in factors]
        first = max(y for y in round_numbers if y <= low)
        last = min(y for y in round_numbers if y >= high and y > first)
        if len(spanning := [y for y in round_numbers if first <= y <= last]) <= 9:
            break
    return [*spanning[: -1 : len(spanning) // 10 + 1], last]


def _names(names: list[str]) -> Axis:
    places = {name: place for place, name in enumerate(names)}
    labelled = names[:: math.ceil(len(names) / (_MOST_LABELS + 1))]
    return Axis(places.__getitem__, str, {places[name]: printable(name) for name in labelled})


def _dates(moments: Sequence[date]) -> Axis:
    def days(moment: date) -> float:
        if isinstance(moment, datetime):
            return (moment.replace(tzinfo=None) - datetime.min) / _DAY
        return moment.toordinal() - 1

    places = [days(moment) for moment in moments]
    low, high = min(places), max(places)
    timed = any(place % 1 for place in places)
    labelled = [low + (high - low) * n / (_MOST_LABELS - 2) for n in range(_MOST_LABELS - 1)]
    if not (within_days := timed and high - low < _MOST_LABELS):
        labelled = [min(math.ceil(place), math.floor(high)) for place in labelled]
    form = "%m-%d %H:%M" if within_days else "%Y-%m-%d"
    return Axis(
        days,
        lambda moment: f"{moment:%Y-%m-%d %H:%M}" if timed else f"{moment:%Y-%m-%d}",
        {place: format(datetime.min + place * _DAY, form) for place in labelled},
    )


def _extent(values: Sequence[float]) -> tuple[float, float]:
    finite = list(filter(math.isfinite, values))
    return min(finite, default=0), max(finite, default=0)


def _short(value: float) -> str:
    return f"{value:,.6g}"


def _exact(value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    # A sensor that reads in the thousands may wear by tenths.
    return _short(value) if abs(value) >= 100 else number_text(value)
