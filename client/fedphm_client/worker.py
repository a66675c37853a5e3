"""Answering the server's requests from the node's own data."""

import hashlib
import logging
import time
from collections.abc import Callable
from typing import Any

import torch

from fedphm.config import OPERATIONAL, RunConfig
from fedphm.errors import FedphmError, RefusalCode, RefusalError
from fedphm.learning.model import Examples, Model, NodeData
from fedphm.learning.training import train_round
from fedphm.protocol.messages import Reply, Request
from fedphm.protocol.sums import find_fault
from fedphm.protocol.updates import length_sums, update_sums
from fedphm.registry import load_task, parse_config
from fedphm.task import Task
from fedphm.types import Array, Arrays, fingerprint, nest, unnest
from fedphm_client.config import NodeConfig
from fedphm_client.deliveries import keep_model

log = logging.getLogger(__name__)


class Worker:
    """A reply depends only on the data and the request. What is kept here is a cache."""

    def __init__(self, read_config: Callable[[], NodeConfig]) -> None:
        self._read_config = read_config
        self.node = read_config()
        self._data: tuple[object, NodeData[Any]] | None = None
        self._examples: tuple[str, Examples] | None = None
        self._trained: tuple[object, Array] | None = None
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
            raise RefusalError(RefusalCode.FAILED, f"its own check of its reply found {fault}")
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
            f"{request.run} {self._local(task).records.fingerprint}".encode()
        ).hexdigest()
        if request.fingerprint not in ("", salted):
            raise RefusalError(
                RefusalCode.CHANGED_DATA,
                "its data has changed since the run began",
                f"put {self.node.data.path} back as it was, or wait for the next run",
            )
        log.info("joined run %s: %s, %d rounds", request.run, task.config.task, task.config.rounds)
        return salted

    def _sums(self, request: Request, task: Task) -> Arrays:
        model = task.model.with_stats(unnest("stats", request.arrays))
        if request.query:
            query = model.query(request.query, unnest("arguments", request.arrays))
            preparing = request.kind == "prepare"
            return query.answer(self._local(task) if preparing else self._examples_for(task, model))

        examples, weights = self._examples_for(task, model), request.arrays["weights"]
        if request.kind == "measure":
            return length_sums(task.config, self._update(request, model, examples), examples.rows)
        sums = nest("validation", examples.validate(model.network(weights)))
        if request.kind == "train":
            update, rows = self._update(request, model, examples), examples.rows
            sums |= update_sums(task.config, update, rows, request.postprocessors)
            log.info("round %d/%d: trained on %d rows", request.round, task.config.rounds, rows)
        return sums

    def _update(self, request: Request, model: Model, examples: Examples) -> Array:
        """Kept, since a round is asked for again after it is measured, or if it fails."""
        self.node.policy.check_rows(examples.rows)
        weights = request.arrays["weights"]
        key = examples, request.round, fingerprint(weights)
        if not self._trained or self._trained[0] != key:
            name, number = self.node.name, request.round
            trained = train_round(model, examples, weights, name=name, round_number=number)
            self._trained = key, trained - weights
        return self._trained[1]

    def _local(self, task: Task) -> NodeData[Any]:
        if self._data and self._data[0] == _identity(task.config):
            return self._data[1]
        try:
            return self._read(task)
        except FedphmError as error:
            raise RefusalError(
                RefusalCode.BAD_DATA, "it cannot use its data", str(error)
            ) from error

    def _read(self, task: Task) -> NodeData[Any]:
        self._data = self._examples = None
        data = task.read(self.node.data, name=self.node.name, min_rows=self.node.policy.min_rows)
        self._data = _identity(task.config), data
        return data

    def _examples_for(self, task: Task, model: Model) -> Examples:
        data, key = (
            self._local(task),
            fingerprint(*map(model.stats.__getitem__, sorted(model.stats))),
        )
        if not self._examples or self._examples[0] != key:
            self.node.policy.check_size(len(model.network().vector))
            self._examples = key, model.examples(data)
        return self._examples[1]

    def _keep_model(self, request: Request) -> None:
        keep_model(self.node, request.run, request.arrays["model"].tobytes())
        self._data = self._examples = self._trained = None
        self.finished.append(request.run)


def _identity(config: RunConfig) -> object:
    return config.model_dump(exclude=set(OPERATIONAL))
