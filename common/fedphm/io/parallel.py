"""Working through the parts of a large job on a few threads, with a progress bar if it is long."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from operator import length_hint

lazy from rich.console import Console
lazy from rich.progress import Progress

_THREADS = min(os.cpu_count() or 1, 3)  # each holds a part, so more would cost memory
_PATIENCE = 0.5  # seconds before a bar appears
_display: ContextVar[Callable[[], Progress] | None] = ContextVar("display", default=None)


def in_parallel[Part, Result](
    work: Callable[[Part], Result], parts: Iterable[Part], doing: str, count: int = 0
) -> Iterator[Result]:
    """As `map`: results and errors come in order, and few parts are in hand at a time."""
    count = count or length_hint(parts)
    results = map(work, parts) if count == 1 else _threaded(work, parts)
    return tracked(results, doing, count)


def tracked[Result](results: Iterable[Result], doing: str, count: int = 0) -> Iterator[Result]:
    """`results`, of which there are about `count`, or with 0 an unknown number."""
    display, due, task = _display.get(), time.monotonic() + _PATIENCE, None
    for done, result in enumerate(results, start=1):
        if display and time.monotonic() > due:
            task = display().add_task(doing, total=count or None) if task is None else task
            display().update(task, completed=done)
        yield result
    if display and task is not None:
        display().remove_task(task)


@contextmanager
def progress_bars(wanted: bool) -> Iterator[None]:
    """Let this thread's long jobs draw on standard error."""
    with ExitStack() as stack:

        @cache
        def display() -> Progress:
            console = Console(stderr=True, soft_wrap=True)
            return stack.enter_context(
                Progress(console=console, transient=True, redirect_stdout=False)
            )

        stack.callback(_display.reset, _display.set(display if wanted else None))
        yield


def _threaded[Part, Result](
    work: Callable[[Part], Result], parts: Iterable[Part]
) -> Iterator[Result]:
    pool, begun = ThreadPoolExecutor(_THREADS), deque[Future[Result]]()
    try:
        for part in parts:
            try:
                begun.append(pool.submit(work, part))
            except RuntimeError as error:  # there is no room for the thread's stack
                raise MemoryError from error
            if len(begun) > _THREADS:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
