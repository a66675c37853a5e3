"""The tasks and their models by name. Importing this is cheap: code loads when it is first used."""

from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules, resolve_name
from typing import Any

from fedphm.config import RunConfig
from fedphm.document import validate
from fedphm.errors import ConfigError
from fedphm.gear.config import GearConfig
from fedphm.rul.config import RulConfig
lazy from fedphm.io.model_file import MODEL_FILE, ModelFile
lazy from fedphm.learning.model import Model
lazy from fedphm.task import Task, TrainedModel

TASKS: dict[str, type[RunConfig]] = {"rul": RulConfig, "gear": GearConfig}
"""Each has a package of its name, with `task.py` and `models/`."""
MANY_NODES = 12


@cache
def models(task: str) -> dict[str, type[Model]]:
    """Every class with `defaults` in a module of the task's `models/`."""
    package = import_module(f"fedphm.{task}.models")
    names = (f"{package.__name__}.{each.name}" for each in iter_modules(package.__path__))
    values = (value for name in names for value in vars(import_module(name)).values())
    found: list[Any] = [v for v in values if isinstance(v, type) and hasattr(v, "defaults")]
    return {model.name: model for model in found}


def parse_config(values: Mapping[str, Any], place: Callable[[str], str] = str) -> RunConfig:
    """The named task's config, with its model's defaults filled in."""
    task, model = str(values.get("task", "rul")), str(values.get("model", "mlp"))
    if task not in TASKS:
        raise ConfigError(f"{place('task')}: choose {' or '.join(TASKS)}")
    if model not in models(task):
        raise ConfigError(f"{place('model')}: this task has {' and '.join(sorted(models(task)))}")
    kind = models(task)[model]
    config = validate(TASKS[task], {**kind.defaults, **values}, place)
    if config.nodes < MANY_NODES or values.keys() & kind.defaults_for_many.keys():
        return config
    return validate(TASKS[task], {**kind.defaults, **kind.defaults_for_many, **values}, place)


def recorded_config(options: Mapping[str, Any], path: Path) -> RunConfig:
    """From options that a file records, less any that this release no longer has."""
    known = TASKS.get(options.get("task", ""), RunConfig).model_fields
    return parse_config({n: options[n] for n in options if n in known}, lambda n: f"{path}: {n}")


def load_task(config: RunConfig) -> Task:
    kind: type[Task] = resolve_name(f"fedphm.{config.task}.task:{config.task.title()}Task")
    return kind(models(config.task)[config.model](config))


def read_model(path: Path) -> TrainedModel:
    file = ModelFile.read(path / MODEL_FILE if path.is_dir() else path)
    task = load_task(recorded_config(file.options, path))
    return task.trained(task, file.stats, file.weights, file.calibration, file.provenance)
