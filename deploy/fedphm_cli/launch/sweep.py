"""Several local runs, one after another, in the folders of one experiment."""

import logging
import math
import signal
from collections.abc import Mapping
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from fedphm.config import RunConfig
from fedphm.errors import ConfigError, FedphmError, is_expected, message_of
from fedphm.source import Source
from fedphm.views.site import Site
from fedphm_cli import imports
from fedphm_cli.launch import jobs
from fedphm_cli.launch.local import run_locally
from fedphm_cli.launch.processes import forked, receive
from fedphm_server.run_folder import RunFolder

log = logging.getLogger(__name__)


def run_sweep(runs: Mapping[Path, RunConfig], data: Source, *, resume: bool) -> None:
    """Each in a process of its own, since a run must fork its nodes before any thread starts."""
    if resume and not any(RunFolder(out).stored() for out in runs):
        raise ConfigError("there is no run to resume; check --out, or leave out --resume")
    imports.load_node()  # once, for all of the runs
    for number, (out, config) in enumerate(runs.items(), start=1):
        log.info("run %d of %d: %s", number, len(runs), out)
        with forked([partial(_run, config, out, data, resume)], cleans_up=True) as (report,):
            # Every wait within the run has a deadline of its own.
            if complaint := receive(report, math.inf, f"training in {out}"):
                raise FedphmError(complaint)


def _run(config: RunConfig, out: Path, data: Source, resume: bool, report: Connection) -> None:
    logging.disable(logging.INFO)
    complaint = ""
    try:
        run_locally(jobs.sharing_job(config, out, data, resume=resume), data, Site())
    except Exception as error:
        if not is_expected(error):
            raise
        complaint = message_of(error)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # there is nothing left to clean up
    report.send_bytes(complaint.encode())
