"""Commands that run a whole federation on this machine."""

from pathlib import Path
from typing import Annotated

import typer

from fedphm.registry import load_task
from fedphm.views.site import Site
from fedphm_cli.help import GroupedHelp
from fedphm_cli.options.dashboard import with_dashboard_options
from fedphm_cli.options.data import (
    DataOptions,
    DataPath,
    OptionalDataPath,
    TestPath,
    with_data_options,
)
from fedphm_cli.options.run import Out, Resume, RunOptions, with_run_options
lazy from fedphm_cli.launch import jobs, local

app = typer.Typer()


@app.command(cls=GroupedHelp)
@with_run_options
@with_data_options
@with_dashboard_options
def demo(
    options: RunOptions,
    reading: DataOptions,
    site: Site | None,
    data: OptionalDataPath = None,
    out: Annotated[Path | None, typer.Option(help="The run folder (default: under runs/).")] = None,
    resume: Resume = False,
) -> None:
    """Train on NASA's FD004, or on simulated data where that cannot be had."""
    out = out or jobs.new_run_folder(Path("runs"), "demo")
    config = jobs.resolve_config(options, out, resume)
    found = reading.source(data) if data else load_task(config).demo.source()
    job = jobs.sharing_job(config, out, found, resume=resume)
    jobs.point_to_better_model(options, job)
    local.run_locally(job, found, site)


@app.command(cls=GroupedHelp)
@with_run_options
@with_data_options
@with_dashboard_options
def run(
    options: RunOptions,
    reading: DataOptions,
    site: Site | None,
    data: DataPath,
    out: Out,
    test: TestPath = None,
    resume: Resume = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The server's loopback port; 0: any free.")
    ] = 0,
) -> None:
    """Train with one server and N node processes on this machine."""
    config, shared = jobs.resolve_config(options, out, resume), reading.source(data)
    job = jobs.sharing_job(config, out, shared, resume=resume, test_data=reading.test(test))
    jobs.point_to_better_model(options, job)
    local.run_locally(job, shared, site, port)
