"""The tasks by name. Importing this is cheap: a task's code loads when it is first used."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from fedphm.config import RunConfig
from fedphm.documents import validate
from fedphm.errors import ConfigError
from fedphm.gear.config import GearConfig
from fedphm.rul.config import RulConfig

if TYPE_CHECKING:
    from fedphm.task import Task


class Entry(NamedTuple):
    config: type[RunConfig]
    implementation: str


TASKS = {
    "rul": Entry(RulConfig, "fedphm.rul.task:RulTask"),
    "gear": Entry(GearConfig, "fedphm.gear.task:GearTask"),
}


def parse_config(values: Mapping[str, Any], place: Callable[[str], str] = str) -> RunConfig:
    """The named task's config, with its model's defaults filled in."""
    name = str(values.get("task", "rul"))
    if name not in TASKS:
        raise ConfigError(f"{place('task')}: choose {' or '.join(TASKS)}")
    return validate(TASKS[name].config, values, place)


def load_task(config: RunConfig) -> "Task":
    task: Task = resolve_name(TASKS[config.task].implementation)(config)
    return task
