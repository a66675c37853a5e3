"""Commands that get or make data."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from fedphm.errors import ConfigError
from fedphm.tasks import load_task, parse_config

log = logging.getLogger(__name__)
app = typer.Typer(
    help="Get NASA's files, simulate data, or cut it into per-node files.", no_args_is_help=True
)


def _check_new(folder: Path) -> None:
    if folder.is_file() or any(folder.glob("*")):
        raise ConfigError(f"{folder} is not an empty folder; choose another --out")


@app.command()
def fetch(
    out: Annotated[Path | None, typer.Option(help="The folder (default: the cache).")] = None,
    url: Annotated[str | None, typer.Option(help="Another mirror of CMAPSSData.zip.")] = None,
) -> None:
    """Download and verify NASA's C-MAPSS files, and print their folder."""
    from fedphm.rul import cmapss
    from fedphm_cli.jobs import cache_folder

    print(cmapss.fetch(out or cache_folder() / "cmapss", [url] if url else cmapss.MIRRORS))


@app.command()
def simulate(
    out: Annotated[Path, typer.Option(help="The folder to make.")],
    task: Annotated[str, typer.Option(help="rul or gear.")] = "rul",
    size: Annotated[
        int | None, typer.Option("--size", "--engines", min=1, help="Engines, or recordings.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Make a fleet or a gearbox in the public data's format, marked as simulated."""
    _check_new(out)
    load_task(parse_config({"task": task}, "--{}".format)).simulate(out, size=size, seed=seed)
    log.info("wrote SIMULATED data to %s", out)
