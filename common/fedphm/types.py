"""The plain types that every package shares, and the limits on what they hold."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
Metrics = dict[str, Any]
"""As they appear in JSON."""

MAX_ROWS = 20_000_000
"""The most rows that one node may hold, and so the bound on every count."""
MAX_READING = 1e15


def fingerprint(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).view(np.uint8).data if array.size else b"")
    return digest.hexdigest()


def nest(prefix: str, arrays: Mapping[str, Any]) -> Arrays:
    """Name `arrays` so that they can share a flat mapping with others."""
    return {f"{prefix}/{name}": np.asarray(array) for name, array in arrays.items()}


def unnest(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    start = f"{prefix}/"
    return {name.removeprefix(start): arrays[name] for name in arrays if name.startswith(start)}
