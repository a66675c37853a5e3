"""A run from end to end: pool statistics, train round by round, close."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.metadata import version
from typing import Any

import numpy as np
from flwr.serverapp import Grid

from fedphm import __version__
from fedphm.messages import Kind, update_schema
from fedphm.model_file import model_bytes
from fedphm.source import Source
from fedphm.sums import Arrays, Schema, nest, unnest
from fedphm.task import Figures, Model, Task, TestSet, Vet
from fedphm_server.aggregation import advance, combine, single_updates
from fedphm_server.checkpoint import Checkpoint
from fedphm_server.dashboard.site import Site
from fedphm_server.exchange import Collected
from fedphm_server.federation import Federation
from fedphm_server.records import Board, NodeRound, RoundRecord
from fedphm_server.run_folder import RunFolder, check_same_run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """One run, as the operator asked for it."""

    task: Task
    folder: RunFolder
    resume: bool = False
    data: Source | None = None
    """A data set, of which the server reads only the test part."""
    test_data: Source | None = None
    shares_data: bool = False
    """The nodes hold shares of one data set, so a run that starts without one is incomplete."""
    dashboard: Site | None = field(default_factory=Site)
    """Where `host` serves the live page. None turns it off."""

    @cached_property
    def test(self) -> TestSet | None:
        if self.test_data:
            return self.task.read_test(self.test_data)
        return self.task.find_test(self.data) if self.data else None

    @cached_property
    def board(self) -> Board:
        return Board(self.task)

    def starting_point(self) -> Checkpoint:
        config, fingerprint = self.task.config, self.test.fingerprint if self.test else ""
        if self.resume and (stored := self.folder.stored()):
            check_same_run(stored, config, fingerprint)
            stored.config = config
            return stored
        simulated = any(source and source.simulated for source in (self.data, self.test_data))
        return Checkpoint(config, fingerprint, simulated=simulated)


class Coordinator:
    def __init__(self, job: Job, grid: Grid) -> None:
        self._job, self._task, self._config = job, job.task, job.task.config
        self._folder, self._board = job.folder, job.board
        self._checkpoint = job.starting_point()
        self._federation = Federation(grid, self._checkpoint, self._board)

    def run(self) -> None:
        checkpoint, board = self._checkpoint, self._board
        if checkpoint.latest:
            log.info("resuming after round %d", checkpoint.round)
            board.records = tuple(self._folder.rewind(checkpoint))
        self._federation.gather(everyone=self._job.shares_data)
        board.simulated = checkpoint.simulated
        if not checkpoint.state:
            board.stage = "preparing"
            self._folder.save(checkpoint)
            self._prepare()
            self._folder.save(checkpoint)
        board.stage = "training"
        while checkpoint.round < self._config.rounds:
            self._train(checkpoint.round + 1)
            self._folder.save(checkpoint)
        board.stage = "closing"
        self._close()
        board.stage = "finished"

    def _prepare(self) -> None:
        checkpoint, misfits = self._checkpoint, self._federation.misfits
        while True:
            known = len(misfits)
            checkpoint.stats = self._task.prepare(partial(self._pool, "prepare", {}))
            if len(misfits) == known:
                break
            log.info("pooling again without %s", ", ".join(sorted(misfits)))
        weights = self._task.architecture(checkpoint.stats).initial_weights(self._config.seed)
        checkpoint.state = {"weights": weights, "velocity": np.zeros_like(weights)}

    def _train(self, number: int) -> None:
        """One pass of the paper's Algorithm 2, or with the nodes' proximal term, Algorithm 3."""
        checkpoint, config, start = self._checkpoint, self._config, time.monotonic()

        expects = update_schema(config, checkpoint.state["weights"].size) | self._validation_schema
        collected = self._federation.collect(
            self._federation.request("train", self._global, round=number, expects=expects)
        )
        self._publish_latest(collected)

        updates, rejected = single_updates(collected)
        if updates:
            bad = max(0, config.tolerated - len(rejected))
            step = combine(config, number, updates, bad)
        else:
            step = collected.totals["update"] / collected.totals["say"]
        checkpoint.state = advance(config, checkpoint.state, step)

        for name, reason in rejected.items():
            log.warning("%s is left out: %s", name, reason)
        checkpoint.latest = RoundRecord(
            round=number,
            test=self._score(self._model()),
            participants=[name for name in collected.names if name not in rejected],
            left_out=self._board.left_out | rejected,
            nodes={
                name: NodeRound(
                    seconds=collected.replies[name].seconds,
                    rows=int(collected.replies[name].arrays["rows"]),
                    update_norm=update.length,
                    update_bytes=collected.replies[name].arrays["update"].nbytes,
                    clipped=update.clipped,
                )
                for name, update in updates.items()
            },
            simulated=checkpoint.simulated,
            seconds=time.monotonic() - start,
        )

    def _publish_latest(self, collected: Collected) -> None:
        """Complete the latest round's record, whose weights the nodes have just validated."""
        if not (record := self._checkpoint.latest):
            return
        figures = self._task.validation_figures
        record.validation = figures(unnest("validation", collected.totals))
        for name in record.nodes.keys() & collected.replies.keys():
            sums = unnest("validation", collected.replies[name].arrays)
            record.nodes[name].validation = figures(sums)
        self._folder.append(record)
        self._board.post(record)

    def _close(self) -> None:
        federation, checkpoint = self._federation, self._checkpoint
        request = federation.request("validate", self._global, expects=self._validation_schema)
        self._publish_latest(federation.collect(request))
        pool = partial(self._pool, "calibrate", self._global)
        model = self._model(self._task.calibrate(pool, checkpoint.stats))

        content = model_bytes(model)
        self._folder.finish(content, self._summary(model))
        delivery = federation.request("deliver", {"model": np.frombuffer(content, np.uint8)})
        if missed := federation.broadcast(delivery).left_out:
            log.warning("the model did not reach %s; --resume sends it again", ", ".join(missed))
        log.info("finished%s: %s", " (SIMULATED)" * checkpoint.simulated, self._folder.path)

    def _pool(
        self,
        kind: Kind,
        context: Arrays,
        query: str,
        arguments: Arrays,
        expects: Schema,
        vet: Vet | None = None,
    ) -> Arrays:
        arrays = context | nest("arguments", arguments)
        request = self._federation.request(kind, arrays, query=query, expects=expects)
        return self._federation.collect(request, vet).totals

    @property
    def _global(self) -> Arrays:
        return {"weights": self._checkpoint.state["weights"]} | nest(
            "stats", self._checkpoint.stats
        )

    @property
    def _validation_schema(self) -> Schema:
        return {f"validation/{name}": sum_ for name, sum_ in self._task.validation_schema().items()}

    def _model(self, calibration: Arrays | None = None) -> Model:
        checkpoint = self._checkpoint
        return self._task.model_type(
            self._task,
            checkpoint.stats,
            checkpoint.state["weights"],
            calibration or {},
            checkpoint.simulated,
        )

    @cached_property
    def _score(self) -> Callable[[Model], Figures | None]:
        test = self._job.test
        return test.scorer(self._checkpoint.stats) if test else lambda model: None

    def _summary(self, model: Model) -> dict[str, Any]:
        job, checkpoint = self._job, self._checkpoint
        source, test = job.test_data or job.data, self._score(model)
        return {
            "run": checkpoint.run,
            "simulated": checkpoint.simulated,
            "config": self._config.model_dump(mode="json"),
            "data": {
                "path": str(source.path) if source else None,
                "subset": source.subset if source else None,
                "simulated": checkpoint.simulated,
                "nodes": sorted(checkpoint.fingerprints),
            },
            "versions": {"fedphm": __version__}
            | {n: version(n) for n in ("flwr", "torch", "numpy")},
            "seconds": sum(record.seconds for record in self._board.records),
            "validation": self._board.records[-1].validation,
            "test": test and model.marked(test),
        }
