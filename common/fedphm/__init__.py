"""Federated prognostics for fleets: what the server and the nodes share, and the Python API."""

import os
from pathlib import Path

from fedphm.errors import ConfigError, DataError, FedphmError
lazy from fedphm.registry import read_model
lazy from fedphm.task import TrainedModel

__version__ = "0.2.0"
__all__ = ["ConfigError", "DataError", "FedphmError", "__version__", "load_model"]

# Flower reads these as it is imported, and every fedphm process passes through here first.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"


def load_model(path: str | os.PathLike[str]) -> TrainedModel:
    """Open a `model.safetensors`, or the one in a run folder."""
    return read_model(Path(path))
