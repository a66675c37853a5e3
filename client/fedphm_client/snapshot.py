"""A node's private copy of the records with which it joined a run, and of the run's statistics.

An airline appends to its data every day, and a run may outlast that and a restart.
"""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from fedphm.errors import FedphmError
from fedphm.io.atomic import write_atomically
from fedphm.io.bundle import read_bundle, stored_bundle
from fedphm.types import Array, Arrays

log = logging.getLogger(__name__)

FOLDER = "snapshot"
_PART_BYTES = 64 << 20  # a bundle is built in memory, and a fleet may fill most of that


@dataclass(frozen=True)
class Snapshot:
    """A run needs one only to survive a restart, so no trouble with it stops the node."""

    folder: Path
    """The node's."""
    run: str

    def save_records(self, records: Any) -> None:
        """`records` is a dataclass of arrays, tuples, plain values and such dataclasses."""
        arrays: list[Array] = []
        described = _describe(records, arrays)
        with self._tolerating("write"):
            shutil.rmtree(self.folder / FOLDER, ignore_errors=True)  # of a run that never ended
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            for number, array in enumerate(arrays):
                for name, part in _parts(number, np.ascontiguousarray(array)):
                    self._write(name, {}, {"bytes": part})
            layouts = [(array.dtype.str, array.shape) for array in arrays]
            self._write("records", {"records": described, "layouts": layouts}, {})

    def records(self) -> Any:
        """None if there are none."""
        with self._tolerating("read"):
            if self._file("records").exists():
                header, _ = read_bundle(self._file("records"), "snapshot")
                arrays = [np.empty(shape, dtype) for dtype, shape in header["layouts"]]
                for number, array in enumerate(arrays):
                    for name, part in _parts(number, array):
                        part[:] = read_bundle(self._file(name), "snapshot")[1]["bytes"]
                return _rebuild(header["records"], arrays)
        return None

    def save_stats(self, stats: Arrays) -> None:
        with self._tolerating("write"):
            self._write("stats", {}, stats)

    def stats(self) -> Arrays | None:
        with self._tolerating("read"):
            if self._file("stats").exists():
                return read_bundle(self._file("stats"), "snapshot")[1]
        return None

    def remove(self) -> None:
        if self._path.exists():
            shutil.rmtree(self.folder / FOLDER, ignore_errors=True)

    @property
    def _path(self) -> Path:
        return self.folder / FOLDER / self.run

    def _file(self, name: str) -> Path:
        return self._path / f"{name}.safetensors"

    def _write(self, name: str, header: dict[str, Any], arrays: Arrays) -> None:
        self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(self._file(name), stored_bundle("snapshot", header, arrays), private=True)

    @contextmanager
    def _tolerating(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (FedphmError, OSError) as error:
            log.warning("cannot %s this run's snapshot, and goes on without: %s", verb, error)
            self.remove()  # what is left of it may be filling the disk


def in_a_run(folder: Path) -> bool:
    """Whether the node has joined a run of which it has not heard the end."""
    return (folder / FOLDER).exists()


def _parts(number: int, array: Array) -> Iterator[tuple[str, Array]]:
    """Views of a contiguous array's bytes, each with its name."""
    content = array.reshape(-1).view(np.uint8)
    for index, start in enumerate(range(0, len(content), _PART_BYTES)):
        yield f"{number}-{index}", content[start : start + _PART_BYTES]


def _describe(value: Any, arrays: list[Array]) -> Any:
    """`value` in JSON's terms, with each of its arrays moved to `arrays`."""
    if isinstance(value, np.ndarray):
        pointers = value.dtype.kind in "OT"  # text that lies outside the array's own bytes
        arrays.append(np.array(value.tolist(), str) if pointers else value)
        return {"array": len(arrays) - 1, "as": value.dtype.kind if pointers else None}
    if is_dataclass(value):
        kind, names = type(value), [each.name for each in fields(value) if each.init]
        described = {name: _describe(getattr(value, name), arrays) for name in names}
        return {"class": f"{kind.__module__}:{kind.__qualname__}", "fields": described}
    if isinstance(value, tuple):
        return [_describe(each, arrays) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _rebuild(described: Any, arrays: list[Array]) -> Any:
    if isinstance(described, list):
        return tuple(_rebuild(each, arrays) for each in described)
    if not isinstance(described, dict):
        return described
    if "array" in described:
        array = arrays[described["array"]]
        return array.astype(described["as"]) if described["as"] else array
    name = described["class"]
    kind: Any = resolve_name(name) if name.startswith("fedphm.") else None
    if not (isinstance(kind, type) and is_dataclass(kind)):
        raise FedphmError(f"{name} is not a kind of records")
    return kind(**{key: _rebuild(each, arrays) for key, each in described["fields"].items()})
