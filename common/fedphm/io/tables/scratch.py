"""Somewhere to put columns by until they are needed: memory for a few, and then the disk."""

import mmap
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import IO

import pyarrow as pa

from fedphm.errors import FedphmError
from fedphm.io.tables.table import Column

IN_MEMORY = 64 << 20  # bytes

type Kept = pa.ChunkedArray | slice
"""The cells themselves, or their place in the file."""


class Scratch:
    """The file has no name and only its owner may read it. It goes when this object does."""

    def __init__(self) -> None:
        self._held, self._lock = 0, threading.Lock()

    def column(self, cells: pa.ChunkedArray) -> Column:
        return partial(self.fetch, [self.keep(cells)])

    def keep(self, cells: pa.ChunkedArray) -> Kept:
        with self._lock:
            if self._held + cells.nbytes <= IN_MEMORY:
                self._held += cells.nbytes
                return cells
            table = pa.table([cells], [""])
            with writing_scratch():
                start = self._file.tell()
                with pa.ipc.new_stream(self._file, table.schema) as stream:
                    stream.write_table(table)
                self._file.flush()
            return slice(start, self._file.tell())

    def fetch(self, pieces: Sequence[Kept]) -> pa.ChunkedArray:
        """The pieces of one column. They take memory only while the result is in use."""
        if any(isinstance(piece, slice) for piece in pieces):
            file = pa.py_buffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))
        cells = [
            pa.ipc.open_stream(file[piece]).read_all()[0] if isinstance(piece, slice) else piece
            for piece in pieces
        ]
        return pa.chunked_array([chunk for some in cells for chunk in some.chunks], cells[0].type)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(prefix="fedphm-")  # noqa: SIM115
        weakref.finalize(self, _discard, file)
        return file


@contextmanager
def writing_scratch() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FedphmError(
            f"data this large needs room in the temporary folder ({error.strerror or error}); "
            "free some, or set TMPDIR to a folder on a larger disk"
        ) from None


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # a full disk refuses the last bytes again
        file.close()
