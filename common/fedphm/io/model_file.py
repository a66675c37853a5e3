"""`model.safetensors`: all that prediction depends on, and a record of where it came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field

from fedphm import __version__
from fedphm.document import Document
from fedphm.errors import DataError
from fedphm.io.bundle import read_bundle, stored_bundle
from fedphm.types import Array, Arrays, Metrics, nest, unnest

MODEL_FILE = "model.safetensors"


class Provenance(Document):
    """For people and for comparisons. No prediction depends on any of it but `simulated`."""

    fedphm: str = __version__
    simulated: bool = False
    run: str | None = None
    date: datetime | None = None
    nodes: int | None = None
    validation: Metrics | None = None
    test: Metrics | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    """The run's, as a record. It may name options that this release does not have."""

    @classmethod
    def of_run(cls, summary: Mapping[str, Any]) -> Self:
        same = {key: summary[key] for key in ("run", "simulated", "validation", "test")}
        nodes = len(summary["data"]["nodes"])
        return cls(date=datetime.now(UTC), nodes=nodes, options=summary["config"], **same)


@dataclass(frozen=True)
class ModelFile:
    options: dict[str, Any]
    """Only those that prediction needs."""
    stats: Arrays
    weights: Array
    calibration: Arrays
    provenance: Provenance

    def to_bytes(self) -> bytes:
        header = {"options": self.options, "provenance": self.provenance.model_dump(mode="json")}
        arrays = nest("stats", self.stats) | nest("calibration", self.calibration)
        return stored_bundle("model", header, {"weights": self.weights, **arrays})

    @classmethod
    def read(cls, path: Path) -> Self:
        header, arrays = read_bundle(path, "model")
        if not np.isfinite(arrays["weights"]).all():
            raise DataError(f"{path} is damaged: some of its weights are not numbers")
        stats, calibration = unnest("stats", arrays), unnest("calibration", arrays)
        provenance = Provenance(**header["provenance"])
        return cls(header["options"], stats, arrays["weights"], calibration, provenance)
