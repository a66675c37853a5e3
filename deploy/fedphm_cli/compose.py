"""What the containers of `docker-compose.yml` run: `demo`, with each node in its own container.

The server writes an invitation for each share of the data to a common volume, and every client
takes the first that is free. From there they enrol as airlines do.
"""

import os
import shutil
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from fedphm.errors import FederationError, FedphmError
from fedphm.files import exclusive
from fedphm_cli import garbage
from fedphm_cli.options import (
    LogFormat,
    Logs,
    MaybeData,
    RunOptions,
    RunToFailure,
    Subset,
    source,
    with_run_options,
)

app = typer.Typer()

_USE_NODES = "set the number of clients with NODES=N, not with --scale"
_SERVER_GONE = 30  # seconds after which a client gives up, so that `up` always ends


@app.command(hidden=True)
@with_run_options
def compose_server(
    options: RunOptions,
    invitations: Path,
    runs: Path,
    data: MaybeData = None,
    subset: Subset = None,
    run_to_failure: RunToFailure = None,
) -> None:
    from fedphm_cli import jobs, local
    from fedphm_server.dashboard.site import Site
    from fedphm_server.hosting.home import Home
    from fedphm_server.hosting.host import host
    from fedphm_server.hosting.listener import listen

    os.umask(0o002)  # the run folder's group is the host user's, who may then delete it
    shutil.rmtree(invitations, ignore_errors=True)
    config = options.resolve()
    found = jobs.demo_source(config, source(data, subset, run_to_failure=run_to_failure))
    out = jobs.new_run_folder(runs, "run")
    job = jobs.make_job(
        config, out, data=found, shares_data=True, dashboard=Site.parse("0.0.0.0:9093", None)
    )
    job.starting_point()
    with TemporaryDirectory() as scratch:
        home = Home.create(Path(scratch), ["server"])
        local.invite_shares(home, found, config.nodes, invitations)
        with listen(home.settings.bind, home.settings.port) as sock:
            try:
                host(job, home, sock)
            except FederationError as error:
                if 0 < len(job.board.online) < config.nodes and not job.folder.stored():
                    raise FederationError(f"{error}. In Compose, {_USE_NODES}") from error
                raise


@app.command(hidden=True)
def compose_client(invitations: Path, log_format: Logs = LogFormat.TEXT) -> None:
    from fedphm_client.config import read_node_config
    from fedphm_client.node import serve
    from fedphm_client.worker import Worker

    garbage.settle()
    with ExitStack() as held:
        for file in sorted(invitations.glob("*.toml")):
            try:
                held.enter_context(exclusive(file.with_suffix(".taken"), ""))
            except FedphmError:
                continue
            return serve(Worker(partial(read_node_config, file)), once=True, wait=_SERVER_GONE)
    raise FederationError(f"there are more clients than shares of the data; {_USE_NODES}")
