"""The one reader of tabular files. Whatever it refuses, it refuses by file, line and cause."""

import gzip
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fedphm.errors import DataError
from fedphm.moments import MAX_READING
from fedphm.sums import Array


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame
    """Indexed by each row's line in the file."""
    headerless: bool = False

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, column: str) -> bool:
        return column in self.frame

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def place(self, row: int) -> str:
        return f"{self.name} line {self.frame.index[row]}"

    def text(self, column: str) -> Array:
        """The column's cells as strings."""
        return self._column(column).astype(str).to_numpy(dtype=object)

    def numbers(self, columns: Sequence[str]) -> Array:
        """(rows, columns) in float64, with NaN for an empty cell."""
        values = np.empty((len(self), len(columns)))
        for index, column in enumerate(columns):
            cells = self._column(column)
            values[:, index] = pd.to_numeric(cells, errors="coerce")
            wrong = ~(np.abs(values[:, index]) <= MAX_READING) & cells.notna().to_numpy()
            if wrong.any():
                row = int(wrong.argmax())
                raise DataError(f"{self.place(row)}: {column} is {cells.iloc[row]!r}, not a number")
        return values

    def _column(self, column: str) -> "pd.Series[float]":
        if column not in self:
            raise DataError(f"{self.name} has no column {column}")
        return self.frame[column]


def read_table(path: Path, *, headerless: Sequence[str] = ()) -> Table:
    """Read a file with a header, or blank-separated numbers in the columns `headerless`."""
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if path.suffix == ".gz" else content
        bare = content.lstrip()[:1].isdigit()
        frame = pd.read_csv(
            io.BytesIO(content), sep=r"\s+" if bare else ",", header=None if bare else 0
        )
    except (OSError, EOFError, ValueError) as error:
        raise DataError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    frame.index += 1 if bare else 2
    table = Table(str(path), frame, bare)
    if bare:
        if frame.shape[1] != len(headerless):
            raise DataError(f"{path} has {frame.shape[1]} columns, not {len(headerless)}")
        frame.columns = pd.Index(headerless)
        if (short := frame.iloc[:, -1].isna().to_numpy()).any():
            raise DataError(f"{table.place(int(short.argmax()))} is cut short")
    return table


def table_of(frame: pd.DataFrame) -> Table:
    return Table("the data frame", frame)
