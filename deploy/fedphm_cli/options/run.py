"""Run options on the command line, made from the pydantic fields that define them.

A flag beats a `FEDPHM_*` variable, which beats `--config`, which beats `server.toml`.
"""

import inspect
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from click.core import ParameterSource
from pydantic.fields import FieldInfo

from fedphm.config import YEAR, RunConfig
from fedphm.errors import ConfigError
from fedphm.io.toml import read_toml
from fedphm.logs import configure_logging
from fedphm.registry import TASKS, parse_config
from fedphm_cli.options.groups import option_group

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def _set_log_format(log_format: LogFormat) -> LogFormat:
    configure_logging(log_format.value)
    return log_format


Out = Annotated[Path, typer.Option(help="The run folder to make.")]
Resume = Annotated[
    bool, typer.Option("--resume", envvar="FEDPHM_RESUME", help="Go on with the run in --out.")
]
StartOrResume = Annotated[
    bool,
    typer.Option("--start-or-resume", help="Go on with the run in --out, or start it if none has."),
]
Every = Annotated[
    str | None,
    typer.Option(
        envvar="FEDPHM_EVERY",
        metavar="INTERVAL",
        help="Stay up, and run at this interval, such as 30d or 12h, in folders under --out.",
    ),
]
Logs = Annotated[
    LogFormat,
    typer.Option(
        "--log-format", envvar="FEDPHM_LOG_FORMAT", callback=_set_log_format, help="How to log."
    ),
]


def parse_interval(text: str) -> timedelta:
    match = re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?)\s*([smhdw])\s*", text)
    seconds = float(match[1]) * _SECONDS[match[2]] if match else 0
    if not 1 <= seconds <= 10 * YEAR:
        raise ConfigError(
            f"--every {text}: give a number and s, m (minutes), h, d or w, such as 30d, "
            "between a second and ten years"
        )
    return timedelta(seconds=seconds)


@dataclass(frozen=True)
class RunOptions:
    """The options that the user gave, and where each was given."""

    values: Mapping[str, Any]
    places: Mapping[str, str]

    @classmethod
    def from_table(cls, table: Mapping[str, Any], place: str) -> RunOptions:
        values = {key.replace("-", "_"): value for key, value in table.items()}
        return cls(values, {key: f"{place}: {key}" for key in values})

    def over(self, weaker: RunOptions) -> RunOptions:
        return RunOptions({**weaker.values, **self.values}, {**weaker.places, **self.places})

    def only(self, names: Container[str]) -> RunOptions:
        return RunOptions({k: v for k, v in self.values.items() if k in names}, self.places)

    def resolve(self, defaults: Mapping[str, Any] | None = None) -> RunConfig:
        values = {**(defaults or {}), **self.values}
        return parse_config(values, lambda key: self.places.get(key, key))


def _parameter(name: str, field: FieldInfo, panel: str) -> inspect.Parameter:
    """Values stay text here, so that pydantic checks a flag and a TOML key in the same way."""
    flag, switch = name.replace("_", "-"), field.annotation is bool
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    option = typer.Option(
        f"--{flag}/--no-{flag}" if switch else f"--{flag}",
        envvar=f"FEDPHM_{name.upper()}",
        show_envvar=False,
        show_default=False,
        metavar="|".join(choices) or (None if switch else "VALUE"),
        help=field.description,
        rich_help_panel=panel,
    )
    kind = Annotated[bool | None, option] if switch else Annotated[str | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)


def _read(
    context: typer.Context,
    config: Annotated[
        Path | None, typer.Option(envvar="FEDPHM_CONFIG", help="A TOML file of run options.")
    ] = None,
    log_format: Logs = LogFormat.TEXT,
    **flags: Any,
) -> RunOptions:
    given = {name: value for name, value in flags.items() if value is not None}
    places = {
        name: f"FEDPHM_{name.upper()}={value}"
        if context.get_parameter_source(name) == ParameterSource.ENVIRONMENT
        else f"--{name.replace('_', '-')} {value}"
        for name, value in given.items()
    }
    in_file = RunOptions.from_table(read_toml(config) if config else {}, str(config))
    return RunOptions(given, places).over(in_file)


with_run_options = option_group(
    "options",
    _read,
    *(_parameter(name, field, "Training") for name, field in RunConfig.model_fields.items()),
    *(
        _parameter(name, field, f"With --task {task}")
        for task, config in TASKS.items()
        for name, field in config.model_fields.items()
        if name not in RunConfig.model_fields
    ),
)
