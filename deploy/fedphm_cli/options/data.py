"""The options of every command that reads data, which `[data]` holds in a node's config."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from fedphm.document import validate
from fedphm.errors import ConfigError
from fedphm.io.toml import read_toml
from fedphm.source import Source
from fedphm_cli.options.groups import option_group

_DATA = typer.Option("--data", envvar="FEDPHM_DATA", help="A file, folder or SQL URL.")
# Text and not `Path`, which would collapse the slashes of a URL.
DataPath = Annotated[str, _DATA]
OptionalDataPath = Annotated[str | None, _DATA]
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
    query: Annotated[
        str | None, _option(metavar="SQL", help="For a database: a SELECT, or a table's name.")
    ] = None
    sheet: Annotated[str | None, _option(metavar="NAME", help="Which sheet of a workbook.")] = None
    date_order: Annotated[
        str | None, _option(metavar="dmy|mdy|ymd", help="For dates such as 01/02/2024.")
    ] = None
    missing: Annotated[
        list[str] | None,
        _option(metavar="CODE", help="A code for a missing reading, such as -9999. Repeatable."),
    ] = None
    valid: Annotated[
        list[str] | None,
        _option(metavar="NAME=LOW:HIGH", help="Readings outside it are missing. Repeatable."),
    ] = None
    age_from: Annotated[
        str | None,
        _option(
            metavar="cycle|first-row",
            help="Whether an engine whose history starts late is that old, or new.",
        ),
    ] = None
    events: Annotated[
        str | None, _option(metavar="DATA", help="A table of failures, overhauls and maintenance.")
    ] = None
    events_query: Annotated[
        str | None, _option(metavar="SQL", help="As --query, for the events.")
    ] = None
    events_sheet: Annotated[
        str | None, _option(metavar="NAME", help="As --sheet, for the events.")
    ] = None
    event_column: Annotated[
        list[str] | None,
        _option(metavar="NAME=YOURS", help="Where the events' name is not --column's. Repeatable."),
    ] = None
    event_name: Annotated[
        list[str] | None,
        _option(
            metavar="YOURS=KIND",
            help="Your word for a failure, overhaul or maintenance. Repeatable.",
        ),
    ] = None
    test_events: Annotated[
        str | None, _option(metavar="DATA", help="The events of --test, where a command has that.")
    ] = None

    def source(self, path: Path | str) -> Source:
        return validate(Source, {"path": path} | self._given(), _flag)

    def test(self, path: Path | str | None) -> Source | None:
        """What is said of how training histories end is not said of a test set beside them."""
        if not path:
            return None
        own = replace(self, events=self.test_events, events_query=None, events_sheet=None)
        return own.source(path).at(path)

    def over(self, configured: Source, path: Path | str | None = None) -> Source:
        """A node's `[data]`, with what the command line adds or changes."""
        values = dict(configured.at(path) if path else configured)
        if self.events:
            values |= {"events_query": None, "events_sheet": None}
        for key, value in self._given().items():
            values[key] = values[key] | value if isinstance(value, dict) else value
        return validate(Source, values, _flag)

    def _given(self) -> dict[str, Any]:
        ranges = _pairs("--valid", "NAME=LOW:HIGH", self.valid)
        values = {key: value for key, value in vars(self).items() if key in Source.model_fields} | {
            "columns": _column_map(self.column),
            "valid": {column: _range(column, text) for column, text in ranges.items()},
            "event_columns": _pairs("--event-column", "NAME=YOURS", self.event_column),
            "event_names": _pairs("--event-name", "YOURS=KIND", self.event_name),
        }
        return {key: value for key, value in values.items() if value or value is False}


with_data_options = option_group("reading", DataOptions)


def _flag(key: str) -> str:
    name = key.partition(".")[0]
    return {"path": "the data", "event_names": "--event-name"}.get(
        name, f"--{name.replace('_', '-')}"
    )


def _pairs(flag: str, form: str, given: list[str] | None) -> dict[str, str]:
    pairs = {}
    for entry in given or []:
        left, _, right = map(str.strip, entry.partition("="))
        if not (left and right):
            raise ConfigError(f"{flag} {entry}: write {form}")
        pairs[left] = right
    return pairs


def _range(column: str, text: str) -> tuple[float, float]:
    try:
        low, high = text.split(":")
        return float(low or "-inf"), float(high or "inf")
    except ValueError:
        raise ConfigError(f"--valid {column}={text}: write NAME=LOW:HIGH") from None


def _column_map(given: list[str] | None) -> dict[str, str]:
    columns: dict[str, str] = {}
    for entry in given or []:
        if entry.endswith(".toml"):
            columns |= _from_node_config(Path(entry))
        else:
            columns |= _pairs("--column", "NAME=YOURS, or name a node's .toml file", [entry])
    return columns


def _from_node_config(path: Path) -> dict[str, str]:
    data = read_toml(path).get("data")
    if not (isinstance(data, dict) and "columns" in data):
        raise ConfigError(f"{path} has no [data.columns] table; add one, or drop this option")
    table = {"path": path, "columns": data["columns"]}
    return validate(Source, table, lambda key: f"{path}: data.{key}").columns
