"""The option that maps a file's column names, as `[data.columns]` does in a node's config."""

from pathlib import Path
from typing import Annotated

import typer

from fedphm.documents import read_toml, validate
from fedphm.errors import ConfigError
from fedphm.source import Source

Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        "--columns",
        metavar="NAME=YOURS|NODE.toml",
        help="Your file's name for a column, such as unit=ESN, or a node's config. Repeatable.",
    ),
]


def column_map(given: list[str] | None) -> dict[str, str]:
    columns: dict[str, str] = {}
    for entry in given or []:
        ours, _, theirs = entry.partition("=")
        if entry.endswith(".toml"):
            columns |= _from_node_config(Path(entry))
        elif ours.strip() and theirs.strip():
            columns[ours.strip()] = theirs.strip()
        else:
            raise ConfigError(f"--column {entry}: write NAME=YOURS, or name a node's .toml file")
    return columns


def _from_node_config(path: Path) -> dict[str, str]:
    data = read_toml(path).get("data")
    if not (isinstance(data, dict) and "columns" in data):
        raise ConfigError(f"{path} has no [data.columns] table; add one, or drop this option")
    table = {"path": path, "columns": data["columns"]}
    return validate(Source, table, lambda key: f"{path}: data.{key}").columns
