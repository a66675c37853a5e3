"""The models that a node has been given, and whether its data is still what they trained on."""

import json
from datetime import datetime
from pathlib import Path

from fedphm.errors import DataError
from fedphm.model_file import MODEL_FILE
from fedphm_client.config import NodeConfig
from fedphm_client.ledger import LEDGER


def latest_model(node: NodeConfig) -> Path:
    if not (models := list(node.run_folder("*").parent.glob(f"*/{MODEL_FILE}"))):
        raise DataError(f"{node.folder} holds no model; take part in a run first, or name a model")
    return max(models, key=lambda path: path.stat().st_mtime)


def check_unchanged(node: NodeConfig, model: Path) -> None:
    """Other data is split otherwise, and the model would be scored on what it trained on."""
    model = (model / MODEL_FILE if model.is_dir() else model).resolve()
    began = _first_sent(node, run=model.parent.name) or model.stat().st_mtime
    for file in (node.data.path, *node.data.path.rglob("*")):
        if file.is_file() and file.stat().st_mtime > began:
            raise DataError(
                f"{file} has changed since the run began, so the part that was withheld from "
                "training is no longer known; pass --test with data that no node trained on"
            )


def _first_sent(node: NodeConfig, run: str) -> float | None:
    if not (node.folder / LEDGER).exists():
        return None
    with (node.folder / LEDGER).open(encoding="utf-8") as lines:
        first = next((line for line in lines if f'"run": {json.dumps(run)}' in line), None)
    return datetime.fromisoformat(json.loads(first)["time"]).timestamp() if first else None
