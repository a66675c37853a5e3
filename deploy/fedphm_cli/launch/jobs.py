"""From a command's arguments to the server's `Job`."""

from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from fedphm.config import RunConfig
from fedphm.registry import load_task
from fedphm.source import Source
from fedphm_cli import garbage
from fedphm_cli.options.run import RunOptions
from fedphm_server.job import Job
from fedphm_server.run_folder import RunFolder


def resolve_config(options: RunOptions, out: Path, resume: bool, **defaults: Any) -> RunConfig:
    """A resumed run starts from its stored options, so none has to be given again."""
    folder = RunFolder(out)
    folder.check_usable(resume=resume)
    stored = folder.stored()
    if stored and options.values.get("task", stored.config.task) == stored.config.task:
        return options.resolve(stored.config.model_dump())
    return options.resolve(defaults)


def make_job(config: RunConfig, out: Path, **settings: Any) -> Job:
    job = Job(load_task(config), RunFolder(out), **settings)
    garbage.settle()
    return job


def new_run_folder(parent: Path, label: str) -> Path:
    stamp = f"{label}-{datetime.now():%Y%m%d-%H%M%S}"
    names = (f"{stamp}-{number}" if number > 1 else stamp for number in count(1))
    return next(parent / name for name in names if not (parent / name).exists())


def sharing_job(config: RunConfig, out: Path, data: Source, **settings: Any) -> Job:
    """A run on one data set, of which every node holds a share."""
    config = config.model_copy(update=load_task(config).benchmark_options(data))
    return make_job(config, out, data=data, shares_data=True, **settings)
