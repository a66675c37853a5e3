"""From round records to the charts of a run's progress."""

import math
from collections.abc import Sequence

from fedphm.task import Task
from fedphm.views.charts import Chart, Series
from fedphm_server.run_state import RoundRecord

_MOST_POINTS = 300  # about one for every two pixels

Lines = dict[str, dict[str, Series]]
"""By chart and then by line, as in `Task.curves`."""


def lines_of(task: Task, records: Sequence[RoundRecord]) -> Lines:
    """A long run is drawn from evenly spaced rounds, always with its first and its latest."""
    stride = max(1, math.ceil(len(records) / _MOST_POINTS))
    points: dict[str, dict[str, dict[int, float]]] = {}
    for record in (*records[::stride], *records[-1:]):
        for chart, values in task.captions.curves(record.validation, record.test).items():
            for line, value in values.items():
                points.setdefault(chart, {}).setdefault(line, {})[record.round] = value
    return {
        chart: {line: Series(line, list(at), list(at.values())) for line, at in lines.items()}
        for chart, lines in points.items()
    }


def progress_charts(task: Task, records: Sequence[RoundRecord]) -> list[Chart]:
    return [
        Chart(title, "round", "", list(lines.values()))
        for title, lines in lines_of(task, records).items()
    ]
