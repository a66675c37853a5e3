"""`model.safetensors`: weights, statistics, calibration, and the options they were made with."""

import os
from pathlib import Path

from fedphm import __version__
from fedphm.bundle import pack, read_bundle
from fedphm.config import OPERATIONAL
from fedphm.sums import nest, unnest
from fedphm.task import Model
from fedphm.tasks import load_task, parse_config

MODEL_FILE = "model.safetensors"
FORMAT = 1


def model_bytes(model: Model) -> bytes:
    header = {
        "kind": "model",
        "format": FORMAT,
        "fedphm": __version__,
        "config": model.task.config.model_dump(mode="json", exclude=set(OPERATIONAL)),
        "simulated": model.simulated,
    }
    arrays = nest("stats", model.stats) | nest("calibration", model.calibration)
    return pack(header, {"weights": model.weights, **arrays})


def read_model(location: str | os.PathLike[str]) -> Model:
    path = Path(location) / MODEL_FILE if Path(location).is_dir() else Path(location)
    header, arrays = read_bundle(path, "model", FORMAT)
    task = load_task(parse_config(header["config"], lambda key: f"{path}: {key}"))
    return task.model_type(
        task,
        unnest("stats", arrays),
        arrays["weights"],
        unnest("calibration", arrays),
        header["simulated"],
    )
