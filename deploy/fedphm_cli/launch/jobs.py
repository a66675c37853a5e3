"""From a command's arguments to the server's `Job`."""

import logging
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from fedphm.config import RunConfig
from fedphm.registry import load_task
from fedphm.source import Source
from fedphm_cli.options.run import RunOptions
from fedphm_server.checkpoint import Checkpoint
from fedphm_server.job import Job
from fedphm_server.run_folder import RunFolder

log = logging.getLogger(__name__)


def stored_run(out: Path, resume: bool) -> Checkpoint | None:
    """The run to go on with, if `resume`. Raises if the folder does not suit."""
    folder = RunFolder(out)
    folder.check_usable(resume=resume)
    return folder.to_resume() if resume else None


def resolve_config(options: RunOptions, out: Path, resume: bool) -> RunConfig:
    """A resumed run starts from its stored options, so none has to be given again."""
    stored = stored_run(out, resume)
    if stored and options.values.get("task", stored.config.task) == stored.config.task:
        return options.resolve(stored.config.model_dump())
    return options.resolve()


def point_to_better_model(options: RunOptions, job: Job) -> None:
    if job.task.config.task == "rul" and not (job.resume or "model" in options.values):
        log.info("training the paper's network; --model trend is more accurate")


def new_run_folder(parent: Path, label: str) -> Path:
    stamp = f"{label}-{datetime.now():%Y%m%d-%H%M%S}"
    names = (f"{stamp}-{number}" if number > 1 else stamp for number in count(1))
    return next(parent / name for name in names if not (parent / name).exists())


def sharing_job(config: RunConfig, out: Path, data: Source, **settings: Any) -> Job:
    """A run on one data set, of which every node holds a share."""
    if not RunFolder(out).finished:
        data.check_exists()
    config = config.model_copy(update=load_task(config).benchmark_options(data))
    return Job(load_task(config), RunFolder(out), data=data, shares_data=True, **settings)
