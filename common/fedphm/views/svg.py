"""Drawing a chart as SVG, with pygal. Its colours, title and legend are the page's business."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import pygal
from markupsafe import Markup
from pygal.style import Style

from fedphm.views.charts import Chart, Series
from fedphm.views.text import number_text, printable

COLOURS = 10  # .colour-0 to .colour-9 in style.css
_MOST_DOTS = 40  # a line with more points than this is drawn without dots
_BAR_SPACE = 0.8
_LAYOUT = {
    "width": 540,
    "height": 290,
    "margin": 4,
    "margin_right": 18,
    "margin_top": 8,
    "style": Style(label_font_size=14),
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


def draw(chart: Chart, x_end: float | None = None) -> Markup:
    """`x_end` keeps room for points that are still to come."""
    named = (x for series in chart.series for x in series.x if isinstance(x, str))
    places = {name: place for place, name in enumerate(dict.fromkeys(named))}
    marks = [mark for mark in _marks(chart, places) if mark.points]
    if not marks:
        return Markup()
    xs, ys = zip(*(point for mark in marks for point in mark.points), strict=True)
    x_range = min(xs), max(*xs, x_end or xs[0])
    whole = all(isinstance(x, int) for series in chart.series for x in series.x)
    x_ticks = [x for x in ticks(*x_range, finest=whole) if x_range[0] <= x <= x_range[1]]
    plot = pygal.XY(
        xrange=x_range,
        x_labels=[{"value": x, "label": printable(name)} for name, x in places.items()]
        or _labelled(x_ticks or x_range),
        y_labels=_labelled(ticks(min(ys), max(ys))),
        **_LAYOUT,
    )
    # A series costs pygal far more than a point, so marks that look alike go in as one, with gaps.
    alike: dict[tuple[str, bool], list[Any]] = {}
    for classes, points, dots in marks:
        values = alike.setdefault((classes, dots), [])
        values += [*(map(_with_tooltip, points) if dots else points), None]
    for (classes, dots), values in alike.items():
        plot.add("", values, show_dots=dots, stroke="points" not in classes)
    looks = [classes for classes, _ in alike]
    plot.add_xml_filter(partial(_for_page, looks, printable(chart.title)))
    return Markup(plot.render())


def ticks(low: float, high: float, finest: float = 0) -> list[float]:
    """A few round numbers, from at or below `low` to at or above `high`."""
    if math.isclose(low, high, rel_tol=1e-4, abs_tol=1e-9):
        margin = abs(high) / 10 or 1
        low, high = low - margin * (low != 0), high + margin
    least = max((high - low) / 7, finest)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _marks(chart: Chart, places: dict[str, int]) -> Iterator[_Mark]:
    colour = colours(chart)
    bars = [series for series in chart.series if series.style == "bars"]
    for series in chart.series:
        paint = f"colour-{colour[series.label]}"
        xs = [places[x] if isinstance(x, str) else x for x in series.x]
        if series.band:
            lower, upper = (_finite(xs, edge) for edge in series.band)
            yield _Mark(f"{paint} band", lower + upper[::-1])
        points = _finite(xs, series.y)
        if series.style == "bars":
            points = _bar_outline(points, bars.index(series), len(bars))
        yield _Mark(f"{paint} {series.style}", points, _has_dots(series))


def _has_dots(series: Series) -> bool:
    few = len(series.y) <= (_MOST_DOTS if series.style == "line" else 1)
    return series.style == "points" or (few and series.style != "bars")


def _finite(xs: Sequence[float], ys: Sequence[float]) -> list[Point]:
    return [(x, y) for x, y in zip(xs, ys, strict=True) if math.isfinite(x + y)]


def _bar_outline(tops: list[Point], position: int, of: int) -> list[Point]:
    """Bars as one filled path, since pygal cannot put its own on a chart with lines."""
    width = _BAR_SPACE / of
    lefts = [(x - _BAR_SPACE / 2 + position * width, y) for x, y in tops]
    return [at for x, y in lefts for at in ((x, 0), (x, y), (x + width, y), (x + width, 0))]


def _labelled(values: Sequence[float]) -> list[dict[str, Any]]:
    return [{"value": value, "label": f"{value:,.6g}"} for value in values]


def _with_tooltip(point: Point) -> dict[str, Any]:
    return {"value": point, "tooltip": f"{point[0]:g}: {number_text(point[1])}"}


def _for_page(looks: list[str], title: str, svg: Any) -> Any:
    """Keep the drawing alone, without pygal's own style sheet and what its script would read."""
    svg[:] = svg.findall("g")
    svg.attrib.pop("id")
    svg.attrib.update({"role": "img", "aria-label": title})
    for group in list(svg.iter("g")):
        group[:] = [child for child in group if child.tag not in ("desc", "rect")]
        if (classes := group.get("class", "")).startswith("series "):
            index = int(classes.split()[1].removeprefix("serie-"))
            group.set("class", f"mark {looks[index]}")
    return svg
