"""`summary.json`: what a finished run says of itself, and how it compares with the one before."""

import logging
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from fedphm import __version__
from fedphm.errors import DataError
from fedphm.learning.model import Model
from fedphm.types import Metrics
from fedphm_server.checkpoint import Checkpoint
from fedphm_server.job import Job
from fedphm_server.run_folder import read_summary

log = logging.getLogger(__name__)

MUCH_WORSE = 1.5  # times the validation error of the run before


def summarise(job: Job, checkpoint: Checkpoint, test: Metrics | None) -> dict[str, Any]:
    records, source = job.state.records, job.test_data or job.data
    model, validation = job.task.model.with_stats(checkpoint.stats), records[-1].validation
    rounds = Counter(name for record in records for name in record.participants)
    asked = {*rounds, *checkpoint.fingerprints, *(n for r in records for n in r.left_out)}
    return {
        "run": checkpoint.run,
        "simulated": checkpoint.simulated,
        "config": checkpoint.config.model_dump(mode="json") | model.chosen_options(),
        "learned_from": model.learned_from(),
        "data": {
            "path": source.name if source else None,
            "subset": source.subset if source else None,
            "simulated": checkpoint.simulated,
            "nodes": sorted(checkpoint.fingerprints),
            "rounds": {name: rounds[name] for name in sorted(asked)},
        },
        "versions": {"fedphm": __version__} | {n: version(n) for n in ("flwr", "torch", "numpy")},
        "seconds": sum(record.seconds for record in records),
        "validation": validation,
        "test": test,
        "previous": _against_previous(job, model, validation),
    }


def warn_of_weaknesses(summary: Mapping[str, Any]) -> None:
    total = summary["config"]["rounds"]
    for name, rounds in summary["data"]["rounds"].items():
        if rounds < total / 2:
            words = name, rounds, total
            log.warning("%s was in %d of %d rounds, so the model may not suit its data", *words)
    if (previous := summary["previous"]) and previous["much_worse"]:
        log.warning(
            "this run is much worse than the last: its validation error is %.1f times that of "
            "run %s. Ask the airlines what has changed in their data",
            previous["ratio"],
            previous["run"],
        )


def _against_previous(job: Job, model: Model, validation: Metrics | None) -> dict[str, Any] | None:
    """None unless the coordinator's last run learned the same thing with the same model."""
    last = None
    with suppress(DataError):  # it is only a copy, which this run replaces
        last = job.last_summary and read_summary(job.last_summary)
    if not (last and last["validation"] and validation):
        return None
    options = model.config.model_dump(mode="json", include=set(model.config.for_prediction))
    given = options.keys() - {"seed", *model.chosen_options()}
    if any(last["config"].get(name) != options[name] for name in given):
        return None
    if not (error := model.error(last["validation"])):
        return None
    ratio = model.error(validation) / error
    return {"run": last["run"], "error": error, "ratio": ratio, "much_worse": ratio > MUCH_WORSE}
