"""Answering the server's requests from the node's own data."""

import hashlib
import logging
import time
from collections.abc import Callable
from typing import Any

import torch

from fedphm.errors import RefusalCode, RefusalError, is_expected, message_of
from fedphm.learning.model import Examples, Fingerprinted, Model, NodeData
from fedphm.learning.training import train_round
from fedphm.protocol.messages import Kind, Reply, Request
from fedphm.protocol.sums import find_fault
from fedphm.protocol.updates import length_sums, update_sums
from fedphm.registry import load_task, parse_config
from fedphm.task import Task
from fedphm.types import Array, Arrays, fingerprint, nest, unnest
from fedphm_client.config import NodeConfig
from fedphm_client.deliveries import keep_model
from fedphm_client.holdings import Holdings
from fedphm_client.snapshot import Snapshot
from fedphm_client.state import Stage, StateFile

log = logging.getLogger(__name__)

_STAGES: dict[Kind, Stage] = {
    "join": "preparing",
    "prepare": "preparing",
    "stats": "training",
    "measure": "training",
    "train": "training",
    "validate": "closing",
    "calibrate": "closing",
    "deliver": "finished",
    "abandon": "abandoned",
}


class Worker:
    """A reply depends only on the data, the run's statistics and the request."""

    def __init__(
        self,
        read_config: Callable[[], NodeConfig],
        *,
        transient: bool = False,
        records: Fingerprinted | None = None,
    ) -> None:
        """A `transient` node's folder ends with its process, so it keeps no snapshot or state.

        `records` are its data for the first run, if they have been read already.
        """
        self._read_config, self._snapshots = read_config, not transient
        self.node = read_config()
        self.state = StateFile(None if transient else self.node.folder)
        self._held: Holdings | None = None
        self._read_ahead = records
        self._trained: tuple[object, Array] | None = None
        self.ended: Kind | None = None
        """`deliver` or `abandon`, once the node has heard the end of a run."""
        # Small batches gain nothing from more, and a result would depend on the count of cores.
        torch.set_num_threads(1)

    def answer(self, request: Request, *, masked: bool) -> Reply:
        """Raises `RefusalError` with a reason that is safe to send."""
        start, config = time.monotonic(), parse_config(request.config)
        stage, secure = _STAGES[request.kind], config.secure_aggregation
        about = {"run": request.run, "round": request.round, "rounds": config.rounds}
        try:
            fields = self._act(request, load_task(config), masked)
            if fault := find_fault(fields.get("arrays", {}), request.expects):
                raise RefusalError(RefusalCode.FAILED, f"its own check of its reply found {fault}")
        except Exception as error:
            self.state.note(**about, secure=secure, stage="left out", refusal=message_of(error))
            if isinstance(error, RefusalError) and error.code in RefusalCode.about_data():
                self._let_go(request.run)  # it may join again, with corrected data
            raise
        self.state.note(**about, secure=secure, stage=stage, refusal=None)
        return Reply(
            run=request.run,
            kind=request.kind,
            round=request.round,
            name=self.node.name,
            seconds=time.monotonic() - start,
            **fields,
        )

    def _act(self, request: Request, task: Task, masked: bool) -> dict[str, Any]:
        """Do what is asked, and return the fields of the reply that depend on it."""
        if request.kind == "join":
            self.node = self._read_config()
        if request.kind != "abandon":
            self.node.policy.check_run(task.config, request.round)
        match request.kind:
            case "join":
                joined = self._join(request, task)
                return {"fingerprint": joined, "simulated": self.node.data.simulated}
            case "stats":
                self._take_stats(request, task)
            case "deliver" | "abandon":
                self._end(request)
            case _:
                self.node.policy.check_masked(masked)
                return {"arrays": self._sums(request, task)}
        return {}

    def _join(self, request: Request, task: Task) -> str:
        records, config = self._holdings(request.run, task).data.records, task.config
        # Salted, so that the server cannot tell whether two runs used the same data.
        salted = hashlib.sha256(f"{request.run} {records.fingerprint}".encode()).hexdigest()
        if request.fingerprint not in ("", salted):
            raise RefusalError(
                RefusalCode.CHANGED_DATA,
                "its data has changed since the run began, and it has no snapshot",
                f"put {self.node.data.name} back as it was, or wait for the next run",
            )
        log.info("joined run %s: %s, %d rounds", request.run, config.task, config.rounds)
        mode = "on" if config.secure_aggregation else "off"
        log.info("secure aggregation is %s: the server will see %s", mode, config.disclosure)
        return salted

    def _take_stats(self, request: Request, task: Task) -> None:
        try:
            self._holdings(request.run, task).take_stats(unnest("stats", request.arrays))
        except RefusalError as refusal:
            if refusal.code != RefusalCode.MISFIT or not request.late:
                raise
            raise RefusalError(
                RefusalCode.UNCOVERED,
                "it came after this run's statistics were pooled, and they do not cover its data",
                f"{refusal.reason}. The next run pools them anew, with this node from the start",
            ) from refusal

    def _sums(self, request: Request, task: Task) -> Arrays:
        held = self._holdings(request.run, task)
        if request.kind == "prepare":
            query = task.model.query(request.query, unnest("arguments", request.arrays))
            return query.answer(held.data)
        model, examples = held.model, held.examples
        if request.kind == "calibrate":
            return model.query(request.query, unnest("arguments", request.arrays)).answer(examples)
        if request.kind == "measure":
            return length_sums(task.config, self._update(request, model, examples), examples.rows)
        sums = nest("validation", examples.validate(model.network(request.arrays["weights"])))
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

    def _holdings(self, run: str, task: Task) -> Holdings:
        if not (self._held and self._held.run == run):
            self._held = self._trained = None  # before the next run's data fills the memory
            node, records, self._read_ahead = self.node, self._read_ahead, None
            least = node.policy.min_rows
            data = None if records is None else NodeData(records, task.model, node.name, least)
            try:
                self._held = Holdings(node, run, task, self._snapshots, data)
            except Exception as error:
                if not is_expected(error):
                    raise
                reason = "it cannot use its data"
                raise RefusalError(RefusalCode.BAD_DATA, reason, message_of(error)) from error
        return self._held

    def _end(self, request: Request) -> None:
        if request.kind == "deliver":
            keep_model(self.node, request.run, request.arrays["model"].tobytes())
        else:
            log.warning("run %s has ended without a model; the server's log says why", request.run)
        self._let_go(request.run)
        self.ended = request.kind

    def _let_go(self, run: str) -> None:
        Snapshot(self.node.folder, run).remove()
        if self._held and self._held.run == run:
            self._held = self._trained = None
