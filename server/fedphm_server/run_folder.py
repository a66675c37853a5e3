"""A run's folder: what is in it, and the order of writes that makes it safe to resume."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedphm.errors import ConfigError, DataError
from fedphm.io.atomic import PARTIAL, exclusive, write_atomically
from fedphm.io.formats import FORMATS, upgrade
from fedphm.io.json_lines import append_line, read_lines
from fedphm.io.model_file import MODEL_FILE
from fedphm_server.checkpoint import Checkpoint
from fedphm_server.run_state import RoundRecord

CHECKPOINT = "checkpoint.safetensors"
METRICS = "metrics.jsonl"
SUMMARY = "summary.json"
_FAILURE = "failure.txt"
_LOCK = ".lock"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def stored(self) -> Checkpoint | None:
        file = self.path / CHECKPOINT
        return Checkpoint.read(file) if file.exists() else None

    def check_usable(self, *, resume: bool) -> None:
        """Refuse a folder whose content a run would overwrite."""
        if (self.path / CHECKPOINT).exists():
            if not resume and Checkpoint.read(self.path / CHECKPOINT).begun:
                raise ConfigError(
                    f"{self.path} holds a run already; choose another --out, or add --resume"
                )
        elif self.path.exists() and not self.path.is_dir():
            raise ConfigError(f"{self.path} is a file; --out names a folder")
        elif any(f.name != _LOCK and f.suffix != PARTIAL for f in self.path.glob("*")):
            raise ConfigError(f"{self.path} is not empty and holds no run; choose another --out")

    def to_resume(self) -> Checkpoint:
        if not (stored := self.stored()):
            raise ConfigError(
                f"{self.path} holds no run to resume; check --out, or leave out --resume"
            )
        return stored

    @contextmanager
    def claimed(self, *, resume: bool) -> Iterator[None]:
        self.check_usable(resume=resume)
        self.path.mkdir(parents=True, exist_ok=True)
        with exclusive(self.path / _LOCK, f"another server is using {self.path}"):
            self.check_usable(resume=resume)
            for leftover in self.path.glob(f".*{PARTIAL}"):
                leftover.unlink()
            yield

    def save(self, checkpoint: Checkpoint) -> None:
        write_atomically(self.path / CHECKPOINT, checkpoint.to_bytes())

    def append(self, record: RoundRecord) -> None:
        append_line(self.path / METRICS, record.model_dump_json())

    def records(self) -> list[RoundRecord]:
        return list(read_lines(self.path / METRICS, RoundRecord.model_validate_json))

    def summary(self) -> dict[str, Any] | None:
        return read_summary(self.path / SUMMARY)

    @property
    def finished(self) -> bool:
        """The summary is written last, and from then on the results never change."""
        return (self.path / SUMMARY).exists()

    def give_up(self, cause: str) -> None:
        """Mark a scheduled run as failed, so that a restart does not take it up again."""
        self.path.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path / _FAILURE, f"{cause}\n")

    def failure(self) -> str | None:
        file = self.path / _FAILURE
        return file.read_text("utf-8").strip() if file.exists() and not self.finished else None

    def rewind(self, checkpoint: Checkpoint) -> list[RoundRecord]:
        """Drop the lines that the run will write again, and return the rest.

        A round's line is written before the next round's checkpoint, so none can be missing.
        """
        kept = [record for record in self.records() if record.round < checkpoint.round]
        lines = (f"{record.model_dump_json(exclude_unset=True)}\n" for record in kept)
        write_atomically(self.path / METRICS, "".join(lines))
        return kept

    def finish(self, model: bytes, summary: Mapping[str, Any], copy: Path | None) -> None:
        """`copy` is a second place for the summary."""
        text = json.dumps({"format": FORMATS["summary"], **summary}, indent=2) + "\n"
        write_atomically(self.path / MODEL_FILE, model)
        write_atomically(self.path / SUMMARY, text)
        if copy:
            write_atomically(copy, text)


def read_summary(file: Path) -> dict[str, Any] | None:
    if not file.exists():
        return None
    try:
        return upgrade("summary", json.loads(file.read_bytes()), file)
    except TypeError, ValueError:
        raise DataError(f"{file} is damaged; restore it from a copy") from None
