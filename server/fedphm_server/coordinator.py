"""A run from end to end: pool statistics, train round by round, close."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from importlib.metadata import version
from typing import Any

import numpy as np
from flwr.serverapp import Grid

from fedphm import __version__
from fedphm.io.model_file import Provenance
from fedphm.learning.model import Model
from fedphm.learning.training import learning_rate
from fedphm.protocol.messages import Kind
from fedphm.protocol.postprocessors import Clip
from fedphm.protocol.queries import Query, Vet
from fedphm.protocol.sums import Schema
from fedphm.protocol.updates import length_schema, update_schema
from fedphm.task import TrainedModel
from fedphm.types import Arrays, Metrics, nest, unnest
from fedphm_server.aggregation import advance, combine_updates, single_update
from fedphm_server.clipping import Lengths, find_excess, find_miscount, median_length
from fedphm_server.exchange import Collected
from fedphm_server.federation import Federation
from fedphm_server.job import Job
from fedphm_server.run_state import NodeRound, RoundRecord

log = logging.getLogger(__name__)


class Coordinator:
    def __init__(self, job: Job, grid: Grid) -> None:
        self._job, self._task, self._config = job, job.task, job.task.config
        self._folder, self._state = job.folder, job.state
        self._checkpoint = job.starting_point()
        self._federation = Federation(grid, self._checkpoint, self._state)

    def run(self) -> None:
        checkpoint, state = self._checkpoint, self._state
        if checkpoint.latest:
            log.info("resuming after round %d", checkpoint.round)
            state.records = tuple(self._folder.rewind(checkpoint))
        self._federation.gather(everyone=self._job.shares_data)
        state.simulated = checkpoint.simulated
        if not checkpoint.state:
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
        checkpoint, misfits = self._checkpoint, self._federation.misfits
        while True:
            known = len(misfits)
            checkpoint.stats = self._task.model.prepared(partial(self._pool, "prepare", {})).stats
            if len(misfits) == known:
                break
            log.info("pooling again without %s", ", ".join(sorted(misfits)))
        weights = self._model.network().vector.numpy()
        checkpoint.state = {"weights": weights, "velocity": np.zeros_like(weights)}

    def _train(self, number: int) -> None:
        """One pass of the paper's Algorithm 2, or with the nodes' proximal term, Algorithm 3."""
        checkpoint, config, start = self._checkpoint, self._config, time.monotonic()

        bound = self._bound(number) if config.clipping else None
        steps = (Clip(length=bound),) if bound else ()
        expects = update_schema(config, checkpoint.state["weights"].size, steps)
        request = self._federation.request(
            "train",
            self._global,
            round=number,
            postprocessors=steps,
            expects=expects | self._validation_schema,
        )
        check = partial(find_excess, config, bound) if bound else None
        collected = self._federation.collect(request, check=check)
        self._publish_latest(collected)

        step = combine_updates(config, number, collected)
        checkpoint.state = advance(config, checkpoint.state, step)
        if checkpoint.lengths:
            checkpoint.lengths.latest = median_length(collected.totals)

        checkpoint.latest = RoundRecord(
            round=number,
            test=self._score(self._trained()),
            participants=collected.names,
            left_out=self._state.left_out,
            nodes={
                name: NodeRound(
                    seconds=reply.seconds,
                    rows=int(reply.arrays["rows"]),
                    update_norm=float(np.linalg.norm(single_update(reply.arrays))),
                    update_bytes=reply.arrays["update"].nbytes,
                    clipped=bool(reply.arrays["clipped"]),
                )
                for name, reply in collected.replies.items()
            },
            simulated=checkpoint.simulated,
            bound=bound,
            clipped=int(collected.totals["clipped"]),
            seconds=time.monotonic() - start,
        )

    def _bound(self, number: int) -> float:
        checkpoint, config = self._checkpoint, self._config
        if not checkpoint.lengths:
            request = self._federation.request(
                "measure", self._global, round=number, expects=length_schema(config)
            )
            median = median_length(self._federation.collect(request, check=find_miscount).totals)
            checkpoint.lengths = Lengths(
                first=median / learning_rate(config, number), latest=median
            )
        return checkpoint.lengths.bound(config, number, checkpoint.state["weights"].size)

    def _publish_latest(self, collected: Collected) -> None:
        """Complete the latest round's record, whose weights the nodes have just validated."""
        if not (record := self._checkpoint.latest):
            return
        metrics = self._model.validation_metrics
        record.validation = metrics(unnest("validation", collected.totals))
        record.validators = collected.names
        for name in record.nodes.keys() & collected.replies.keys():
            sums = unnest("validation", collected.replies[name].arrays)
            record.nodes[name].validation = metrics(sums)
        self._folder.append(record)
        self._state.post(record)

    def _close(self) -> None:
        federation, checkpoint = self._federation, self._checkpoint
        request = federation.request("validate", self._global, expects=self._validation_schema)
        self._publish_latest(federation.collect(request))
        pool = partial(self._pool, "calibrate", nest("stats", checkpoint.stats))
        trained = self._trained(self._model.calibrate(pool, checkpoint.state["weights"]))

        summary = self._summary(trained)
        content = replace(trained, provenance=Provenance.of_run(summary)).to_bytes()
        self._folder.finish(content, summary)
        delivery = federation.request("deliver", {"model": np.frombuffer(content, np.uint8)})
        if missed := federation.broadcast(delivery).left_out:
            log.warning("the model did not reach %s; --resume sends it again", ", ".join(missed))
        log.info("finished%s: %s", " (SIMULATED)" * checkpoint.simulated, self._folder.path)

    def _pool(self, kind: Kind, stats: Arrays, query: Query[Any], vet: Vet | None = None) -> Arrays:
        arrays, name = stats | nest("arguments", query.arguments()), type(query).__name__
        request = self._federation.request(kind, arrays, query=name, expects=query.schema())
        return self._federation.collect(request, vet).totals

    @property
    def _global(self) -> Arrays:
        return {"weights": self._checkpoint.state["weights"]} | nest(
            "stats", self._checkpoint.stats
        )

    @property
    def _validation_schema(self) -> Schema:
        return {
            f"validation/{name}": sum_ for name, sum_ in self._task.model.validation_schema.items()
        }

    @property
    def _model(self) -> Model:
        return self._task.model.with_stats(self._checkpoint.stats)

    def _trained(self, calibration: Arrays | None = None) -> TrainedModel:
        stats, weights = self._checkpoint.stats, self._checkpoint.state["weights"]
        provenance = Provenance(simulated=self._checkpoint.simulated)
        return self._task.trained(self._task, stats, weights, calibration or {}, provenance)

    @cached_property
    def _score(self) -> Callable[[TrainedModel], Metrics | None]:
        test = self._job.test
        return test.scorer(self._model) if test else lambda model: None

    def _summary(self, trained: TrainedModel) -> dict[str, Any]:
        job, checkpoint = self._job, self._checkpoint
        source, test = job.test_data or job.data, self._score(trained)
        return {
            "run": checkpoint.run,
            "simulated": checkpoint.simulated,
            "config": self._config.model_dump(mode="json") | self._model.chosen_options(),
            "learned_from": self._model.learned_from(),
            "data": {
                "path": source.name if source else None,
                "subset": source.subset if source else None,
                "simulated": checkpoint.simulated,
                "nodes": sorted(checkpoint.fingerprints),
            },
            "versions": {"fedphm": __version__}
            | {n: version(n) for n in ("flwr", "torch", "numpy")},
            "seconds": sum(record.seconds for record in self._state.records),
            "validation": self._state.records[-1].validation,
            "test": test and trained.marked(test),
        }
