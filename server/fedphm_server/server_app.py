"""The Flower ServerApp. `app` is the one that stock Flower loads."""

from collections.abc import Callable
from pathlib import Path

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from fedphm.errors import FederationError, FedphmError, is_out_of_memory, message_of
from fedphm.io.toml import read_toml
from fedphm.logs import configure_logging
from fedphm.registry import load_task, parse_config
from fedphm.source import Source
from fedphm_server.coordinator import Coordinator
from fedphm_server.dashboard.console import showing_rounds
from fedphm_server.dashboard.report import write_report
from fedphm_server.federation.delivery import Delivery
from fedphm_server.job import Job, SupersededError
from fedphm_server.run_folder import RunFolder


def make_app(job_for: Callable[[Context], Job]) -> ServerApp:
    server_app = ServerApp()

    @server_app.main()
    def main(grid: Grid, context: Context) -> None:
        job = job_for(context)
        with job.folder.claimed(resume=job.resume):
            try:
                (_deliver_again if job.folder.finished else _coordinate)(job, grid)
            except SupersededError:
                raise
            except BaseException as error:
                job.state.failure, job.state.stage = cause_of(error), "failed"
                raise
            finally:
                write_report(job)

    return server_app


def _coordinate(job: Job, grid: Grid) -> None:
    try:
        with showing_rounds(job):
            Coordinator(job, grid).run()
    except FederationError as error:
        if job.scheduled:
            raise
        raise FederationError(f"{error}. The run is saved, and --resume goes on") from error


def _deliver_again(job: Job, grid: Grid) -> None:
    Delivery(grid, job.recall(), job.folder).repeat(job.revoked)


def cause_of(error: BaseException) -> str:
    if isinstance(error, FedphmError) or is_out_of_memory(error):
        return message_of(error)
    if isinstance(error, Exception):
        return "the server failed; see its log"
    return "the server was told to stop; --resume goes on"


def _job_from_run_config(context: Context) -> Job:
    configure_logging()
    given = context.run_config
    options = read_toml(Path(str(given["options"]))) if given["options"] else {}
    data = Source(path=str(given["data"]), subset=str(given["subset"]) or None)
    folder = RunFolder(Path(str(given["out"])))
    if given["resume"]:
        folder.to_resume()
    return Job(
        load_task(parse_config(options, lambda key: f"{given['options']}: {key}")),
        folder,
        resume=bool(given["resume"]),
        data=data if given["data"] else None,
    )


app = make_app(_job_from_run_config)
