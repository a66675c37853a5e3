"""Commands that get or make data."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from fedphm.errors import ConfigError
from fedphm.files import write_whole
from fedphm.source import Source, mark_simulated
from fedphm.tasks import load_task, parse_config
from fedphm_cli.columns import Columns, column_map
from fedphm_cli.options import Data, RunToFailure, Subset

log = logging.getLogger(__name__)
app = typer.Typer(
    help="Get NASA's files, simulate data, or cut it into per-node files.", no_args_is_help=True
)


def check_new(folder: Path) -> None:
    if folder.is_file() or any(folder.glob("*")):
        raise ConfigError(f"{folder} is not an empty folder; choose another --out")


@app.command()
def fetch(
    out: Annotated[Path | None, typer.Option(help="The folder (default: the cache).")] = None,
    url: Annotated[str | None, typer.Option(help="Another mirror of CMAPSSData.zip.")] = None,
) -> None:
    """Download and verify NASA's C-MAPSS files, and print their folder."""
    from fedphm.cache import cache_folder
    from fedphm.rul import cmapss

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
    check_new(out)
    load_task(parse_config({"task": task}, "--{}".format)).simulate(out, size=size, seed=seed)
    log.info("wrote SIMULATED data to %s", out)


@app.command()
def split(
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder to make.")],
    subset: Subset = None,
    nodes: Annotated[int, typer.Option(help="Files to write.")] = 4,
    partition: Annotated[str, typer.Option(help="modulo or lifespan.")] = "modulo",
    run_to_failure: RunToFailure = None,
    column: Columns = None,
) -> None:
    """Cut a fleet's training file into a CSV file for each node, with a `failed` column."""
    check_new(out)
    config = parse_config({"nodes": nodes, "partition": partition}, "--{}".format)

    from fedphm.rul.splitting import split_fleet
    from fedphm.sheets import csv_chunks

    source = Source(
        path=data, subset=subset, run_to_failure=run_to_failure, columns=column_map(column)
    )
    shares = split_fleet(source, config.partition, config.nodes)
    out.mkdir(parents=True, exist_ok=True)
    if source.simulated:
        mark_simulated(out)
    for index, share in enumerate(shares):
        file = out / f"node-{index}.csv"
        write_whole(file, b"".join(csv_chunks(share)))
        mark = " (SIMULATED)" * source.simulated
        log.info("%s: %d engines, %d rows%s", file, share["unit"].nunique(), len(share), mark)
