"""Where data lies and how to read it: the part of a task's input that never leaves its machine."""

import hashlib
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from fedphm.document import Document
from fedphm.errors import DataError

SIMULATED_MARKER = "SIMULATED.txt"


class Share(Document):
    """One node's part of a data set that all nodes can see, as in local runs and Compose."""

    index: int = Field(ge=0)
    of: int = Field(ge=1)

    @model_validator(mode="after")
    def _check_index(self) -> Self:
        if self.index >= self.of:
            raise ValueError(f"index counts from 0, so it must be below {self.of}")
        return self


class Source(Document):
    path: Path
    subset: str | None = None
    """Which data set of a folder that holds several, such as FD004."""
    columns: dict[str, str] = Field(default_factory=dict)
    """The federation's name for a column, to this file's name for it."""
    run_to_failure: bool | None = None
    """Whether every history ends in a failure, for a file with no `failed` column."""
    share: Share | None = None

    def at(self, path: Path | str) -> Self:
        """Another file, read in the same way."""
        return self.model_copy(update={"path": Path(path)})

    def resolved(self, folder: Path) -> Self:
        """With every path absolute. Relative ones start from `folder`."""
        return self.at((folder / self.path.expanduser()).resolve())

    def files(self) -> list[Path]:
        """Every file that the data may be read from."""
        return [file for file in (self.path, *sorted(self.path.rglob("*"))) if file.is_file()]

    def version(self) -> str | None:
        """Changes when a file does, at the cost of listing them. None if only reading can tell."""
        stats = [(file, file.stat()) for file in self.files()]
        listing = [(str(file), stat.st_size, stat.st_mtime_ns) for file, stat in stats]
        return hashlib.sha256(repr(listing).encode()).hexdigest()

    def check_exists(self) -> None:
        if not self.path.exists():
            raise DataError(f"{self.path} does not exist; check the path under [data]")

    @property
    def name(self) -> str:
        """What to call it in a log or a summary."""
        return str(self.path)

    @property
    def simulated(self) -> bool:
        folder = self.path if self.path.is_dir() else self.path.parent
        return (folder / SIMULATED_MARKER).exists()


def mark_simulated(folder: Path) -> None:
    (folder / SIMULATED_MARKER).write_text(
        "The data in this folder is simulated by fedphm. It supports no claim about accuracy.\n"
    )
