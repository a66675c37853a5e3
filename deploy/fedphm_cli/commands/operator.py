"""Commands for whoever runs the coordinator."""

import logging
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fedphm.errors import ConfigError
from fedphm.views.site import Site
from fedphm_cli import garbage
from fedphm_cli.help import GroupedHelp
from fedphm_cli.options.dashboard import with_dashboard_options
from fedphm_cli.options.data import DataOptions, OptionalDataPath, TestPath, with_data_options
from fedphm_cli.options.run import (
    Every,
    Out,
    Resume,
    RunOptions,
    StartOrResume,
    parse_interval,
    with_run_options,
)
lazy from fedphm.io.listener import listen
lazy from fedphm_cli.launch.planning import Planner
lazy from fedphm_server.host import host, host_schedule
lazy from fedphm_server.hosting.home import Home
lazy from fedphm_server.service import Service

log = logging.getLogger(__name__)
app = typer.Typer()

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The coordinator's folder.")]
Name = Annotated[str, typer.Argument(help="The node's name.")]
_HOST_HELP = "A name or IP address at which nodes reach the server. Repeat it, or use commas."


def _hosts(given: list[str] | None) -> list[str]:
    return [host.strip() for each in given or [] for host in each.split(",")]


@app.command()
def init(
    folder: Folder,
    host: Annotated[list[str], typer.Option(help=_HOST_HELP)],
    port: Annotated[int | None, typer.Option(help="The port for nodes (default: 9092).")] = None,
    bind: Annotated[str | None, typer.Option(help="The local address to listen on.")] = None,
    certificate: Annotated[
        Path | None, typer.Option(resolve_path=True, help="Your own PEM certificate chain.")
    ] = None,
    key: Annotated[Path | None, typer.Option(resolve_path=True, help="Its private key.")] = None,
    ca: Annotated[
        Path | None,
        typer.Option(
            resolve_path=True, exists=True, help="Its authority, unless that is a public one."
        ),
    ] = None,
) -> None:
    """Make a coordinator's folder: certificates and server.toml."""
    Home.create(folder, _hosts(host), port=port, bind=bind, certificate=certificate, key=key, ca=ca)
    log.info("made %s; next: fedphm invite %s NAME", folder, folder)


@app.command()
def invite(
    folder: Folder,
    name: Name,
    out: Annotated[
        Path | None, typer.Option(help="The file to write (default: NAME.toml).")
    ] = None,
    days: Annotated[float, typer.Option(min=0, max=365, help="Until the token expires.")] = 7,
    host: Annotated[str | None, typer.Option(help="Which of the server's hosts to give.")] = None,
) -> None:
    """Write the one file that an airline needs to join."""
    out = out or Path(f"{name}.toml")
    Home.open(folder).invite(name, out, timedelta(days=days), host=host)
    log.info("wrote %s; send it privately: its token works once, for %g days", out, days)


@app.command()
def nodes(folder: Folder) -> None:
    """List who is invited, enrolled, online or revoked."""
    states = Home.open(folder).states()
    for name, state in states.items():
        print(f"{name:<{max(map(len, states))}}  {state}")
    if not states:
        log.info("no one is invited yet")


@app.command()
def revoke(folder: Folder, name: Name) -> None:
    """Shut a node out, at once if the server is running."""
    Home.open(folder).membership.revoke(name)
    log.info("revoked %s", name)


@app.command()
def renew(
    folder: Folder, host: Annotated[list[str] | None, typer.Option(help=_HOST_HELP)] = None
) -> None:
    """Issue a new server certificate, for new hosts if given. Nodes need do nothing."""
    Home.open(folder).renew(_hosts(host))
    log.info("renewed; the server uses the new certificate from its next start")


@app.command(cls=GroupedHelp)
@with_run_options
@with_data_options
@with_dashboard_options
def server(
    options: RunOptions,
    reading: DataOptions,
    site: Site | None,
    folder: Folder,
    out: Out,
    data: OptionalDataPath = None,
    test: TestPath = None,
    resume: Resume = False,
    start_or_resume: StartOrResume = False,
    every: Every = None,
) -> None:
    """Coordinate nodes on other machines: for one run, or with --every for run after run."""
    interval = parse_interval(every) if every else None
    if resume and (interval or start_or_resume):
        raise ConfigError("--every and --start-or-resume go on by themselves; leave out --resume")
    home = Home.open(folder)
    home.check_ready()

    # A server trains on nothing, so its other data options are of the test data too.
    shared, labelled = (reading.source(path) if path else None for path in (data, test))
    labelled = reading.test(test) if reading.test_events else labelled
    planner = Planner(home, options, shared, labelled, scheduled=bool(interval))
    if interval:
        planner.check_schedule(out)
        service = Service(history=out, every=interval)
        serve = partial(host_schedule, service, planner.start_or_resume)
    else:
        job = planner.start_or_resume(out) if start_or_resume else planner.job(out, resume=resume)
        serve = partial(host, job)
    garbage.settle()
    with listen(home.settings.bind, home.settings.port) as sock:
        log.info("listening for nodes on %s port %d", home.settings.bind, home.settings.port)
        serve(home, sock, site)
