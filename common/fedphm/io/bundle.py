"""Arrays with a JSON header, as safetensors: the form of messages, checkpoints and models."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from fedphm.errors import DataError
from fedphm.io.formats import FORMATS, upgrade
from fedphm.types import Array, Arrays, fingerprint

_HEADER = "fedphm.json"


def pack(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    # The header is an array too, because safetensors cannot read its own metadata from bytes.
    text = np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8)
    tensors = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save({_HEADER: text, **tensors})


def unpack(content: bytes) -> tuple[dict[str, Any], Arrays]:
    """Raises `ValueError` on anything that `pack` did not make."""
    try:
        arrays = safetensors.numpy.load(content)
        return dict(json.loads(arrays.pop(_HEADER).tobytes())), arrays
    except (SafetensorError, KeyError, TypeError, RecursionError) as error:
        raise ValueError("not a fedphm bundle") from error


def stored_bundle(kind: str, header: Mapping[str, Any], arrays: Arrays) -> bytes:
    """A bundle to keep, which says what it is and carries a checksum."""
    header = {"kind": kind, "format": FORMATS[kind], **header}
    return pack(header | {"sha256": _checksum(header, arrays)}, arrays)


def read_bundle(path: Path, kind: str) -> tuple[dict[str, Any], Arrays]:
    """The content of a `stored_bundle` of this or any earlier release, in today's format."""
    try:
        header, arrays = unpack(path.read_bytes())
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise DataError(f"{path} is not a fedphm {kind}, or is damaged") from error
    checksum = header.pop("sha256", None)
    if (checksum or header.get("format") != 1) and checksum != _checksum(header, arrays):
        raise DataError(f"{path} is damaged: it fails its checksum. Restore it from a copy")
    if (found := header.pop("kind", "file")) != kind:
        raise DataError(f"{path} is a fedphm {found}, not a {kind}")
    header = upgrade(kind, header | {"arrays": arrays}, path)
    arrays = header.pop("arrays")
    return header, arrays


def _checksum(header: Mapping[str, Any], arrays: Arrays) -> str:
    layout = {name: (arrays[name].dtype.str, arrays[name].shape) for name in sorted(arrays)}
    text = np.frombuffer(json.dumps([header, layout]).encode(), np.uint8)
    return fingerprint(text, *(arrays[name] for name in layout))
