"""Tables set one below another, such as a folder's files, each still read in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from fedphm.io.tables.dates import TIMESTAMP
from fedphm.io.tables.table import Table, column_key, merged
from fedphm.types import Array


@dataclass(frozen=True)
class Stack(Table):
    """Columns are matched by name. Where a part lacks one, its cells are empty."""

    parts: Sequence[Table] = ()

    def place(self, row: int) -> str:
        part = self.parts[int(np.searchsorted(self._ends, row % len(self), side="right"))]
        return f"{part.name} {part.counted_in} {self.lines[row]}"

    def line(self, row: int) -> str:
        return self.place(row)

    def floats(self, column: str, codes: Sequence[str] = (), *, whole: bool = False) -> Array:
        key = self._key_of(column)
        return np.concatenate(
            [
                part.floats(key, codes, whole=whole) if key in part else np.full(len(part), np.nan)
                for part in self.parts
            ]
        )

    def categories(self, column: str) -> tuple[Array, Array]:
        key, words, codes = self._key_of(column), list[str](), []
        for part in self.parts:
            own, at = part.categories(key) if key in part else ([""], np.zeros(len(part), np.int32))
            codes.append(at + len(words))
            words.extend(own)
        return merged(pa.chunked_array([words], pa.large_string()), np.concatenate(codes))

    def _moments(self, column: str) -> pa.ChunkedArray:
        key, chunks = self._key_of(column), []
        for part in self.parts:
            if key not in part or (cells := part._moments(key)).type != TIMESTAMP:
                return self._strings(column)
            chunks += cells.chunks
        return pa.chunked_array(chunks)

    def _strings(self, column: str) -> pa.ChunkedArray:
        key = self._key_of(column)
        chunks = (
            part._strings(key).chunks if key in part else [pa.repeat("", len(part))]
            for part in self.parts
        )
        return pa.chunked_array([chunk for some in chunks for chunk in some])

    def _key_of(self, column: str) -> str:
        self.require([column])
        return self.key(column)

    @cached_property
    def _ends(self) -> Array:
        return np.cumsum([len(part) for part in self.parts])


def stacked(name: str, parts: Sequence[Table]) -> Table:
    if len(parts) == 1:
        return parts[0]
    header = {column_key(column): column for part in parts for column in part.header}
    lines = np.concatenate([part.lines for part in parts])
    return Stack(name, list(header.values()), (), lines, parts=parts)
