"""From the figures of rounds, or of runs, to charts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from fedphm.views.captions import Captions, Curves, Line, Measure
from fedphm.views.charts import Chart, Event, Series
from fedphm.views.text import counted
from fedphm_server.dashboard.status import as_delivered, validators
from fedphm_server.run_state import RoundRecord

_MOST_POINTS = 500  # about one for every pixel
_MOST_NAMED = 2
_LOG_FROM = 3  # the ratio of errors beyond which the largest would flatten the rest

Lines = dict[Measure, dict[Line, Series]]


class Point(NamedTuple):
    """The figures of one round, or of one run."""

    x: Any
    curves: Curves
    nodes: Sequence[str]
    """Those on which the pooled figures rest."""
    note: str = ""


class Panel(NamedTuple):
    """A chart, and the words around it."""

    chart: Chart
    latest: dict[str, str]
    note: str


def round_points(
    captions: Captions, records: Sequence[RoundRecord], summary: Mapping[str, Any] | None
) -> list[Point]:
    """A long run is drawn from evenly spaced rounds, always with its first and its latest."""
    stride = max(1, math.ceil(len(records) / _MOST_POINTS))
    shown = as_delivered([*records[:-1:stride], *records[-1:]], summary)
    points = [Point(r.round, captions.curves(r.validation, r.test), validators(r)) for r in shown]
    if summary and points:
        points[-1] = points[-1]._replace(note="as delivered")
    return points


def lines_of(points: Iterable[Point]) -> Lines:
    found: dict[Measure, dict[Line, list[tuple[Any, float, str]]]] = {}
    for point in points:
        for measure, values in point.curves.items():
            for line, value in values.items():
                basis = counted(len(point.nodes), "node") if line.pooled else ""
                note = "" if line.rival else ", ".join(filter(None, (basis, point.note)))
                line_points = found.setdefault(measure, {}).setdefault(line, [])
                line_points.append((point.x, measure.shown(value), note))
    return {
        measure: {line: _series(line, at) for line, at in lines.items()}
        for measure, lines in found.items()
    }


def _series(line: Line, points: list[tuple[Any, float, str]]) -> Series:
    x, y, notes = zip(*points, strict=True)
    return Series(line.name, x, y, "dashed" if line.rival else "line", notes=notes)


def member_changes(points: Sequence[Point], x_label: str, *, named: bool) -> list[Event]:
    """Where the pooled figures come to rest on other nodes, and so may jump."""
    events = []
    for before, after in pairwise(points):
        was, now = set(before.nodes), set(after.nodes)
        if was == now:
            continue
        place = f"{x_label} {after.x}" if x_label else f"{after.x:%Y-%m-%d}"
        label = f"from {place} on {counted(len(now), 'node')}"
        for word, names in (("without", was - now), ("with", now - was)):
            if named and 0 < len(names) <= _MOST_NAMED:
                label += f", {word} {' and '.join(sorted(names))}"
        events.append(Event(after.x, label))
    return events


def panel(
    title: str, x_label: str, measure: Measure, series: list[Series], events: Sequence[Event] = ()
) -> Panel:
    values = [y for each in series for y in each.y]
    share = measure.unit == "%"
    steep = not share and 0 < _LOG_FROM * min(values) < max(values)
    decimals = 1 if share else None
    chart = Chart(
        title, x_label, measure.unit, series, events, "log" if steep else "linear", decimals
    )
    latest = {each.label: measure.text(each.y[-1] / measure.shown(1)) for each in series}
    note = f"{measure.meaning} {measure.better.capitalize()} is better."
    if events:
        note += " Validation on other nodes does not compare: a jump there is not learning."
    return Panel(chart, latest, note)


def panels(points: Sequence[Point], x_label: str, *, named: bool) -> list[Panel]:
    events = member_changes(points, x_label, named=named)
    return [
        panel(measure.title, x_label, measure, list(lines.values()), events)
        for measure, lines in lines_of(points).items()
    ]
