"""Answering the server's requests from the node's own data."""

import hashlib
import logging
import time
from collections.abc import Callable

import numpy as np
import torch

from fedphm.config import OPERATIONAL, RunConfig
from fedphm.errors import FedphmError, Ground, RefusalError
from fedphm.files import write_whole
from fedphm.messages import Reply, Request
from fedphm.model_file import MODEL_FILE
from fedphm.network import Network
from fedphm.sums import Arrays, find_fault, fingerprint, nest, unnest
from fedphm.task import Examples, LocalData, Task
from fedphm.tasks import load_task, parse_config
from fedphm.training import train_round
from fedphm_client.config import NodeConfig

log = logging.getLogger(__name__)


class Worker:
    """A reply depends only on the data and the request. What is kept here is a cache."""

    def __init__(self, read_config: Callable[[], NodeConfig]) -> None:
        self._read_config = read_config
        self.node = read_config()
        self._data: tuple[object, LocalData] | None = None
        self._examples: tuple[str, Examples] | None = None
        self._just_read = False
        self.finished: list[str] = []
        """The runs whose model this node has been given."""
        # Small batches gain nothing from more, and a result would depend on the count of cores.
        torch.set_num_threads(1)

    def preload(self, config: RunConfig) -> None:
        """Read the data for a run whose options are known, instead of when the node joins it."""
        self._read(load_task(config))
        self._just_read = True

    def answer(self, request: Request, *, masked: bool) -> Reply:
        """Raises `RefusalError` with a reason that is safe to send."""
        start = time.monotonic()
        if request.kind == "join" and not (self._just_read or request.again):
            self.node, self._data = self._read_config(), None
        self._just_read = False
        config = parse_config(request.config)
        self.node.policy.check_run(config, request.round)
        task = load_task(config)

        sums: Arrays = {}
        joined = ""
        if request.kind == "join":
            joined = self._join(request, task)
        elif request.kind == "deliver":
            self._keep_model(request)
        else:
            self.node.policy.check_masked(masked)
            sums = self._sums(request, task)
        if fault := find_fault(sums, request.expects):
            raise RefusalError(Ground.FAILED, f"its own check of its reply found {fault}")
        return Reply(
            run=request.run,
            kind=request.kind,
            round=request.round,
            arrays=sums,
            name=self.node.name,
            seconds=time.monotonic() - start,
            fingerprint=joined,
            simulated=self.node.data.simulated,
        )

    def _join(self, request: Request, task: Task) -> str:
        # Salted, so that the server cannot tell whether two runs used the same data.
        salted = hashlib.sha256(
            f"{request.run} {self._local(task).fingerprint}".encode()
        ).hexdigest()
        if request.fingerprint not in ("", salted):
            raise RefusalError(
                Ground.CHANGED_DATA,
                "its data has changed since the run began",
                f"put {self.node.data.path} back as it was, or wait for the next run",
            )
        log.info("joined run %s: %s, %d rounds", request.run, task.config.task, task.config.rounds)
        return salted

    def _sums(self, request: Request, task: Task) -> Arrays:
        arguments = unnest("arguments", request.arrays)
        if request.kind == "prepare":
            return self._local(task).answer(request.query, arguments)

        stats, weights = unnest("stats", request.arrays), request.arrays["weights"]
        architecture = task.architecture(stats)
        self.node.policy.check_size(architecture.size)
        examples, network = self._examples_for(task, stats), Network(architecture, weights)
        if request.kind == "calibrate":
            return examples.answer(request.query, arguments, network)

        sums = nest("validation", examples.validate(network))
        if request.kind == "train":
            self.node.policy.check_rows(examples.rows)
            trained = train_round(
                task,
                examples,
                architecture,
                weights,
                name=self.node.name,
                round_number=request.round,
            )
            say = examples.rows if task.config.weighting == "rows" else 1
            sums["update"] = (trained - weights) * np.float32(say)
            sums["say"], sums["rows"] = np.array(float(say)), np.array(float(examples.rows))
            log.info(
                "round %d/%d: trained on %d rows", request.round, task.config.rounds, examples.rows
            )
        return sums

    def _local(self, task: Task) -> LocalData:
        if self._data and self._data[0] == _identity(task.config):
            return self._data[1]
        try:
            return self._read(task)
        except FedphmError as error:
            raise RefusalError(Ground.BAD_DATA, "it cannot use its data", str(error)) from error

    def _read(self, task: Task) -> LocalData:
        self._data = self._examples = None
        data = task.read(self.node.data, name=self.node.name, min_rows=self.node.policy.min_rows)
        self._data = _identity(task.config), data
        return data

    def _examples_for(self, task: Task, stats: Arrays) -> Examples:
        data, key = self._local(task), fingerprint(*(stats[name] for name in sorted(stats)))
        if not self._examples or self._examples[0] != key:
            self._examples = key, data.examples(stats)
        return self._examples[1]

    def _keep_model(self, request: Request) -> None:
        folder = self.node.run_folder(request.run)
        folder.mkdir(parents=True, exist_ok=True)
        write_whole(folder / MODEL_FILE, request.arrays["model"].tobytes())
        log.info("run %s finished; the model is %s", request.run, folder / MODEL_FILE)
        self._data = self._examples = None
        self.finished.append(request.run)


def _identity(config: RunConfig) -> object:
    return config.model_dump(exclude=set(OPERATIONAL))
