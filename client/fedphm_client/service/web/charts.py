"""The charts of a plan and of a back-test."""

from itertools import pairwise
from typing import Literal

import numpy as np

from fedphm.rul.operations.backtest import PREMATURE, Backtest
from fedphm.rul.operations.planning import Count
from fedphm.views.charts import Chart, Series
from fedphm_client.service.schema import Schedule

_BINS = 4


def of_plan(plan: Schedule) -> list[Chart]:
    periods = plan.periods
    names = [
        f"{p.ends_on:%d %b %y}" if p.ends_on and plan.period >= 1 else f"{p.ends:,g}"
        for p in periods
    ]
    x_label = "period ending" if plan.starts_on else f"period ending, in {plan.counted_in} from now"

    def series(label: str, counts: list[Count], style: Literal["bars", "line"]) -> Series:
        band = [each.low for each in counts], [each.high for each in counts]
        return Series(label, names, [each.expected for each in counts], style, band)

    each = series("expected, with the 90% band", [p.removals for p in periods], "bars")
    total = series("removals so far, with the 90% band", [p.so_far for p in periods], "line")
    spares = Series("spares needed", names, [p.spares for p in periods], "dashed")
    return [
        Chart("Removals in each period", x_label, "engines", [each], decimals=1),
        Chart(
            "Removals so far, and spares", x_label, "engines", [total, spares], (), "from zero", 1
        ),
    ]


def of_warnings(test: Backtest) -> Chart:
    edges = np.linspace(0, PREMATURE * test.within, _BINS + 1)
    names = ["none", *(f"{low:,.0f}–{high:,.0f}" for low, high in pairwise(edges)), "too early"]

    def bars(label: str, leads: list[float | None]) -> Series:
        bins = np.searchsorted(edges, [lead or 0 for lead in leads])
        return Series(label, names, np.bincount(bins, minlength=len(names)).tolist(), "bars")

    series = [
        bars("model", [failure.lead for failure in test.failures]),
        bars("age alone", [failure.age_only_lead for failure in test.failures]),
    ]
    return Chart(
        "How early the first warning came", f"{test.time_unit} before failure", "failures", series
    )
