"""Faults in a table that a caller may want to tell from the rest."""

from fedphm.errors import DataError
from fedphm.types import Array


class NoRowsError(DataError):
    """A table has nothing under its header, as a quiet month's export has."""


class NoDatesError(DataError):
    """A column holds no date at all, as opposed to dates of which some are faulty."""


class CellError(Exception):
    """The cells of the mask `wrong` cannot be converted. Their table knows where they stand."""

    def __init__(self, wrong: Array, cause: str, kind: type[DataError] = DataError) -> None:
        super().__init__(cause)
        self.wrong, self.cause, self.kind = wrong, cause, kind
