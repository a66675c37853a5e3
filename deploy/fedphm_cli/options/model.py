"""The argument that names a model, or a node with its model in use, and the data to go with it."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from fedphm.errors import ConfigError
from fedphm.source import Source
from fedphm_cli.options.data import DataOptions
lazy from fedphm_client.config import read_node_config
lazy from fedphm_client.inputs import Inputs, find_model

ModelOrNode = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL|NODE.toml",
        help="A model.safetensors or its run folder, or a node's config for its model in use.",
    ),
]
# FEDPHM_DATA is not read here, since it must not take the place of a node's own data.
OtherData = Annotated[
    str | None, typer.Option("--data", help="A file, folder or SQL URL (default: the node's).")
]


def find_inputs(
    model: Path, reading: DataOptions, data: str | None, *, or_the_runs: bool = False
) -> Inputs:
    """With `or_the_runs`, a model that is given no data gets what its local run was given."""
    if model.suffix.lower() == ".toml":
        try:
            node = read_node_config(model)
        except ConfigError:  # it may name no data
            node = read_node_config(model, data=data)
        return Inputs(node, reading.over(node.data, data))
    if data := data or os.environ.get("FEDPHM_DATA"):
        return Inputs(model, reading.source(data))
    if not (file := find_model(model)).exists():
        raise ConfigError(f"{model} is no model, and holds none; train one with `fedphm demo`")
    if or_the_runs and (source := _data_of_run(file.parent, reading)):
        return Inputs(model, source)
    raise ConfigError(f"give the data to use {model} on, or a node's config in place of the model")


def _data_of_run(folder: Path, reading: DataOptions) -> Source | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        data = json.loads((folder / "summary.json").read_bytes())["data"]
        if Path(data["path"]).exists():
            return replace(reading, subset=reading.subset or data["subset"]).source(data["path"])
    return None
