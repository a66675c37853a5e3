"""Arrays with a JSON header, as safetensors: the form of messages, checkpoints and models."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from fedphm.errors import DataError
from fedphm.sums import Array, Arrays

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


def read_bundle(path: Path, kind: str, version: int) -> tuple[dict[str, Any], Arrays]:
    """Open a stored bundle whose header says that it is a `kind`, in format `version`."""
    try:
        header, arrays = unpack(path.read_bytes())
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise DataError(f"{path} is not a fedphm {kind}, or is damaged") from error
    if (found := header.pop("kind", "file")) != kind:
        raise DataError(f"{path} is a fedphm {found}, not a {kind}")
    if (found := header.pop("format", None)) != version:
        raise DataError(
            f"{path} has {kind} format {found}, and this release reads {version}; upgrade fedphm"
        )
    return header, arrays
