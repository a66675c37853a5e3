"""What a server process is doing, for the page that outlives its runs."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from fedphm_server.job import Job
from fedphm_server.run_folder import RunFolder

_NAME = "%Y%m%d-%H%M%S"
_NAME_PATTERN = f"{'[0-9]' * 8}-{'[0-9]' * 6}"


@dataclass
class Service:
    """Fields are replaced whole, so other threads may read at any time."""

    job: Job | None = None
    """The run in progress, or else the latest of this process."""
    history: Path | None = None
    """The folder of the scheduled runs' folders. None for a single run."""
    every: timedelta | None = None
    next_start: datetime | None = None
    """None while a run is on."""

    def folders(self) -> list[RunFolder]:
        """The scheduled runs, oldest first."""
        paths = sorted(self.history.glob(_NAME_PATTERN)) if self.history else []
        return [RunFolder(path) for path in paths if path.is_dir()]


def folder_name(start: datetime) -> str:
    return start.astimezone(UTC).strftime(_NAME)


def start_of(folder: RunFolder) -> datetime:
    """When a scheduled run began."""
    return datetime.strptime(folder.path.name, _NAME).replace(tzinfo=UTC)
