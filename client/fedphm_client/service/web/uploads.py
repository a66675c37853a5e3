"""Data that comes in a request, read by the same path as a file."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from fastapi import HTTPException, Request
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect

from fedphm.errors import DataError
from fedphm.io.cache import cache_folder
from fedphm.io.tables import open_table
from fedphm.source import Source

MAX_BYTES = 32_000_000
_SECONDS = 120  # for a body to arrive
_MOST_CELLS = 20_000_000  # of rows that do not share their keys
_NPY = b"\x93NUMPY"

Rows = list[dict[str, str | int | float | bool | None]]


class Upload(BaseModel):
    rows: Rows = Field(description="A table's rows, with the same columns as a file would have.")
    events: Rows = Field([], description="Rows of unit, cycle or time, and event.")


async def read_body(request: Request) -> bytes:
    too_large = HTTPException(413, f"a request may hold up to {MAX_BYTES // 1_000_000} MB")
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BYTES:
                    raise too_large
    except TimeoutError, ClientDisconnect:
        raise HTTPException(408, f"the request did not arrive whole in {_SECONDS} s") from None
    return bytes(body)


@contextmanager
def uploaded(
    body: bytes, like: Source, conditions: dict[str, float] | None = None
) -> Iterator[Source]:
    """A table or JSON, to be read with the names and codes of `like`.

    With `conditions`, by column, it is one vibration recording made under them.
    """
    cache_folder().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="request-", dir=cache_folder()) as scratch:
        table, events = Path(scratch, "body"), Path(scratch, "events")
        kept = {
            "columns",
            "date_order",
            "missing",
            "valid",
            "age_from",
            "event_columns",
            "event_names",
        }
        source = Source(path=table, **{name: getattr(like, name) for name in kept})
        try:
            if conditions:
                recording = table.with_suffix(".npy" if body.startswith(_NPY) else ".txt")
                recording.write_bytes(body)
                _write([{"sample_id": "1", "file": recording.name, **conditions}], table)
                yield Source(path=table)
                return
            if body.lstrip()[:1] in (b"{", b"["):
                upload = _parse(body)
                _write(upload.rows, table)
                if upload.events:
                    _write(upload.events, events)
                    source = source.model_copy(update={"events": events})
            else:
                table.write_bytes(body)
            yield source
        except DataError as error:
            cause = str(error).replace(str(table), "the request").replace(str(events), "the events")
            raise DataError(cause) from None


def check_names_no_file(source: Source) -> None:
    """A gear manifest would have the server open whatever paths the caller lists."""
    if "file" in open_table(source):
        raise DataError(
            f"{source.name} may not name files. Send features with a sample_id, or one "
            "recording with its speed and torque"
        )


def _parse(body: bytes) -> Upload:
    try:
        if body.lstrip().startswith(b"["):
            return Upload(rows=TypeAdapter(Rows).validate_json(body))
        return Upload.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][:3])) or "its JSON"
        raise DataError(
            f'the request, {place}: {first["msg"]}; send {{"rows": [{{…}}, …]}}'
        ) from None


def _write(rows: Rows, path: Path) -> None:
    if len(rows) * len(set().union(*rows)) > _MOST_CELLS:
        raise DataError(f"{path} has too many cells; give every row the same keys")
    pd.DataFrame(rows, dtype=object).to_csv(path, index=False)
