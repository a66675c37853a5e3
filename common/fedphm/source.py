"""Where data lies and how to read it: the part of a task's input that never leaves its machine."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AllowInfNan, ConfigDict, Field, field_validator, model_validator

from fedphm.document import Document, validate
from fedphm.errors import DataError
from fedphm.location import Database, Location, anchored, local_path

SIMULATED_MARKER = "SIMULATED.txt"

DateOrder = Literal["dmy", "mdy", "ymd"]
AgeFrom = Literal["cycle", "first-row"]
EventKind = Literal["failure", "overhaul", "maintenance"]
Bound = Annotated[float, AllowInfNan()]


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
    model_config = ConfigDict(hide_input_in_errors=True)  # the input may hold a password

    path: Location
    query: str | None = None
    """A database's SELECT statement, or the name of its table."""
    sheet: str | None = None
    subset: str | None = None
    """Which data set of a folder that holds several, such as FD004."""
    columns: dict[str, str] = Field(default_factory=dict)
    """The federation's name for a column, to this file's name for it."""
    date_order: DateOrder | None = None
    missing: tuple[float | str, ...] = ()
    """What stands in a cell for a missing reading, such as -9999."""
    valid: dict[str, tuple[Bound, Bound]] = Field(default_factory=dict)
    """A column's lowest and highest true reading."""

    run_to_failure: bool | None = None
    """Whether every history ends in a failure, for a file with no `failed` column."""
    age_from: AgeFrom | None = None
    """How old an engine is whose history starts late. By default the records are asked."""
    events: Location | None = None
    events_query: str | None = None
    events_sheet: str | None = None
    event_columns: dict[str, str] = Field(default_factory=dict)
    """As `columns`, where the events' table has other names than the readings'."""
    event_names: dict[str, EventKind] = Field(default_factory=dict)
    """The records' word for an event, to what it means."""

    share: Share | None = None

    @field_validator("valid")
    @classmethod
    def _check_ranges(cls, ranges: dict[str, tuple[float, float]]) -> object:
        for column, (low, high) in ranges.items():
            if not low <= high:
                raise ValueError(f"give the lowest reading of {column} first, then the highest")
        return ranges

    def at(self, path: Path | Database | str) -> Self:
        """Other data of the same engines, read in the same way. Its histories may end otherwise."""
        place = validate(Source, {"path": path}, lambda _: "the data").path
        query = self.query if isinstance(place, Database) else None
        other = {"path": place, "query": query, "run_to_failure": None, "share": None}
        return self.model_copy(update=other | {"events": self._events_place})

    def without_events(self) -> Self:
        return self.model_copy(update=dict.fromkeys(("events", "events_query", "events_sheet")))

    def event_source(self) -> Source | None:
        """The events as a table of their own."""
        if not (place := self._events_place):
            return None
        return Source(path=place, query=self.events_query, sheet=self.events_sheet)

    def resolved(self, folder: Path) -> Self:
        """With every path absolute. Relative ones start from `folder`."""
        events = self.events and anchored(self.events, folder)
        return self.model_copy(update={"path": anchored(self.path, folder), "events": events})

    def files(self) -> list[Path]:
        """Every file that the readings and events may be read from."""
        paths = filter(None, map(local_path, self._places.values()))
        found = (file for path in paths for file in (path, *path.rglob("*")))
        return sorted({file for file in found if file.is_file()})

    def version(self) -> str | None:
        """Changes when a file does. None for a database, of which only a query can tell."""
        asks = self.query or self.events_query
        if asks or any(isinstance(place, Database) for place in self._places.values()):
            return None
        listing = []
        for file in self.files():
            with suppress(FileNotFoundError):  # an export's scratch file, just renamed
                listing.append((str(file), file.stat().st_size, file.stat().st_mtime_ns))
        return hashlib.sha256(repr(listing).encode()).hexdigest()

    def check_exists(self) -> None:
        for key, place in self._places.items():
            if (path := local_path(place)) and not path.exists():
                raise DataError(f"{path} does not exist; check the {key} under [data]")

    @property
    def name(self) -> str:
        """What to call it in a log or a summary. It holds no password."""
        return str(self.path)

    @property
    def simulated(self) -> bool:
        if not (path := local_path(self.path)):
            return False
        return ((path if path.is_dir() else path.parent) / SIMULATED_MARKER).exists()

    @property
    def _events_place(self) -> Path | Database | None:
        """A query or a sheet alone is of the readings' own database or workbook."""
        return self.events or (self.path if self.events_query or self.events_sheet else None)

    @property
    def _places(self) -> dict[str, Path | Database]:
        return {"path": self.path} | ({"events": self.events} if self.events else {})


def mark_simulated(folder: Path) -> None:
    (folder / SIMULATED_MARKER).write_text(
        "The data in this folder is simulated by fedphm. It supports no claim about accuracy.\n"
    )
