"""Charts of forecasts, for a run's report and for `predict --plot`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fedphm.errors import ConfigError
from fedphm.rul.data.fleet import Fleet
from fedphm.rul.evaluation.metrics import failures_within
from fedphm.rul.models.base import RulModel
from fedphm.rul.models.distribution import COVERAGE, Forecast
from fedphm.types import Array
from fedphm.views.charts import Chart, Plot, Series

_ENGINES_SHOWN = 4
_MOST_SHOWN = 24
_MOST_POINTS = 1000


def plots(fleet: Fleet, forecast: Forecast, model: RulModel, within: float) -> list[Plot]:
    (labels, exact), bounds, unit = fleet.labels(model.cap), forecast.interval(), model.time_unit
    last = fleet.last[exact[fleet.last]][:_MOST_POINTS]
    ends = [0.0, float(labels[last].max(initial=1))]
    scatter = Chart(
        "Predicted against true, at each test engine's last cycle",
        f"true remaining life ({unit})",
        f"predicted ({unit})",
        [
            Series("engines", labels[last].tolist(), forecast.mean[last].tolist(), "points"),
            Series("perfect", ends, ends, "dashed"),
        ],
    )
    # Chosen by their labels alone, from nearly failed to half-worn, so as to flatter no model.
    by_life_left = np.flatnonzero(fleet.known)[np.argsort(fleet.left[fleet.known], kind="stable")]
    picks = np.linspace(0, len(by_life_left) // 2, min(_ENGINES_SHOWN, len(by_life_left)))
    shown = by_life_left[np.unique(picks.astype(int))]
    histories = (_history(fleet, forecast, bounds, model, engine) for engine in shown)
    return [scatter, *histories, _reliability(fleet, forecast.risk(within), within, unit)]


def _reliability(fleet: Fleet, risk: Array, within: float, unit: str) -> Chart:
    failed, known = failures_within(fleet, within)
    tenth = (10 * risk[known]).astype(int).clip(0, 9)
    said, seen = (
        [float(each[known][tenth == n].mean()) for n in np.unique(tenth)] for each in (risk, failed)
    )
    series = [Series("test rows", said, seen), Series("perfect", [0.0, 1.0], [0.0, 1.0], "dashed")]
    title = f"Chance of failing within {within:g} {unit}, against how often it happened"
    return Chart(title, "forecast chance", "share that failed", series)


def _history(
    fleet: Fleet, forecast: Forecast, bounds: tuple[Array, Array], model: RulModel, engine: int
) -> Chart:
    stride = -(-fleet.lengths[engine] // _MOST_POINTS)
    rows = slice(fleet.first[engine], fleet.last[engine] + 1, stride)
    cycle, band = fleet.cycle[rows].tolist(), (bounds[0][rows].tolist(), bounds[1][rows].tolist())
    series = [
        Series(
            f"forecast, {COVERAGE:.0%} interval", cycle, forecast.mean[rows].tolist(), band=band
        ),
        Series("true", cycle, fleet.labels(model.cap)[0][rows].tolist(), "dashed"),
    ]
    if model.smooths:
        series.append(Series("unsmoothed", cycle, forecast.unsmoothed[rows].tolist(), "faint"))
    return Chart(
        f"Test engine {fleet.units[engine]}",
        f"age ({model.time_unit})",
        f"remaining life ({model.time_unit})",
        series,
    )


def engine_charts(
    history: pd.DataFrame, units: Sequence[str] | None, mark: str = "", unit: str = "cycles"
) -> list[Chart]:
    """A chart for each of `units`, or else for the engines with the least life left."""
    if not units:
        latest = history.loc[history.groupby("unit", sort=False)["cycle"].idxmax()]
        units = latest.nsmallest(_ENGINES_SHOWN, "rul")["unit"].tolist()
    if len(units) > _MOST_SHOWN:
        raise ConfigError(f"--plot draws at most {_MOST_SHOWN} engines; give fewer --unit")
    return [
        _chart(history[history["unit"] == each].sort_values("cycle"), mark, unit) for each in units
    ]


def _chart(rows: pd.DataFrame, mark: str, unit: str) -> Chart:
    latest, cycle, rul = rows.iloc[-1], rows["cycle"].tolist(), rows["rul"].tolist()
    verdict = f"{'at least ' * ('at_cap' in latest['note'])}{latest['rul']:.0f} {unit} left"
    band = rows["rul_low"].tolist(), rows["rul_high"].tolist()
    verdict += f" ({latest['rul_low']:.0f} to {latest['rul_high']:.0f})"
    note = f"; {latest['note']}" if latest["note"] else ""
    return Chart(
        f"Engine {latest['unit']}{mark}: {verdict}",
        unit.removesuffix("s"),
        f"remaining life ({unit})",
        [
            Series("forecast and 90% interval", cycle, rul, band=band),
            Series(f"cycle {cycle[-1]}{note}", cycle[-1:], rul[-1:], "points"),
        ],
    )
