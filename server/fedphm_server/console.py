"""What an operator reads: one line a round, under a progress bar if on a terminal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from fedphm.logs import shows_progress
from fedphm_server.records import Board, RoundRecord

log = logging.getLogger(__name__)


def round_line(board: Board, record: RoundRecord) -> str:
    rounds, task = board.task.config.rounds, board.task
    headline = task.headline(record.validation, record.test)
    replied = len(record.participants)
    parts = [
        f"round {record.round:>{len(str(rounds))}}/{rounds}",
        f"nodes {replied}/{replied + len(record.left_out)}",
        *(f"{label} {figure_text(value)}" for label, value in headline.items()),
        f"{record.seconds:.2f} s",
    ]
    if record.left_out:
        parts.append(f"left out: {', '.join(record.left_out)}")
    if record.simulated:
        parts.append("SIMULATED")
    return "  ".join(parts)


def figure_text(value: float) -> str:
    """A figure as every view shows it."""
    if (size := abs(value)) >= 1e9:
        return f"{value:.2e}"
    return f"{value:.{3 if size < 1 else 2 if size < 100 else 0}f}"


@contextmanager
def showing_rounds(board: Board) -> Iterator[None]:
    def log_round(record: RoundRecord) -> None:
        log.info("%s", round_line(board, record), extra={"fields": record.model_dump()})

    board.on_record.append(log_round)
    if not shows_progress():
        yield
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True, soft_wrap=True), transient=True) as progress:
        bar = progress.add_task("rounds", total=board.task.config.rounds)
        board.on_record.append(lambda record: progress.update(bar, completed=record.round))
        yield
