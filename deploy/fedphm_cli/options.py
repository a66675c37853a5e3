"""Run options on the command line, made from the pydantic fields that define them.

A flag beats a `FEDPHM_*` variable, which beats `--config`, which beats `server.toml`.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from click.core import ParameterSource
from pydantic.fields import FieldInfo

from fedphm.config import RunConfig
from fedphm.documents import read_toml
from fedphm.logs import configure_logging
from fedphm.source import Source
from fedphm.tasks import TASKS, parse_config


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def _set_log_format(log_format: LogFormat) -> LogFormat:
    configure_logging(log_format.value)
    return log_format


Data = Annotated[Path, typer.Option("--data", envvar="FEDPHM_DATA", help="A data file or folder.")]
MaybeData = Annotated[
    Path | None, typer.Option("--data", envvar="FEDPHM_DATA", help="A data file or folder.")
]
Subset = Annotated[
    str | None, typer.Option(envvar="FEDPHM_SUBSET", help="Which C-MAPSS set in the folder: FD004.")
]
Test = Annotated[Path | None, typer.Option(help="Labelled test data, in place of --data's own.")]
Out = Annotated[Path, typer.Option(help="The run folder to make.")]
Resume = Annotated[
    bool, typer.Option("--resume", envvar="FEDPHM_RESUME", help="Go on with the run in --out.")
]
Dashboard = Annotated[
    str | None,
    typer.Option(
        envvar="FEDPHM_DASHBOARD",
        metavar="HOST:PORT|off",
        help="Where to serve the live page (default: 127.0.0.1:9093, or a free port).",
    ),
]
DashboardNames = Annotated[
    str | None,
    typer.Option(
        envvar="FEDPHM_DASHBOARD_NAMES",
        metavar="NAME,...",
        help="Further host names that the live page answers to.",
    ),
]
Logs = Annotated[
    LogFormat,
    typer.Option(
        "--log-format", envvar="FEDPHM_LOG_FORMAT", callback=_set_log_format, help="How to log."
    ),
]
RunToFailure = Annotated[
    bool | None,
    typer.Option(
        "--run-to-failure/--not-run-to-failure",
        envvar="FEDPHM_RUN_TO_FAILURE",
        show_default=False,
        help="Whether every history ends in a failure, for a file with no `failed` column.",
    ),
]


def source(path: Path | None, subset: str | None = None, **settings: Any) -> Source | None:
    return Source(path=path, subset=subset, **settings) if path else None


@dataclass(frozen=True)
class RunOptions:
    """The options that the user gave, and where each was given."""

    values: Mapping[str, Any]
    places: Mapping[str, str]

    @classmethod
    def from_table(cls, table: Mapping[str, Any], place: str) -> "RunOptions":
        values = {key.replace("-", "_"): value for key, value in table.items()}
        return cls(values, {key: f"{place}: {key}" for key in values})

    def over(self, weaker: "RunOptions") -> "RunOptions":
        return RunOptions({**weaker.values, **self.values}, {**weaker.places, **self.places})

    def resolve(self, defaults: Mapping[str, Any] | None = None) -> RunConfig:
        values = {**(defaults or {}), **self.values}
        return parse_config(values, lambda key: self.places.get(key, key))


def _fields() -> dict[str, FieldInfo]:
    fields = dict(RunConfig.model_fields)
    for entry in TASKS.values():
        fields |= {n: f for n, f in entry.config.model_fields.items() if n not in fields}
    return fields


def _parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    """Values stay text here, so that pydantic checks a flag and a TOML key in the same way."""
    flag, switch = name.replace("_", "-"), field.annotation is bool
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    recipes = [recipe for entry in TASKS.values() for recipe in entry.config.recipes.values()]
    default = "by model" if any(name in recipe for recipe in recipes) else field.default
    shown = (
        "" if switch or default is None or isinstance(default, tuple) else f" [default: {default}]"
    )
    option = typer.Option(
        f"--{flag}/--no-{flag}" if switch else f"--{flag}",
        envvar=f"FEDPHM_{name.upper()}",
        show_envvar=False,
        show_default=False,
        metavar="|".join(choices) or (None if switch else "VALUE"),
        help=f"{field.description}{shown}",
    )
    kind = Annotated[bool | None, option] if switch else Annotated[str | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)


def with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every run option, and hand them to it as its `options` argument."""
    fields = _fields()

    def shared(
        *,
        context: typer.Context,
        config: Annotated[
            Path | None, typer.Option(envvar="FEDPHM_CONFIG", help="A TOML file of run options.")
        ] = None,
        log_format: Logs = LogFormat.TEXT,
        **arguments: Any,
    ) -> None:
        given = {name: value for name in fields if (value := arguments.pop(name)) is not None}
        places = {
            name: f"FEDPHM_{name.upper()}={value}"
            if context.get_parameter_source(name) == ParameterSource.ENVIRONMENT
            else f"--{name.replace('_', '-')} {value}"
            for name, value in given.items()
        }
        options = RunOptions(given, places)
        if config:
            options = options.over(RunOptions.from_table(read_toml(config), str(config)))
        command(options=options, **arguments)

    parameters = [
        *(p for p in inspect.signature(command).parameters.values() if p.name != "options"),
        *(p for p in inspect.signature(shared).parameters.values() if p.name != "arguments"),
        *(_parameter(name, field) for name, field in fields.items()),
    ]
    functools.update_wrapper(shared, command)
    shared.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    shared.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return shared
