"""Drawing a chart for a page, with pygal. Its colours, title and legend are the page's business.

Matplotlib draws image files, but takes ten times as long to load and to draw.
"""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import pygal
from markupsafe import Markup
from pygal.style import Style

from fedphm.views.axes import Axis, x_axis, y_axis
from fedphm.views.charts import Chart, Series
from fedphm.views.text import printable

COLOURS = 10  # .colour-0 to .colour-9 in style.css
_MOST_DOTS = 40  # a line with more points than this is drawn without dots
_BAR_SPACE = 0.8
_LAYOUT = {
    "width": 540,
    "height": 290,
    "margin": 4,
    "margin_right": 30,
    "margin_top": 8,
    "style": Style(label_font_size=16),
    "css": [],
    "js": [],
    "allow_interruptions": True,
    "show_legend": False,
    "truncate_label": -1,
    "disable_xml_declaration": True,
}

Point = tuple[float, float]


class _Mark(NamedTuple):
    """One path or set of dots, and the classes by which style.css paints it."""

    classes: str
    points: list[Point]
    dots: bool = False


def colours(chart: Chart) -> dict[str, int]:
    labels = dict.fromkeys(series.label for series in chart.series)
    return {label: index % COLOURS for index, label in enumerate(labels)}


def draw(chart: Chart) -> Markup:
    x, y = x_axis(chart), y_axis(chart)
    marks = [mark for mark in _marks(chart, x, y) if mark.points]
    if not marks:
        return Markup()
    ends = min(y.labels), max(y.labels)
    marks += [_Mark("event", [(x.place(each.x), end) for end in ends]) for each in chart.events]
    xs = [*x.labels, *(point[0] for mark in marks for point in mark.points)]
    room = 0.5 * (min(xs) == max(xs))
    plot = pygal.XY(
        xrange=(min(xs) - room, max(xs) + room),
        x_labels=[{"value": place, "label": label} for place, label in x.labels.items()],
        y_labels=[{"value": place, "label": label} for place, label in y.labels.items()],
        **_LAYOUT,
    )
    # A series costs pygal far more than a point, so marks that look alike go in as one, with gaps.
    alike: dict[tuple[str, bool], list[Point | None]] = {}
    for classes, points, dots in marks:
        alike.setdefault((classes, dots), []).extend([*points, None])
    for (classes, dots), values in alike.items():
        plot.add("", values, show_dots=dots, stroke="points" not in classes)
    plot.add_xml_filter(partial(_for_page, [classes for classes, _ in alike]))
    plot.add_xml_filter(partial(_with_readout, chart, x, y, plot))
    return Markup(plot.render())


def _marks(chart: Chart, x: Axis, y: Axis) -> Iterator[_Mark]:
    def placed(series: Series, values: Sequence[float]) -> list[Point]:
        points = zip(map(x.place, series.x), values, strict=True)
        return [(at, y.place(value)) for at, value in points if math.isfinite(at + value)]

    colour = colours(chart)
    bars = [series for series in chart.series if series.style == "bars"]
    for series in chart.series:
        paint, points = f"colour-{colour[series.label]}", placed(series, series.y)
        lower, upper = (placed(series, edge) for edge in series.band) if series.band else ([], [])
        if series.style == "bars":
            width = _BAR_SPACE / len(bars)
            shift = (bars.index(series) + 0.5) * width - _BAR_SPACE / 2
            yield _Mark(f"{paint} bars", _bar_outline(points, shift, width))
            for ends in zip(lower, upper, strict=False):
                yield _Mark("whisker", [(at + shift, value) for at, value in ends])
        else:
            yield _Mark(f"{paint} band", lower + upper[::-1])
            few = len(points) <= (_MOST_DOTS if series.style == "line" else 1)
            yield _Mark(f"{paint} {series.style}", points, few or series.style == "points")


def _bar_outline(tops: list[Point], shift: float, width: float) -> list[Point]:
    """Bars as one filled path, since pygal cannot put its own on a chart with lines."""
    lefts = [(x + shift - width / 2, y) for x, y in tops]
    return [at for x, y in lefts for at in ((x, 0), (x, y), (x + width, y), (x + width, 0))]


def _for_page(looks: list[str], svg: Any) -> Any:
    """Keep the drawing alone, without pygal's own style sheet and what its script would read."""
    svg[:] = svg.findall("g")
    svg.attrib.pop("id")
    for group in list(svg.iter("g")):
        group[:] = [child for child in group if child.tag not in ("desc", "rect", "title")]
        if (classes := group.get("class", "")).startswith("series "):
            index = int(classes.split()[1].removeprefix("serie-"))
            group.set("class", f"mark {looks[index]}")
    return svg


def _with_readout(chart: Chart, x: Axis, y: Axis, plot: Any, svg: Any) -> Any:
    """Add what chart.js needs to tell any point's value: see there for the form."""
    lines = Counter(series.label for series in chart.series)
    readable = [series for series in chart.series if lines[series.label] == 1]  # not a bundle
    scatter = chart.series[0].style == "points"
    stops: dict[tuple[float, float], list[Any]] = {}
    for number, series in enumerate(readable):
        for index, (at, value) in enumerate(zip(series.x, series.y, strict=True)):
            if not math.isfinite((place := x.place(at)) + value):
                continue
            text = y.text(value)
            if series.band:
                text += " ({} to {})".format(*(y.text(edge[index]) for edge in series.band))
            if series.notes and series.notes[index]:
                text += f" · {printable(series.notes[index])}"
            left = round(int(plot.margin_box.left) + plot.view.x(place), 1)
            top = round(int(plot.margin_box.top) + plot.view.y(y.place(value)), 1)
            heading = printable(f"{chart.x_label} {x.text(at)}".strip())
            stop = stops.setdefault((place, value * scatter), [left, heading])
            stop.append([number, top, text])
    for event in chart.events if stops else ():
        nearest = min(stops, key=lambda stop: abs(stop[0] - x.place(event.x)))
        stops[nearest][1] += f" · {printable(event.label)}"
    colour = colours(chart)
    readout = {
        "scatter": scatter,
        "series": [[printable(series.label), colour[series.label]] for series in readable],
        "stops": [stops[key] for key in sorted(stops)],
    }
    svg.set("data-readout", json.dumps(readout, ensure_ascii=False, separators=(",", ":")))
    svg.set("aria-hidden", "true")
    return svg
