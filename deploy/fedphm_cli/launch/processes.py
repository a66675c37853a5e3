"""Forked processes that report through a pipe, and never outlive the command."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from fedphm.errors import FedphmError

log = logging.getLogger(__name__)

Work = Callable[[Connection], None]
FORK = multiprocessing.get_context("fork")
"""An event of Python's default context would start a further process, only to clean it up."""

_LEAST_WAIT = 600  # reading or training may rightly outlast a short --round-timeout
_MOST_WAIT = 7 * 86_400


@contextmanager
def forked(works: Iterable[Work], *, cleans_up: bool = False) -> Iterator[list[Connection]]:
    """A process for each work, and its pipe. Enter before any thread starts.

    On leaving they are killed, or asked to stop if the work `cleans_up` after itself.
    """
    processes, reports = list[BaseProcess](), []
    gc.freeze()  # or a collection would copy every page that the processes share
    try:
        for work in works:
            report, child_end = FORK.Pipe(duplex=False)
            with child_end:
                process = FORK.Process(target=_child, args=(work, child_end))
                process.start()
                processes.append(process)
            reports.append(report)
        yield reports
    finally:
        for started in processes:
            (started.terminate if cleans_up else started.kill)()
        for started in processes:
            started.join()


def receive(report: Connection, seconds: float, doing: str) -> str:
    if not report.poll(min(max(seconds, _LEAST_WAIT), _MOST_WAIT)):
        raise FedphmError(f"{doing} takes too long; raise --round-timeout")
    try:
        return report.recv_bytes().decode()
    except EOFError:
        raise FedphmError(f"a process died while {doing}; is there enough memory?") from None


@contextmanager
def warning_of_kills(reports: Sequence[Connection], names: Sequence[str]) -> Iterator[None]:
    """Meanwhile, log each process that ends without reporting. Leave before they are stopped."""
    left = threading.Event()

    def watch(report: Connection, name: str) -> None:
        try:
            report.recv_bytes()
        except EOFError:
            if not left.is_set():
                log.warning("%s was killed, most likely for lack of memory", name)

    for report, name in zip(reports, names, strict=True):
        threading.Thread(target=watch, args=(report, name), daemon=True).start()
    try:
        yield
    finally:
        left.set()


def _child(work: Work, report: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()
    work(report)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os._exit(1)
