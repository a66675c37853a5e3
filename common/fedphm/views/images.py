"""Drawing charts into an image file, with Matplotlib."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fedphm.errors import ConfigError
from fedphm.io.atomic import write_atomically
from fedphm.views.charts import Chart

FORMATS = (".png", ".svg", ".pdf")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name with dollar signs in it stays text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "legend.fontsize": "small",
}
_LINES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.8},
    "faint": {"linewidth": 0.8, "alpha": 0.5},
    "dashed": {"linewidth": 1.2, "linestyle": "--"},
    "points": {"linestyle": "none", "marker": "o", "markersize": 3.5, "alpha": 0.7},
}


def check_plot_name(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise ConfigError(f"{path}: a plot's name ends in {' or '.join(FORMATS)}")


def save_charts(charts: Sequence[Chart], path: Path, columns: int = 2) -> None:
    check_plot_name(path)
    columns = min(columns, len(charts))
    rows = math.ceil(len(charts) / columns)
    with rc_context(_STYLE):
        figure = Figure(figsize=(6.4 * columns, 4 * rows), layout="constrained")
        for position, chart in enumerate(charts, start=1):
            _draw(chart, figure.add_subplot(rows, columns, position))
        image = io.BytesIO()
        figure.savefig(image, format=path.suffix[1:].lower(), dpi=110)
    write_atomically(path, image.getvalue())


def _draw(chart: Chart, axes: Axes) -> None:
    labels = list(dict.fromkeys(series.label for series in chart.series))
    handles: dict[str, Any] = {}
    for series in chart.series:
        colour = f"C{labels.index(series.label)}"
        x: Any = series.x  # Matplotlib takes dates too, though its types do not say so
        if series.style == "bars":
            handles[series.label] = axes.bar(x, series.y, color=colour)
            axes.bar_label(handles[series.label], fmt="{:.4g}", fontsize="small")
            for label in axes.get_xticklabels():
                label.set(rotation=30, horizontalalignment="right", rotation_mode="anchor")
            axes.margins(y=0.25)  # room for the legend
        else:
            (handles[series.label],) = axes.plot(x, series.y, color=colour, **_LINES[series.style])
        if series.band:
            axes.fill_between(x, *series.band, color=colour, alpha=0.15, linewidth=0)
    for event in chart.events:
        at: Any = event.x
        handles[event.label] = axes.axvline(at, color="grey", linestyle=":")
    if chart.y_scale == "from zero":
        axes.set_ylim(bottom=0)
    elif chart.y_scale == "log":
        axes.set_yscale("log")
    axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
    if len(handles) > 1:
        in_a_row = chart.series[0].style == "bars"
        axes.legend(handles.values(), handles.keys(), ncols=len(handles) if in_a_row else 1)
