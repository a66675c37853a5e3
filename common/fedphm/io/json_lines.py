"""Logs with one JSON object a line, in which a damaged line costs no other."""

import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from fedphm.io.atomic import writing

log = logging.getLogger(__name__)


def append_line(path: Path, line: str) -> None:
    """Add one line, on disk before this returns. It starts afresh after one that was torn."""
    with writing(path), path.open("a+b") as file:
        file.seek(max(0, file.tell() - 1))
        torn = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * torn + f"{line}\n".encode())
        file.flush()
        os.fsync(file.fileno())


def read_lines[T](path: Path, parse: Callable[[bytes], T]) -> Iterator[T]:
    """Every line that parses. The last may be one that is being written, or that a crash tore."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    for number, line in enumerate(lines, start=1):
        try:
            yield from [parse(line)] if line.strip() else []
        except ValueError:
            log.warning("%s line %d is damaged, and is passed over", path, number)
