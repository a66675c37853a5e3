"""Commands that run a whole federation on this machine."""

from pathlib import Path
from typing import Annotated

import typer

from fedphm.source import Source
from fedphm_cli.options import (
    Dashboard,
    DashboardNames,
    Data,
    MaybeData,
    Out,
    Resume,
    RunOptions,
    RunToFailure,
    Subset,
    Test,
    source,
    with_run_options,
)

app = typer.Typer()

Port = Annotated[
    int, typer.Option(min=0, max=65535, help="The server's loopback port; 0: any free.")
]


@app.command()
@with_run_options
def demo(
    options: RunOptions,
    data: MaybeData = None,
    subset: Subset = None,
    out: Annotated[Path | None, typer.Option(help="The run folder (default: under runs/).")] = None,
    resume: Resume = False,
    dashboard: Dashboard = None,
    dashboard_names: DashboardNames = None,
) -> None:
    """Train on NASA's FD004, or on simulated data where that cannot be had."""
    from fedphm_cli import jobs, local
    from fedphm_server.dashboard.site import Site

    site = Site.parse(dashboard, dashboard_names)
    out = out or jobs.new_run_folder(Path("runs"), "demo")
    config = jobs.resolve_config(options, out, resume)
    found = jobs.demo_source(config, source(data, subset))
    job = jobs.make_job(config, out, resume=resume, data=found, shares_data=True, dashboard=site)
    local.run_locally(job, found)


@app.command()
@with_run_options
def run(
    options: RunOptions,
    data: Data,
    out: Out,
    subset: Subset = None,
    test: Test = None,
    run_to_failure: RunToFailure = None,
    resume: Resume = False,
    port: Port = 0,
    dashboard: Dashboard = None,
    dashboard_names: DashboardNames = None,
) -> None:
    """Train with one server and N node processes on this machine."""
    from fedphm_cli import jobs, local
    from fedphm_server.dashboard.site import Site

    site = Site.parse(dashboard, dashboard_names)
    config = jobs.resolve_config(options, out, resume)
    shared = Source(path=data, subset=subset, run_to_failure=run_to_failure)
    job = jobs.make_job(
        config,
        out,
        resume=resume,
        data=shared,
        test_data=source(test, subset),
        shares_data=True,
        dashboard=site,
    )
    local.run_locally(job, shared, port)
