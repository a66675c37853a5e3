"""Charts of forecasts, for a run's report and for `predict --plot`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fedphm.errors import ConfigError
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.models.intervals import COVERAGE, Forecast
from fedphm.types import Array
from fedphm.views.charts import Chart, Plot, Series

_ENGINES_SHOWN = 4
_MOST_SHOWN = 24
_MOST_POINTS = 1000


def plots(
    fleet: Fleet, forecast: Forecast, bounds: tuple[Array, Array], cap: int | None
) -> list[Plot]:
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


def engine_charts(
    history: pd.DataFrame, units: Sequence[str] | None, mark: str = ""
) -> list[Chart]:
    """A chart for each of `units`, or else for the engines with the least life left."""
    if not units:
        latest = history.loc[history.groupby("unit", sort=False)["cycle"].idxmax()]
        units = latest.nsmallest(_ENGINES_SHOWN, "rul")["unit"].tolist()
    if len(units) > _MOST_SHOWN:
        raise ConfigError(f"--plot draws at most {_MOST_SHOWN} engines; give fewer --unit")
    return [_chart(history[history["unit"] == unit].sort_values("cycle"), mark) for unit in units]


def _chart(rows: pd.DataFrame, mark: str) -> Chart:
    latest, cycle, rul = rows.iloc[-1], rows["cycle"].tolist(), rows["rul"].tolist()
    verdict = f"{'at least ' * ('at_cap' in latest['note'])}{latest['rul']:.0f} cycles left"
    band = rows["rul_low"].tolist(), rows["rul_high"].tolist()
    verdict += f" ({latest['rul_low']:.0f} to {latest['rul_high']:.0f})"
    note = f"; {latest['note']}" if latest["note"] else ""
    return Chart(
        f"Engine {latest['unit']}{mark}: {verdict}",
        "cycle",
        "remaining life (cycles)",
        [
            Series("forecast and 90% interval", cycle, rul, band=band),
            Series(f"cycle {cycle[-1]}{note}", cycle[-1:], rul[-1:], "points"),
        ],
    )
