"""A text file in pieces of whole lines, each of which can be parsed without the others."""

import io
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import IO

import numpy as np

from fedphm.errors import DataError
from fedphm.types import Array

PIECE = 8 << 20  # characters
LONGEST_LINE = 4 << 20
_IN_CACHE = 1 << 17  # bytes


def pieces(name: str, file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Checked to be UTF-8 and with one kind of line end, each after the count of lines above it."""
    above = 0
    with io.TextIOWrapper(file, "utf-8", errors="surrogateescape") as stream:
        while text := stream.read(PIECE) + stream.readline(LONGEST_LINE):
            if '"' in text and text.count('"') % 2:
                text += _until_closed(stream)
            try:
                piece = text.encode()
            except UnicodeEncodeError as error:
                line = above + text.count("\n", 0, error.start) + 1
                raise DataError(
                    f"{name} line {line} is not UTF-8 text; "
                    'save the file as "CSV UTF-8" or as Parquet'
                ) from None
            yield above, piece.removeprefix(BOM_UTF8)
            above += count_lines(piece)


def count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def single_spaced(text: bytes) -> Array:
    """With one space between cells, and none at either end of a line."""
    start, done = 0, []
    while start < len(text):
        end = text.find(b"\n", start + _IN_CACHE) + 1 or len(text)
        done.append(_single_spaced(np.frombuffer(text, np.uint8)[start:end]))
        start = end
    return np.concatenate(done)


def _until_closed(stream: IO[str]) -> str:
    """The lines up to the end of a quoted cell. A stray quote has none, so the search is short."""
    lines, size = [], 0
    while size < LONGEST_LINE and (line := stream.readline(LONGEST_LINE)):
        lines.append(line)
        size += len(line)
        if line.count('"') % 2:
            break
    return "".join(lines)


def _single_spaced(text: Array) -> Array:
    if (tabs := text == ord("\t")).any():
        text = np.where(tabs, np.uint8(ord(" ")), text)
    surplus = text == ord(" ")
    surplus[:-1] &= text[1:] <= ord(" ")
    text = text[~surplus]
    leading = text == ord(" ")
    leading[1:] &= text[:-1] == ord("\n")
    return np.asarray(text[~leading]) if leading.any() else text
