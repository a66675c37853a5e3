"""`fedphm compare`: a real federation, and its rivals training beside it in other processes."""

import logging
import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing.connection import Connection

from pydantic import TypeAdapter

from fedphm import load_model
from fedphm.comparison import Comparison, Entry, Holder, attempt
from fedphm.errors import FedphmError
from fedphm.source import Share, Source
from fedphm.task import Task, TestSet
from fedphm_cli.local import _end_with_parent, run_locally
from fedphm_client.policy import Policy
from fedphm_server.coordinator import Job

log = logging.getLogger(__name__)

Work = Callable[[], list[Entry]]
_ENTRIES = TypeAdapter(list[Entry])


def hold(job: Job, data: Source) -> Comparison:
    task, test, config, min_rows = job.task, job.test, job.task.config, Policy().min_rows

    def holder(name: str, index: int, of: int) -> Holder:
        share = data.model_copy(update={"share": Share(index=index, of=of)})
        return Holder(name, share, min_rows, shares=config.nodes // of)

    nodes = [holder(f"node-{index}", index, config.nodes) for index in range(config.nodes)]
    each = math.ceil(config.nodes / (os.cpu_count() or 1))
    groups = [nodes[start : start + each] for start in range(0, config.nodes, each)]
    works: list[Work] = [partial(_each_alone, task, group, test) for group in groups]
    if test:
        works += [partial(_pooled, task, holder("pooled", 0, 1), test)]
        works += [partial(_baselines, task, data, test)]
    else:
        log.warning("%s has no test set, so there is no pooled model; see --test", data.path)

    with ExitStack() as stack:
        pipes = [stack.enter_context(_in_background(work)) for work in works]
        run_locally(job, data)
        log.info("waiting for the models that train without a federation")
        seconds = config.round_timeout * config.rounds * config.nodes
        found = [entry for pipe in pipes for entry in _result(pipe, seconds)]
    alone, others = found[: config.nodes], found[config.nodes :]

    model = load_model(job.folder.path)
    if test:
        figures = test.scorer(model.stats)(model)
        federation = Entry(
            name="federation", kind="federation", test=figures, stopped_at=config.rounds
        )
        entries = [*alone, federation, *others]
    else:
        joined = [
            attempt(f"{node.name} federated", "federation", partial(node.federated, model, None))
            for node in nodes
        ]
        entries = [entry for pair in zip(alone, joined, strict=True) for entry in pair]
    return Comparison(task, entries, model.simulated)


def _each_alone(task: Task, nodes: Sequence[Holder], test: TestSet | None) -> list[Entry]:
    return [attempt(f"{n.name} alone", "alone", partial(n.alone, task, test)) for n in nodes]


def _pooled(task: Task, owner: Holder, test: TestSet) -> list[Entry]:
    (entry,) = _each_alone(task, [owner], test)
    return [entry.model_copy(update={"name": "pooled", "kind": "pooled"})]


def _baselines(task: Task, data: Source, test: TestSet) -> list[Entry]:
    try:
        found = task.baselines(data, test)
    except FedphmError as error:
        return [Entry(name="baselines", kind="baseline", failure=str(error))]
    return [Entry(name=name, kind="baseline", test=figures) for name, figures in found.items()]


@contextmanager
def _in_background(work: Work) -> Iterator[Connection]:
    fork = multiprocessing.get_context("fork")
    pipe, child_end = fork.Pipe(duplex=False)
    process = fork.Process(target=_do, args=(work, child_end), daemon=True)
    process.start()
    try:
        child_end.close()
        yield pipe
    finally:
        process.kill()
        process.join()


def _do(work: Work, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.disable(logging.WARNING)  # the federation says the same of the same data
    os.nice(5)  # the federation's rounds have deadlines
    pipe.send_bytes(_ENTRIES.dump_json(work()))


def _result(pipe: Connection, seconds: float) -> list[Entry]:
    if not pipe.poll(min(max(seconds, 600), 86_400)):
        raise FedphmError("training without a federation takes too long; raise --round-timeout")
    try:
        return _ENTRIES.validate_json(pipe.recv_bytes())
    except EOFError:
        raise FedphmError("a training process died; is there enough memory?") from None
