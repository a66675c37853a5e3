"""The charts of a remaining-life report."""

import numpy as np

from fedphm.charts import Chart, Exhibit, Series
from fedphm.rul.fleet import Fleet
from fedphm.rul.forecaster import Forecast
from fedphm.rul.intervals import COVERAGE
from fedphm.sums import Array

_ENGINES_SHOWN = 4
_MOST_POINTS = 1000


def exhibits(
    fleet: Fleet, forecast: Forecast, bounds: tuple[Array, Array], cap: int | None
) -> list[Exhibit]:
    labels, exact = fleet.labels(cap)
    last = fleet.last[exact[fleet.last]][:_MOST_POINTS]
    ends = [0.0, float(labels[last].max(initial=1))]
    scatter = Chart(
        "Predicted against true, at each test engine's last cycle",
        "true remaining life (cycles)",
        "predicted (cycles)",
        [
            Series("engines", labels[last].tolist(), forecast.rul[last].tolist(), "points"),
            Series("perfect", ends, ends, "dashed"),
        ],
    )
    # Chosen by their labels alone, from nearly failed to half-worn, so as to flatter no model.
    by_life_left = np.flatnonzero(fleet.known)[np.argsort(fleet.left[fleet.known], kind="stable")]
    picks = np.linspace(0, len(by_life_left) // 2, min(_ENGINES_SHOWN, len(by_life_left)))
    shown = by_life_left[np.unique(picks.astype(int))]
    return [scatter, *(_history(fleet, forecast, bounds, labels, engine) for engine in shown)]


def _history(
    fleet: Fleet, forecast: Forecast, bounds: tuple[Array, Array], labels: Array, engine: int
) -> Chart:
    stride = -(-fleet.lengths[engine] // _MOST_POINTS)
    rows = slice(fleet.first[engine], fleet.last[engine] + 1, stride)
    cycle, band = fleet.cycle[rows].tolist(), (bounds[0][rows].tolist(), bounds[1][rows].tolist())
    series = [
        Series(f"forecast, {COVERAGE:.0%} interval", cycle, forecast.rul[rows].tolist(), band=band),
        Series("true", cycle, labels[rows].tolist(), "dashed"),
    ]
    if (forecast.raw[rows] != forecast.rul[rows]).any():
        series.append(Series("unsmoothed", cycle, forecast.raw[rows].tolist(), "faint"))
    return Chart(f"Test engine {fleet.units[engine]}", "cycle", "remaining life (cycles)", series)
