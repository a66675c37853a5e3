"""The command that an airline runs."""

from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fedphm_cli import garbage
from fedphm_cli.options.run import LogFormat, Logs
lazy from fedphm_client.config import read_node_config
lazy from fedphm_client.node import check_start, serve
lazy from fedphm_client.worker import Worker

app = typer.Typer()

_NODE_WAIT = timedelta(days=90) // timedelta(seconds=1)


@app.command()
def node(
    config: Annotated[Path, typer.Argument(metavar="NAME.toml", help="Your invitation file.")],
    data: Annotated[str | None, typer.Option(help="Your data, in place of the file's.")] = None,
    folder: Annotated[
        Path | None, typer.Option(help="For the key, ledger and models (default: NAME.node).")
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Leave after one run.")] = False,
    wait: Annotated[
        float, typer.Option(min=0, help="Seconds that the server may be out of reach.")
    ] = _NODE_WAIT,
    log_format: Logs = LogFormat.TEXT,
) -> None:
    """Join a federation, and train on this machine's data."""
    read_config = partial(read_node_config, config, data=data, folder=folder)
    checked = read_config()
    check_start(checked)
    garbage.settle()
    serve(Worker(read_config), once=once, wait=wait)
