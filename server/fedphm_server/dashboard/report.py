"""A run as it ended, in files that need no server or network."""

import logging
from pathlib import Path

from fedphm.io.atomic import write_atomically
from fedphm_server.dashboard.console import delivered_line
from fedphm_server.dashboard.files import OPERATOR_PAGE, REPORT
from fedphm_server.dashboard.status import Status
from fedphm_server.job import Job
from fedphm_server.run_folder import SUMMARY
lazy from fedphm_server.dashboard.pages.run import RunPage

log = logging.getLogger(__name__)


def write_report(job: Job) -> None:
    """Of a run that has finished, or has stopped with something to show. It never raises."""
    state, folder = job.state, job.folder.path
    try:
        if not state.records or (job.folder.finished and _reported(folder)):
            return
        status = Status(job)
        if line := delivered_line(status):
            log.info("%s", line)
        # Its import is lazy, so a drawing library that cannot be loaded costs only the report.
        page = RunPage(status)
        write_atomically(folder / OPERATOR_PAGE, page.operator_page())
        write_atomically(folder / REPORT, page.report())
    except Exception as error:
        log.warning("the run has no %s: %s", REPORT, error)
    else:
        log.info("report: %s", folder / REPORT, extra={"link": folder / REPORT})


def _reported(folder: Path) -> bool:
    """Whether the report is of the finished run, and not of an earlier stop."""
    report = folder / REPORT
    return report.exists() and report.stat().st_mtime >= (folder / SUMMARY).stat().st_mtime
