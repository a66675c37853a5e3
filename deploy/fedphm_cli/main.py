"""The command's entry point, and the one place where an error becomes a message and a status."""

import atexit
import logging
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from fedphm import __version__
from fedphm.errors import is_expected, message_of
from fedphm.logs import configure_logging
from fedphm_cli import garbage, imports
from fedphm_cli.commands import (
    airline,
    check,
    compare,
    compose,
    data,
    fleet,
    gear,
    operator,
    predict,
    report,
    run,
)
from fedphm_cli.help import CommandsByReader, use_plain_help

log = logging.getLogger(__name__)

use_plain_help()
app = typer.Typer(
    cls=CommandsByReader,
    help="Federated prognostics for fleets, on Flower.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (run, predict, compare, report, gear, operator, check, airline, fleet, compose):
    app.add_typer(commands.app)
app.add_typer(data.app, name="data")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fedphm {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    configure_logging()


def execute() -> int:
    """Run the command line, and return its exit status."""
    # A stop request unwinds like Ctrl-C, so that node processes and locks are cleaned up.
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    garbage.defer()
    imports.defer_unused()
    try:
        try:
            app(prog_name="fedphm")
        finally:
            if sys.stdout:  # a service may have been started without one
                with suppress(BrokenPipeError):  # as after `| head`
                    sys.stdout.flush()
    except SystemExit as ending:  # Typer's way to end, well or badly
        return int(ending.code or 0)
    except Exception as error:
        if not is_expected(error):
            raise
        log.error("%s", message_of(error))
    return 1


def main() -> None:
    status = execute()
    # Python would go on to take torch and pandas apart, which is a quarter of a second for nothing.
    atexit._run_exitfuncs()
    os._exit(status)
