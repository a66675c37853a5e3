"""The command with which an airline looks at its data before it joins."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import numpy as np
lazy import tomli_w

from fedphm.errors import DataError
from fedphm.io.parallel import progress_bars
from fedphm.logs import shows_progress
from fedphm.registry import parse_config
from fedphm.source import Source
from fedphm.views.text import markdown_table, printable
from fedphm_cli.options.data import DataOptions, with_data_options
lazy from fedphm.gear.data.manifest import check_kind, read_manifest
lazy from fedphm.rul.check import DataReport, check_records
lazy from fedphm_client.config import read_node_config

app = typer.Typer()


@app.command()
@with_data_options
def check(
    reading: DataOptions,
    data: Annotated[
        str,
        typer.Argument(metavar="DATA|NODE.toml", help="A file, folder, SQL URL or node config."),
    ],
    settings: Annotated[
        str | None, typer.Option(help="The federation's settings, with commas (default: guessed).")
    ] = None,
    sensors: Annotated[
        str | None, typer.Option(help="The federation's sensors, with commas (default: guessed).")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show what your data holds and what is wrong with it. Sends nothing."""
    source = (
        reading.over(read_node_config(Path(data)).data)
        if data.endswith(".toml")
        else reading.source(data)
    )
    given = {"settings": settings, "sensors": sensors}
    named = {key: value for key, value in given.items() if value is not None}
    config: Any = parse_config(named, "--{}".format)
    logging.getLogger("fedphm.rul.data.records.readings").setLevel(logging.ERROR)  # in the table

    with progress_bars(shows_progress()):
        report = check_records(source, config, guess=not named)
    if report.refusal and report.failures is None and (gear := _gear_summary(source)):
        print(json.dumps(gear, indent=2) if as_json else _gear_text(gear))
        return
    print(json.dumps(asdict(report), indent=2) if as_json else _text(report), end="\n" * as_json)
    if report.refusal:
        raise DataError(f"as it stands, training would be refused: {report.refusal}")


def _text(report: DataReport) -> str:
    parts = [_counts(report), _columns(report)] if report.rows else []
    parts.append("\n".join(f"- {printable(finding)}" for finding in report.findings))
    if overhauls := report.suspected_overhauls:
        rows = [(overhaul.unit, overhaul.at) for overhaul in overhauls]
        parts.append(markdown_table(["Engine", "Reads like new from"], rows))
    if report.rows or "columns" in report.data:
        parts.append(f"For your node's config:\n\n{tomli_w.dumps({'data': report.data}).strip()}")
    if report.sensors:
        run = tomli_w.dumps({"run": {"settings": report.settings, "sensors": report.sensors}})
        parts.append(f"To tell the operator, for the server's config:\n\n{run.strip()}")
    if not report.refusal:
        parts.append("Training would accept this data.")
    return "\n".join(f"{part}\n" for part in parts if part)


def _counts(report: DataReport) -> str:
    failures = "not stated" if report.failures is None else f"{report.failures:,}"
    lines = [
        printable(report.name) + " (SIMULATED)" * report.simulated,
        f"Rows: {report.rows:,}. Engines: {report.engines:,}. Lives: {report.lives:,}. "
        f"Failures: {failures}. Maintenance events: {report.maintenance:,}.",
    ]
    for title, ages in (("Failed at", report.lifetimes), ("Last seen unfailed at", report.ages)):
        if ages:
            lines.append(
                f"{title} {ages['shortest']:,.0f} to {ages['longest']:,.0f} {report.counted_in}, "
                f"median {ages['median']:,.0f}."
            )
    return "\n".join(lines)


def _columns(report: DataReport) -> str:
    header = ["Column", "Role", "Lowest", "Highest", "Gaps", "Placeholders", "Stuck stretches"]
    rows = [
        (
            *(printable(column.name), column.role),
            *(None if value is None else f"{value:.6g}" for value in (column.low, column.high)),
            *(column.gaps, column.placeholders, column.stuck_stretches),
        )
        for column in report.columns
        if column.role != "unused"
    ]
    unused = [
        printable(f"Not used: {column.name}: {column.why_unused}")
        for column in report.columns
        if column.role == "unused"
    ]
    return "\n".join([markdown_table(header, rows), *unused])


def _gear_summary(source: Source) -> dict[str, Any] | None:
    """None unless the data is a gearbox's."""
    try:
        check_kind(source)
    except DataError:
        return None
    summary = {"name": source.name, "simulated": source.simulated, "task": "gear"}
    config: Any = parse_config({"task": "gear"})
    try:
        manifest = read_manifest(source, config, labelled=True)
    except DataError as error:  # the operator's options name the columns and the levels
        return summary | {"levels": {}, "findings": [f"Under default options: {error}"]}
    levels, counts = np.unique(manifest.level, return_counts=True)
    return summary | {
        "levels": dict(zip(map(str, levels), counts.tolist(), strict=True)),
        "findings": ["Only the listing was checked. The signals are read when a run starts."],
    }


def _gear_text(gear: dict[str, Any]) -> str:
    title = f"{gear['name']}{' (SIMULATED)' * gear['simulated']} is gear data."
    levels = gear["levels"] and markdown_table(["Level", "Recordings"], gear["levels"].items())
    return "\n\n".join(filter(None, [printable(title), levels, *map(printable, gear["findings"])]))
