"""The command that lays runs over each other."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from fedphm.errors import ConfigError
lazy from fedphm.io.atomic import write_atomically
lazy from fedphm_server.dashboard.files import OPERATOR_PAGE, REPORT
lazy from fedphm_server.dashboard.pages.overlay import overlay
lazy from fedphm_server.run_folder import CHECKPOINT

log = logging.getLogger(__name__)
app = typer.Typer()


@app.command()
def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders.")],
    out: Annotated[Path, typer.Option(help="The page to write.")] = Path("runs.html"),
) -> None:
    """Lay the curves of several runs over each other, in one HTML file."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"--out {out}: give a file name that ends in .html")
    if out.name in (REPORT, OPERATOR_PAGE) and out.with_name(CHECKPOINT).exists():
        raise ConfigError(f"--out {out} is that run's own report; choose another name")
    write_atomically(out, overlay(runs))
    log.info("wrote %s", out, extra={"link": out})
