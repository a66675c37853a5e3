"""What an operator reads: one line a round, under a progress bar if on a terminal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

lazy from rich.console import Console, RenderableType
lazy from rich.live import Live
lazy from rich.progress_bar import ProgressBar
lazy from rich.table import Table

from fedphm.logs import shows_progress
from fedphm.views.text import duration_text, number_text
from fedphm_server.dashboard.status import Status
from fedphm_server.job import Job
from fedphm_server.run_state import RoundRecord, RunState

log = logging.getLogger(__name__)


def round_line(state: RunState, record: RoundRecord) -> str:
    rounds, replied = state.task.config.rounds, len(record.participants)
    parts = [
        f"round {record.round:>{len(str(rounds))}}/{rounds}",
        f"nodes {replied}/{replied + len(record.left_out)}",
        *_figures(state, record),
        f"{record.seconds:.2f} s",
    ]
    if record.left_out:
        parts.append(f"left out: {', '.join(record.left_out)}")
    if record.simulated:
        parts.append("SIMULATED")
    return "  ".join(parts)


def delivered_line(status: Status) -> str:
    """Calibration follows the last round, so that round's line is not the last word."""
    if not (status.summary and status.latest and (parts := _figures(status.state, status.latest))):
        return ""
    return "  ".join(["the model:", *parts, *["SIMULATED"] * status.simulated])


def _figures(state: RunState, record: RoundRecord) -> list[str]:
    headline = state.task.captions.headline(record.validation, record.test)
    return [f"{label} {number_text(value)}" for label, value in headline.items()]


def _progress(status: Status) -> RenderableType:
    status.refresh()
    state, left = status.state, status.seconds_left
    rounds, line = state.task.config.rounds, Table.grid(padding=(0, 2))
    line.add_row(
        state.stage,
        ProgressBar(rounds, status.round, width=30),
        f"{status.round}/{rounds}",
        "" if left is None else f"about {duration_text(left)} left",
    )
    return line


@contextmanager
def showing_rounds(job: Job) -> Iterator[None]:
    state = job.state

    def log_round(record: RoundRecord) -> None:
        log.info("%s", round_line(state, record), extra={"fields": record.model_dump()})

    state.on_record.append(log_round)
    if not shows_progress():
        yield
        return

    # Not rich's Progress: it forgets the pace after 30 s, which a single round may outlast.
    console, show = Console(stderr=True, soft_wrap=True), partial(_progress, Status(job))
    with Live(console=console, get_renderable=show, transient=True):
        yield
