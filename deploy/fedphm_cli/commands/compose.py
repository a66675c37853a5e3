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
from fedphm.io.atomic import exclusive
from fedphm.registry import load_task
from fedphm_cli import garbage
from fedphm_cli.options.data import DataOptions, OptionalDataPath, with_data_options
from fedphm_cli.options.run import LogFormat, Logs, RunOptions, with_run_options
lazy from fedphm.io.listener import listen
lazy from fedphm.views.site import Site
lazy from fedphm_cli.launch import jobs, local
lazy from fedphm_client.config import read_node_config
lazy from fedphm_client.node import serve
lazy from fedphm_client.worker import Worker
lazy from fedphm_server.dashboard.live import USUAL_PORT
lazy from fedphm_server.host import host
lazy from fedphm_server.hosting.home import Home

app = typer.Typer()

_USE_NODES = "set the number of clients with NODES=N, not with --scale"
_SERVER_GONE = 30  # seconds after which a client gives up, so that `up` always ends


@app.command(hidden=True)
@with_run_options
@with_data_options
def compose_server(
    options: RunOptions,
    reading: DataOptions,
    invitations: Path,
    runs: Path,
    data: OptionalDataPath = None,
) -> None:
    os.umask(0o002)  # the run folder's group is the host user's, who may then delete it
    shutil.rmtree(invitations, ignore_errors=True)
    config = options.resolve()
    # Docker mounts the data at the normal form of this path, whose other folders do not exist.
    found = reading.source(os.path.normpath(data)) if data else load_task(config).demo.source()
    out = jobs.new_run_folder(runs, "run")
    job = jobs.sharing_job(config, out, found)
    jobs.point_to_better_model(options, job)
    job.starting_point()
    garbage.settle(host, local)
    with TemporaryDirectory() as scratch:
        home = Home.create(Path(scratch), ["server"])
        local.invite_shares(home, found, config.nodes, invitations)
        with listen(home.settings.bind, home.settings.port) as sock:
            try:
                host(job, home, sock, Site("0.0.0.0", USUAL_PORT))
            except FederationError as error:
                if 0 < len(job.state.online) < config.nodes and not job.state.records:
                    raise FederationError(f"{error}. In Compose, {_USE_NODES}") from error
                raise


@app.command(hidden=True)
def compose_client(invitations: Path, log_format: Logs = LogFormat.TEXT) -> None:
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "*"  # Docker may have set a proxy
    garbage.settle(serve)
    with ExitStack() as held:
        for file in sorted(invitations.glob("*.toml")):
            try:
                held.enter_context(exclusive(file.with_suffix(".taken"), ""))
            except FedphmError:
                continue
            worker = Worker(partial(read_node_config, file), transient=True)
            return serve(worker, once=True, wait=_SERVER_GONE)
    raise FederationError(f"there are more clients than shares of the data; {_USE_NODES}")
