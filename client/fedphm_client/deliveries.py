"""The models that a node has been given, and which of them it has in use."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from fedphm import load_model
from fedphm.errors import ConfigError, DataError, FedphmError
from fedphm.io.atomic import exclusive, write_atomically
from fedphm.io.formats import FORMATS, upgrade
from fedphm.io.model_file import MODEL_FILE, ModelFile
from fedphm_client.config import NodeConfig
from fedphm_client.ledger import entries
lazy from fedphm_client.verdicts import judge  # which imports this module

log = logging.getLogger(__name__)

CHOICE_FILE = "models.json"
AUTOMATIC = "auto"
_LOCK_SECONDS = 30


class Verdict(BaseModel):
    accepted: bool
    basis: Literal["own", "federation", "none"] = Field(description="Whose engines decided.")
    reason: str


class Choice(BaseModel):
    """`models.json`. It changes before a new model's file appears, so none is used unjudged."""

    accepted: str | None = None
    """The run of the latest model that was accepted."""
    pinned: str | None = None
    verdicts: dict[str, Verdict] = Field(default_factory=dict)

    @property
    def in_use(self) -> str | None:
        return self.pinned or self.accepted


def model_path(node: NodeConfig, run: str) -> Path:
    return node.run_folder(run) / MODEL_FILE


def delivered_runs(node: NodeConfig) -> list[str]:
    """Oldest first."""
    models = node.run_folder("*").parent.glob(f"*/{MODEL_FILE}")
    return [path.parent.name for path in sorted(models, key=trained_at)]


def trained_at(model: Path) -> datetime:
    """A file's own time changes when it is copied, so it serves only if the model has no date."""
    with suppress(FedphmError):
        if date := ModelFile.read(model).provenance.date:
            return date
    return datetime.fromtimestamp(model.stat().st_mtime, UTC)


def read_choice(node: NodeConfig) -> Choice:
    path = node.folder / CHOICE_FILE
    if not path.exists():
        runs = delivered_runs(node)
        earlier = Verdict(accepted=True, basis="none", reason="no verdict on it was recorded")
        return Choice(accepted=runs[-1] if runs else None, verdicts=dict.fromkeys(runs, earlier))
    try:
        return Choice(**upgrade("model choice", json.loads(path.read_bytes()), path))
    except ValueError, TypeError:
        raise DataError(
            f"{path} is damaged; remove it, and choose a model with `fedphm models --use`"
        ) from None


def model_in_use(node: NodeConfig) -> Path:
    if not (run := read_choice(node).in_use):
        raise DataError(f"{node.folder} holds no model in use; take part in a run first")
    if not (path := model_path(node, run)).exists():
        raise DataError(f"{path} is gone; restore it, or choose another with `fedphm models --use`")
    return path


def keep_model(node: NodeConfig, run: str, content: bytes) -> None:
    """The file is kept whatever becomes of its verdict."""
    node.run_folder(run).mkdir(parents=True, exist_ok=True)
    # Without `models.json` the newest file counts as in use, so write that before the file appears.
    with suppress(FedphmError), _changing(node):  # a fault here is reported below
        pass
    write_atomically(path := model_path(node, run), content)
    log.info("run %s finished; the model is %s", run, path)
    try:
        judge_waiting(node)
    except Exception as error:
        log.error(
            "the model of run %s has no verdict, so it is not in use; `fedphm models` tries "
            "again: %s",
            *(run, error),
            exc_info=not isinstance(error, FedphmError),
        )


def judge_waiting(node: NodeConfig) -> None:
    """Give a verdict on each model that has none, against the one in use."""
    for run in delivered_runs(node):
        if run in (before := read_choice(node)).verdicts:
            continue
        verdict = _verdict(node, run, before.in_use)
        with _changing(node) as choice:
            choice.verdicts[run] = verdict
            choice.accepted = run if verdict.accepted else choice.accepted
        if not verdict.accepted:
            log.warning(
                "model %s is rejected, and %s stays in use: %s", run, choice.in_use, verdict.reason
            )
        elif choice.in_use != run:
            log.info(
                "model %s is accepted, but %s is pinned: %s", run, choice.in_use, verdict.reason
            )
        else:
            log.info("model %s is now in use: %s", run, verdict.reason)


def use(node: NodeConfig, wanted: str) -> None:
    """Pin the run whose id is or starts with `wanted`. `AUTOMATIC` lets verdicts choose again."""
    run, runs = None, delivered_runs(node)
    if wanted != AUTOMATIC:
        found = [wanted] if wanted in runs else [each for each in runs if each.startswith(wanted)]
        if len(found) != 1 or not wanted:
            choices = ", ".join([*runs, AUTOMATIC])
            raise ConfigError(f"--use {wanted}: that names no single model; give one of {choices}")
        load_model(model_path(node, run := found[0]))  # a damaged one is refused
    with _changing(node) as choice:
        choice.pinned = run
        if run and choice.accepted not in runs[runs.index(run) :]:
            choice.accepted = run  # a rejection that has been overruled stays so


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


def _verdict(node: NodeConfig, run: str, in_use: str | None) -> Verdict:
    try:
        new = load_model(model_path(node, run))
    except FedphmError as error:
        return Verdict(accepted=False, basis="none", reason=str(error))
    if in_use in (None, run):
        return Verdict(accepted=True, basis="none", reason="there is no other to compare it with")
    try:
        rival = load_model(model_path(node, str(in_use)))
    except FedphmError as error:
        return Verdict(accepted=True, basis="none", reason=f"the model in use is lost: {error}")

    return judge(new, rival, node.data)


@contextmanager
def _changing(node: NodeConfig) -> Iterator[Choice]:
    path = node.folder / CHOICE_FILE
    with exclusive(path.with_suffix(".lock"), f"{path} is being changed", wait=_LOCK_SECONDS):
        yield (choice := read_choice(node))
        stored = {"format": FORMATS["model choice"]} | choice.model_dump()
        write_atomically(path, json.dumps(stored, indent=2) + "\n")
