"""`report.html`: a run as it ended, in one file that needs no server, network or script."""

import logging
from datetime import UTC, datetime

from fedphm.io.atomic import write_atomically
from fedphm.registry import read_model
from fedphm_server.dashboard.results import result_tables
from fedphm_server.dashboard.status import Status
from fedphm_server.job import Job
from fedphm_server.run_folder import SUMMARY

log = logging.getLogger(__name__)

REPORT = "report.html"


def write_report(job: Job) -> None:
    """Of a run that has finished, or has stopped with something to show. It never raises."""
    state, path = job.state, job.folder.path / REPORT
    # A finished run's report stands, even if the run is resumed and then stopped.
    if state.stage != "finished" and (not state.records or (job.folder.path / SUMMARY).exists()):
        return
    try:
        write_atomically(path, _report(job))
    except Exception as error:
        log.warning("the run has no %s: %s", REPORT, error)
    else:
        log.info("report: %s", path)


def _report(job: Job) -> str:
    # Imported here, so that a drawing library that cannot be loaded costs only the report.
    from fedphm_server.dashboard.pages import render
    from fedphm_server.dashboard.sections import Sections

    status, summary = Status(job.state), job.folder.summary()
    final = summary or job.state.records[-1].model_dump()
    validation, test = final["validation"], final["test"]
    return render(
        "report.html",
        name=job.folder.path.resolve().name,
        status=status,
        sections=Sections(status).current(job.task.captions.headline(validation, test)),
        results=result_tables({"test": test, "validation": validation}),
        plots=job.test.plots(read_model(job.folder.path)) if summary and job.test else [],
        source=job.test_data or job.data,
        summary=summary,
        written=datetime.now(UTC),
    )
