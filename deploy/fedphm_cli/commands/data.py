"""Commands that get or make data."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from fedphm.errors import ConfigError
from fedphm.io.atomic import write_atomically
from fedphm.registry import load_task, parse_config
from fedphm.source import mark_simulated
from fedphm_cli.options.data import DataOptions, DataPath, with_data_options
lazy from fedphm.io.cache import cache_folder
lazy from fedphm.io.csv_export import csv_chunks
lazy from fedphm.rul.data import cmapss
lazy from fedphm.rul.data.simulator import ENGINES
lazy from fedphm.rul.data.simulator.records import simulate_records
lazy from fedphm.rul.data.split import split_records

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
    print(cmapss.fetch(out or cache_folder() / "cmapss", [url] if url else cmapss.MIRRORS))


@app.command()
def simulate(
    out: Annotated[Path, typer.Option(help="The folder to make.")],
    task: Annotated[str, typer.Option(help="rul or gear.")] = "rul",
    size: Annotated[
        int | None, typer.Option("--size", "--engines", min=1, help="Engines, or recordings.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    trouble: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Write CSV files with a real fleet's trouble, such as placeholders. Repeatable.",
        ),
    ] = None,
) -> None:
    """Make a fleet or a gearbox in the public data's format, marked as simulated."""
    check_new(out)
    config = parse_config({"task": task}, "--{}".format)
    if not trouble:
        load_task(config).demo.simulate(out, size=size, seed=seed)
    elif task == "rul":
        simulate_records(*trouble, engines=size or ENGINES, seed=seed).write(out)
    else:
        raise ConfigError(f"--trouble is for fleets of engines; drop it, or drop --task {task}")
    log.info("wrote SIMULATED data to %s", out)


@app.command()
@with_data_options
def split(
    reading: DataOptions,
    data: DataPath,
    out: Annotated[Path, typer.Option(help="The folder to make.")],
    nodes: Annotated[int, typer.Option(help="Files to write.")] = 4,
    partition: Annotated[str, typer.Option(help="modulo or lifespan.")] = "modulo",
) -> None:
    """Cut a fleet's training file into a CSV file for each node, with a `failed` column."""
    check_new(out)
    config = parse_config({"nodes": nodes, "partition": partition}, "--{}".format)

    source = reading.source(data)
    shares = split_records(source, config.partition, config.nodes)
    out.mkdir(parents=True, exist_ok=True)
    if source.simulated:
        mark_simulated(out)
    for index, (share, events) in enumerate(shares):
        file = out / f"node-{index}.csv"
        write_atomically(file, b"".join(csv_chunks(share)))
        mark = " (SIMULATED)" * source.simulated
        log.info("%s: %d engines, %d rows%s", file, share["unit"].nunique(), len(share), mark)
        if len(events):
            file = out / f"node-{index}-events.csv"
            write_atomically(file, b"".join(csv_chunks(events)))
            log.info("%s: %d events, for that node's --events", file, len(events))
