"""`fedphm compare`: a real federation, and then its rivals, each in a process."""

import logging
import math
import os
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.synchronize import Event

from pydantic import TypeAdapter

from fedphm import load_model
from fedphm.errors import FedphmError
from fedphm.learning.comparison import Comparison, DataOwner, Result, attempt
from fedphm.learning.model import Model
from fedphm.registry import load_task, recorded_config
from fedphm.source import Share, Source
from fedphm.task import Task, TestSet
from fedphm.views.site import Site
from fedphm_cli import imports
from fedphm_cli.launch.local import run_locally
from fedphm_cli.launch.processes import FORK, forked, receive
from fedphm_client.policy import Policy
from fedphm_server.job import Job

log = logging.getLogger(__name__)

Work = Callable[[Task, Model], list[Result]]
_ENTRIES = TypeAdapter(list[Result])


def run_comparison(job: Job, data: Source) -> Comparison:
    task, test, config, min_rows = job.task, job.test, job.task.config, Policy().min_rows

    def holder(name: str, index: int, of: int) -> DataOwner:
        share = data.model_copy(update={"share": Share(index=index, of=of)})
        return DataOwner(name, share, min_rows, shares=config.nodes // of)

    nodes = [holder(f"node-{index}", index, config.nodes) for index in range(config.nodes)]
    each = math.ceil(config.nodes / (os.cpu_count() or 1))
    groups = [nodes[start : start + each] for start in range(0, config.nodes, each)]
    works: list[Work] = [partial(_each_alone, group, test) for group in groups]
    if test:
        works += [partial(_pooled, holder("pooled", 0, 1), test)]
        works += [partial(_baselines, data, test)]
    else:
        log.warning("%s has no test set, so there is no pooled model; see --test", data.path)

    imports.load_node()
    # Forked before the run starts any thread. They then wait for its cap and its split.
    finished = FORK.Event()
    with forked(partial(_afterwards, job, finished, work) for work in works) as reports:
        run_locally(job, data, Site())
        finished.set()
        log.info("waiting for the models that train without a federation")
        seconds = config.round_timeout * config.rounds * config.nodes
        results = [receive(report, seconds, "training without a federation") for report in reports]
    found = [entry for result in results for entry in _ENTRIES.validate_json(result)]
    alone, others = found[: config.nodes], found[config.nodes :]

    model = load_model(job.folder.path)
    if test:
        metrics = model.score(test)
        federation = Result(
            name="federation", kind="federation", test=metrics, stopped_at=config.rounds
        )
        entries = [*alone, federation, *others]
    else:
        joined = [
            attempt(f"{node.name} federated", "federation", partial(node.federated, model, None))
            for node in nodes
        ]
        entries = [entry for pair in zip(alone, joined, strict=True) for entry in pair]
    return Comparison(task, entries, model.simulated)


def _each_alone(
    nodes: Sequence[DataOwner], test: TestSet | None, task: Task, rival: Model
) -> list[Result]:
    return [attempt(f"{n.name} alone", "alone", partial(n.alone, task, test, rival)) for n in nodes]


def _pooled(owner: DataOwner, test: TestSet, task: Task, rival: Model) -> list[Result]:
    (entry,) = _each_alone([owner], test, task, rival)
    return [entry.model_copy(update={"name": "pooled", "kind": "pooled"})]


def _baselines(data: Source, test: TestSet, task: Task, rival: Model) -> list[Result]:
    try:
        found = task.baselines(data, test)
    except FedphmError as error:
        return [Result(name="baselines", kind="baseline", failure=str(error))]
    return [Result(name=name, kind="baseline", test=metrics) for name, metrics in found.items()]


def _afterwards(job: Job, finished: Event, work: Work, report: Connection) -> None:
    logging.disable(logging.WARNING)  # the federation says the same of the same data
    finished.wait()  # the run has deadlines, and this process ends with it
    trained = load_model(job.folder.path)
    task = load_task(recorded_config(trained.provenance.options, job.folder.path))
    report.send_bytes(_ENTRIES.dump_json(work(task, trained.model)))
