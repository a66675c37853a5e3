"""A node's one config file: the invitation, with the airline's data path and policy added."""

import os
from pathlib import Path

from pydantic import Field

from fedphm.document import Document, validate
from fedphm.errors import ConfigError
from fedphm.io.formats import upgrade
from fedphm.io.toml import read_toml
from fedphm.protocol.enrolment import NodeName, ServerAccess
from fedphm.source import Source
from fedphm_client.policy import Policy


class NodeConfig(Document):
    name: NodeName
    folder: Path
    """Holds the node's key, its ledger, and each run's model."""
    server: ServerAccess | None = None
    """Absent under stock Flower, which makes the connection itself."""
    data: Source
    policy: Policy = Field(default_factory=Policy)

    def run_folder(self, run: str) -> Path:
        return self.folder / "runs" / run


def read_node_config(
    path: Path, *, data: Path | str | None = None, folder: Path | None = None
) -> NodeConfig:
    """Paths in the file are relative to the file. `data` and `folder` override it."""
    values = upgrade("node config", read_toml(path), path)

    def place(key: str) -> str:
        return f"{path}: {key}"

    table = values.get("data", {})
    table = dict(table) if isinstance(table, dict) else {"path": table}
    # The variable comes last: it may be set for other commands, and the file is this node's own.
    if data or not table.get("path"):
        if not (data := data or os.environ.get("FEDPHM_DATA")):
            raise ConfigError(f'{path} names no data: add [data] with path = "…", or pass --data')
        table["path"] = validate(Source, {"path": data}, lambda _: "--data").resolved(Path()).path
    values["data"] = validate(Source, table, lambda key: place(f"data.{key}")).resolved(path.parent)
    named = values.get("folder", f"{path.stem}.node")
    values["folder"] = folder or (
        path.parent / Path(named).expanduser() if isinstance(named, str) else named
    )
    return validate(NodeConfig, values, place)
