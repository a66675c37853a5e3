"""Numbers, names and tables as text."""

import re
from collections.abc import Iterable, Sequence


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """It lines up in a terminal too. None is an empty cell."""
    lines = [header, *([_shown(cell) for cell in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    aligned = (
        [name.ljust(widths[0]), *map(str.rjust, cells, widths[1:], strict=True)]
        for name, *cells in lines
    )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in aligned)


def _shown(cell: object) -> str:
    return number_text(cell) if isinstance(cell, float) else "" if cell is None else str(cell)


def number_text(value: float) -> str:
    """A metric as every view shows it."""
    if (size := abs(value)) >= 1e9:
        return f"{value:.2e}"
    return f"{value:.{3 if size <= 1 else 2 if size < 100 else 0}f}"


def printable(text: str) -> str:
    """Escape control characters, so that others' text cannot forge a line or drive a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def duration_text(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.2f} s" if seconds < 1 else f"{seconds:.2g} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    units = [(days, "d"), (hours, "h"), (minutes, "min"), (rest, "s")]
    shown = units[0 if days else 1 if hours else 2 :][:2]
    return " ".join(f"{count} {unit}" for count, unit in shown if count)


def natural_key(name: str) -> tuple[str, str]:
    """Sorts ESN-9 before ESN-10. Led by its length, a number sorts as text as it does by value."""
    return re.sub(r"0*([0-9]+)", lambda digits: f"{len(digits[1]):03}{digits[1]}", name), name


def setting(value: object) -> str:
    """An option's value, or any other that is shown as it was given."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(setting, value)) or "none"
    return "–" if value is None else str(value)


def counted(count: int, thing: str, things: str = "") -> str:
    """As in "1 node" and "1,200 nodes"."""
    return f"{count:,} {thing if count == 1 else things or thing + 's'}"
