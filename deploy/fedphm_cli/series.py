"""Several local runs, one after another, in the folders of one study."""

import logging
import multiprocessing
import signal
import threading
from collections.abc import Mapping
from multiprocessing.connection import Connection
from pathlib import Path

from fedphm.config import RunConfig
from fedphm.errors import FedphmError
from fedphm.source import Source
from fedphm_cli import jobs
from fedphm_cli.local import _end_with_parent, run_locally

log = logging.getLogger(__name__)


def run_series(runs: Mapping[Path, RunConfig], data: Source, *, resume: bool) -> None:
    """Each in a process of its own, since a run must fork its nodes before any thread starts."""
    fork = multiprocessing.get_context("fork")
    for number, (out, config) in enumerate(runs.items(), start=1):
        log.info("run %d of %d: %s", number, len(runs), out)
        report, child_end = fork.Pipe(duplex=False)
        process = fork.Process(target=_run, args=(config, out, data, resume, child_end))
        process.start()
        try:
            child_end.close()
            complaint = report.recv_bytes().decode()  # every wait within the run has a deadline
        except EOFError:
            complaint = f"the run in {out} died; is there enough memory?"
        finally:
            process.terminate()
            process.join()
        if complaint:
            raise FedphmError(complaint)


def _run(config: RunConfig, out: Path, data: Source, resume: bool, report: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.disable(logging.INFO)
    complaint = ""
    try:
        run_locally(jobs.make_job(config, out, resume=resume, data=data, shares_data=True), data)
    except (FedphmError, OSError) as error:
        complaint = str(error)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # there is nothing left to clean up
    report.send_bytes(complaint.encode())
