"""The options of every command that reads data, which `[data]` holds in a node's config."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fedphm.document import validate
from fedphm.errors import ConfigError
from fedphm.io.toml import read_toml
from fedphm.source import Source
from fedphm_cli.options.groups import option_group

_DATA = typer.Option("--data", envvar="FEDPHM_DATA", help="A data file or folder.")
# Text and not `Path`, which would collapse the slashes of a URL.
DataPath = Annotated[str, _DATA]
OptionalDataPath = Annotated[str | None, _DATA]
DataArgument = Annotated[str, typer.Argument(metavar="DATA", help="A file, folder or SQL URL.")]
TestPath = Annotated[str | None, typer.Option(help="Labelled test data, in place of --data's own.")]

_option = partial(typer.Option, rich_help_panel="Data")


@dataclass(frozen=True)
class DataOptions:
    subset: Annotated[
        str | None, _option(envvar="FEDPHM_SUBSET", help="Which C-MAPSS set in the folder: FD004.")
    ] = None
    run_to_failure: Annotated[
        bool | None,
        _option(
            "--run-to-failure/--not-run-to-failure",
            envvar="FEDPHM_RUN_TO_FAILURE",
            show_default=False,
            help="Whether every history ends in a failure, for a file with no `failed` column.",
        ),
    ] = None
    column: Annotated[
        list[str] | None,
        _option(
            "--column",
            "--columns",
            metavar="NAME=YOURS|NODE.toml",
            help="Your file's name for a column, such as unit=ESN, or a node's config. Repeatable.",
        ),
    ] = None

    def source(self, path: Path | str) -> Source:
        columns, ending = _column_map(self.column), self.run_to_failure
        return Source(path=path, subset=self.subset, run_to_failure=ending, columns=columns)

    def test(self, path: Path | str | None) -> Source | None:
        """What is said of how training histories end is not said of a test set beside them."""
        return replace(self, run_to_failure=None).source(path) if path else None


with_data_options = option_group("reading", DataOptions)


def _column_map(given: list[str] | None) -> dict[str, str]:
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
