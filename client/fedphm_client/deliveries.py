"""The models that a node has been given, and whether its data is still what they trained on."""

import logging
from datetime import datetime
from pathlib import Path

from fedphm.errors import DataError
from fedphm.io.atomic import write_atomically
from fedphm.io.model_file import MODEL_FILE
from fedphm_client.config import NodeConfig
from fedphm_client.ledger import entries

log = logging.getLogger(__name__)


def keep_model(node: NodeConfig, run: str, content: bytes) -> None:
    folder = node.run_folder(run)
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / MODEL_FILE, content)
    log.info("run %s finished; the model is %s", run, folder / MODEL_FILE)


def latest_model(node: NodeConfig) -> Path:
    if not (models := list(node.run_folder("*").parent.glob(f"*/{MODEL_FILE}"))):
        raise DataError(f"{node.folder} holds no model; take part in a run first, or name a model")
    return max(models, key=lambda path: path.stat().st_mtime)


def check_unchanged(node: NodeConfig, model: Path) -> None:
    """Other data is split otherwise, and the model would be scored on what it trained on."""
    model = (model / MODEL_FILE if model.is_dir() else model).resolve()
    began = _first_sent(node, run=model.parent.name) or model.stat().st_mtime
    for file in node.data.files():
        if file.stat().st_mtime > began:
            raise DataError(
                f"{file} has changed since the run began, so the part that was withheld from "
                "training is no longer known; pass --test with data that no node trained on"
            )


def _first_sent(node: NodeConfig, run: str) -> float | None:
    first = next((entry for entry in entries(node.folder) if entry.get("run") == run), None)
    return datetime.fromisoformat(first["time"]).timestamp() if first else None
