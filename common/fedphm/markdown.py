"""Tables in Markdown that also line up in a terminal."""

from collections.abc import Iterable, Sequence


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The first column is aligned left, and the others right. None is an empty cell."""
    lines = [header, *([_shown(cell) for cell in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    aligned = (
        [name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])] for name, *cells in lines
    )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in aligned)


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.{3 if abs(cell) <= 1 else 2 if abs(cell) < 100 else 0}f}"
    return "" if cell is None else str(cell)
