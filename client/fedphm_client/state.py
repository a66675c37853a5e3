"""`state.json`: the node's part in the current run, for the airline's own page."""

import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from fedphm.errors import FedphmError
from fedphm.io.atomic import write_atomically

STATE_FILE = "state.json"
CONTACT_FILE = "last-contact"
"""Touched whenever the node has heard from the server or tried to, for health checks."""
_SILENCE = 60  # seconds without a touch, after which the node's process has ended

Stage = Literal["idle", "preparing", "training", "closing", "finished", "abandoned", "left out"]


class NodeState(BaseModel):
    connected: bool = False
    updated: datetime | None = None
    run: str | None = None
    stage: Stage = "idle"
    round: int = 0
    rounds: int = 0
    secure: bool | None = None
    refusal: str | None = None
    """The latest in this run, with the detail that stays on this machine."""


def read_state(folder: Path) -> NodeState:
    """From the node's folder. One that has never run is idle."""
    state, alive = NodeState(), False
    with suppress(OSError, ValueError):
        state = NodeState.model_validate_json((folder / STATE_FILE).read_bytes())
        alive = time.time() - (folder / CONTACT_FILE).stat().st_mtime < _SILENCE
    return state.model_copy(update={"connected": state.connected and alive})


class StateFile:
    """Any thread may write it. Without a folder nothing is written."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._state = read_state(folder) if folder else NodeState()

    def note(self, **changes: object) -> None:
        with self._lock, suppress(FedphmError):  # a view is not worth a run
            if self._folder and any(getattr(self._state, key) != changes[key] for key in changes):
                changes["updated"] = datetime.now(UTC)
                self._state = self._state.model_copy(update=changes)
                content = self._state.model_dump_json()
                write_atomically(self._folder / STATE_FILE, content, durable=False)

    def touch(self) -> None:
        if self._folder:
            with suppress(OSError):
                (self._folder / CONTACT_FILE).touch()
