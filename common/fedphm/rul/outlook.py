"""Single engines out of the table that `predict` makes, and charts of their forecasts."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fedphm.charts import Chart, Series
from fedphm.errors import ConfigError

_URGENT_SHOWN = 4
_MOST_SHOWN = 24


def select_engines(table: pd.DataFrame, units: Sequence[str] | None, file: Path) -> pd.DataFrame:
    if not units:
        return table
    if unknown := sorted(set(units) - set(table["unit"].unique())):
        example = table["unit"].iloc[0]
        raise ConfigError(f"--unit {unknown[0]}: {file} has no such engine; one id is {example}")
    return table[table["unit"].isin(units)]


def outlook(history: pd.DataFrame, units: Sequence[str] | None, mark: str = "") -> list[Chart]:
    """A chart for each of `units`, or else for the engines with the least life left."""
    if not units:
        latest = history.loc[history.groupby("unit", sort=False)["cycle"].idxmax()]
        units = latest.nsmallest(_URGENT_SHOWN, "rul")["unit"].tolist()
    if len(units) > _MOST_SHOWN:
        raise ConfigError(f"--plot draws at most {_MOST_SHOWN} engines; give fewer --unit")
    return [_chart(history[history["unit"] == unit].sort_values("cycle"), mark) for unit in units]


def _chart(rows: pd.DataFrame, mark: str) -> Chart:
    latest, cycle, rul = rows.iloc[-1], rows["cycle"].tolist(), rows["rul"].tolist()
    label, band = "forecast", None
    verdict = f"{'at least ' * ('at_cap' in latest['note'])}{latest['rul']:.0f} cycles left"
    if "rul_low" in rows:
        label, band = (
            "forecast and 90% interval",
            (rows["rul_low"].tolist(), rows["rul_high"].tolist()),
        )
        verdict += f" ({latest['rul_low']:.0f} to {latest['rul_high']:.0f})"
    note = f"; {latest['note']}" if latest["note"] else ""
    return Chart(
        f"Engine {latest['unit']}{mark}: {verdict}",
        "cycle",
        "remaining life (cycles)",
        [
            Series(label, cycle, rul, band=band),
            Series(f"cycle {cycle[-1]}{note}", cycle[-1:], rul[-1:], "points"),
        ],
    )
