"""A task's figures as tables, whatever their names and however they nest."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from fedphm.views.text import number_text

Cells = dict[str, str]


class MetricTable(NamedTuple):
    columns: list[str]
    rows: list[tuple[str, Cells]]


def result_tables(figures: Mapping[str, Any]) -> list[MetricTable]:
    """Rows share a table if it has most of their columns already."""
    tables: list[MetricTable] = []
    for name, cells in (row for key in figures for row in _rows(key, figures[key], {})):
        fitting = (t for t in tables if 2 * len(cells.keys() & t.columns) > len(cells))
        if not (table := next(fitting, None)):
            tables.append(table := MetricTable([], []))
        table.columns.extend([column for column in cells if column not in table.columns])
        table.rows.append((name, cells))
    return tables


def _rows(name: str, figures: object, inherited: Cells) -> Iterator[tuple[str, Cells]]:
    """A row is named by the keys that lead to it. A list's rows repeat the figures beside it."""
    if not isinstance(figures, Mapping):
        return
    named = {key.replace("_", " "): value for key, value in figures.items()}
    cells = inherited | {
        key: number_text(value) if isinstance(value, float) else str(value)
        for key, value in named.items()
        if isinstance(value, int | float) and not isinstance(value, bool)
    }
    items = (item for value in named.values() if isinstance(value, list) for item in value)
    if listed := [row for item in items for row in _rows(name, item, cells)]:
        yield from listed
    elif cells:
        yield name, cells
    for key, value in named.items():
        yield from _rows(f"{name}, {key}", value, {})
