"""A run from end to end: pool statistics, train round by round, close."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from flwr.serverapp import Grid

from fedphm.errors import FederationError, FedphmError
from fedphm.io.model_file import Provenance
from fedphm.learning.model import Model
from fedphm.learning.schedule import learning_rate
from fedphm.protocol.messages import Kind, Request
from fedphm.protocol.postprocessors import Clip
from fedphm.protocol.queries import Pool
from fedphm.protocol.sums import Schema
from fedphm.protocol.updates import length_schema, update_schema
from fedphm.task import TrainedModel
from fedphm.types import Array, Arrays, Metrics, unnest
from fedphm_server.aggregation import advance, combine_updates, single_update
from fedphm_server.clipping import Lengths, find_excess, find_miscount, median_length
from fedphm_server.federation.attendance import Attendance
from fedphm_server.federation.collection import Federation
from fedphm_server.federation.delivery import Delivery, abandon
from fedphm_server.federation.exchange import Check, Collected
from fedphm_server.job import Job
from fedphm_server.run_state import NodeRound, RoundRecord
from fedphm_server.summary import summarise, warn_of_weaknesses

log = logging.getLogger(__name__)


class Coordinator:
    def __init__(self, job: Job, grid: Grid) -> None:
        self._job, self._grid, self._task, self._config = job, grid, job.task, job.task.config
        self._folder, self._state = job.folder, job.state
        self._checkpoint = job.starting_point()
        self._attendance = Attendance(grid, self._checkpoint, job)
        self._federation = Federation(grid, self._checkpoint, self._attendance)

    def run(self) -> None:
        checkpoint, state = self._checkpoint, self._state
        self._folder.save(checkpoint)
        if checkpoint.latest:
            log.info("resuming after round %d", checkpoint.round)
            state.records = tuple(self._folder.rewind(checkpoint))
        self._attendance.gather()
        state.simulated = checkpoint.simulated
        if not checkpoint.begun:
            state.stage = "preparing"
            self._folder.save(checkpoint)
            self._prepare()
            self._folder.save(checkpoint)
        state.stage = "training"
        while checkpoint.round < self._config.rounds:
            self._train(checkpoint.round + 1)
            self._folder.save(checkpoint)
        state.stage = "closing"
        self._close()
        state.stage = "finished"

    def _prepare(self) -> None:
        checkpoint = self._checkpoint
        model, checkpoint.pooled = self._pooling("prepare", self._task.model.prepared)
        weights = model.network().vector.numpy()
        checkpoint.stats = model.stats
        checkpoint.state = {"weights": weights, "velocity": np.zeros_like(weights)}

    def _train(self, number: int) -> None:
        """One pass of the paper's Algorithm 2, or with the nodes' proximal term, Algorithm 3."""
        checkpoint, config, start = self._checkpoint, self._config, self._working_time()

        bound = self._bound(number) if config.clipping else None
        steps = (Clip(length=bound),) if bound else ()
        expects = update_schema(config, self._weights.size, steps) | self._validation_schema
        collected = self._collect_and_score(
            self._request("train", expects, round=number, postprocessors=steps),
            partial(find_excess, config, bound) if bound else None,
        )

        step = combine_updates(config, number, collected)
        checkpoint.state = advance(config, checkpoint.state, step)
        if checkpoint.lengths:
            checkpoint.lengths.latest = median_length(collected.totals)

        checkpoint.latest = RoundRecord(
            round=number,
            participants=collected.names,
            left_out=self._state.left_out,
            nodes=_parts(collected),
            simulated=checkpoint.simulated,
            bound=bound,
            clipped=int(collected.totals["clipped"]),
            seconds=self._working_time() - start,
        )

    def _bound(self, number: int) -> float:
        checkpoint, config = self._checkpoint, self._config
        if not checkpoint.lengths:
            request = self._request("measure", length_schema(config), round=number)
            median = median_length(self._federation.collect(request, find_miscount).totals)
            pace = median / learning_rate(config, number)
            checkpoint.lengths = Lengths(first=pace, latest=median)
        return checkpoint.lengths.bound(config, number, self._weights.size)

    def _collect_and_score(self, request: Request, check: Check | None = None) -> Collected:
        """While the nodes validate the latest round's weights, score those on the test data."""
        if not (record := self._checkpoint.latest):
            return self._federation.collect(request, check)
        with ThreadPoolExecutor(1) as meanwhile:
            test = meanwhile.submit(lambda: self._score(self._trained()))
            collected = self._federation.collect(request, check)
        record.test = test.result()
        self._publish(record, collected)
        return collected

    def _publish(self, record: RoundRecord, collected: Collected) -> None:
        """Complete a round's record with the nodes' validation, and write it."""
        metrics = self._model.validation_metrics
        record.validation = metrics(unnest("validation", collected.totals))
        record.validators = collected.names
        for name in record.nodes.keys() & collected.replies.keys():
            sums = unnest("validation", collected.replies[name].arrays)
            record.nodes[name].validation = metrics(sums)
        self._folder.append(record)
        self._state.post(record)

    def _close(self) -> None:
        checkpoint, job = self._checkpoint, self._job
        self._collect_and_score(self._request("validate", self._validation_schema))
        calibrate = self._model.calibrate
        calibration, _ = self._pooling("calibrate", lambda pool: calibrate(pool, self._weights))

        trained = self._trained(calibration)
        test = self._score(trained)
        summary = summarise(job, checkpoint, test and trained.marked(test))
        checkpoint.missed = sorted(self._attendance.members)
        checkpoint.refused = sorted(self._attendance.refusals)
        self._folder.save(checkpoint)
        model = replace(trained, provenance=Provenance.of_run(summary)).to_bytes()
        self._folder.finish(model, summary, copy=job.last_summary)

        delivery = Delivery(self._grid, checkpoint, self._folder)
        delivery.offer()
        checkpoint.missed = sorted(delivery.owed)
        self._folder.save(checkpoint)
        delivery.report_missed(job.revoked())
        warn_of_weaknesses(summary)
        log.info("finished%s: %s", " (SIMULATED)" * checkpoint.simulated, self._folder.path)

    def _pooling[T](self, kind: Kind, work: Callable[[Pool], T]) -> tuple[T, list[str]]:
        try:
            return self._federation.pooling(kind, work)
        except FedphmError as error:
            # Any other is the model's own finding, which resuming would only repeat.
            if not (isinstance(error, FederationError) or self._job.shares_data):
                abandon(self._grid, self._checkpoint)
            raise

    def _request(self, kind: Kind, expects: Schema, **fields: object) -> Request:
        return self._checkpoint.request(kind, {"weights": self._weights}, expects=expects, **fields)

    def _working_time(self) -> float:
        return time.monotonic() - self._state.waited

    @property
    def _weights(self) -> Array:
        return self._checkpoint.state["weights"]

    @property
    def _validation_schema(self) -> Schema:
        schema = self._task.model.validation_schema
        return {f"validation/{name}": declared for name, declared in schema.items()}

    @property
    def _model(self) -> Model:
        return self._task.model.with_stats(self._checkpoint.stats)

    def _trained(self, calibration: Arrays | None = None) -> TrainedModel:
        stats, provenance = self._checkpoint.stats, Provenance(simulated=self._checkpoint.simulated)
        return self._task.trained(self._task, stats, self._weights, calibration or {}, provenance)

    @cached_property
    def _score(self) -> Callable[[TrainedModel], Metrics | None]:
        test = self._job.test
        return test.scorer(self._model) if test else lambda model: None


def _parts(collected: Collected) -> dict[str, NodeRound]:
    return {
        name: NodeRound(
            seconds=reply.seconds,
            rows=int(reply.arrays["rows"]),
            update_norm=float(np.linalg.norm(single_update(reply.arrays))),
            update_bytes=reply.arrays["update"].nbytes,
            clipped=bool(reply.arrays["clipped"]),
        )
        for name, reply in collected.replies.items()
    }
