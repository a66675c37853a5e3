"""The grounds for trusting the forecasts: data check, back-test, models and ledger."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from fedphm.errors import FedphmError, is_expected, message_of
from fedphm.rul.check import check_records
from fedphm.rul.model import TrainedRulModel
from fedphm.rul.operations.backtest import backtest, past_records
from fedphm.source import Source
from fedphm.task import TrainedModel
from fedphm_client.catalogue import Listed, list_models
from fedphm_client.config import NodeConfig
from fedphm_client.ledger import LEDGER, entries
from fedphm_client.service.schema import Node, Review, Sent
from fedphm_client.state import read_state

log = logging.getLogger(__name__)


def review(trained: TrainedModel, source: Source) -> Review:
    """Never raises: a part that fails is left out, with the cause."""
    if not isinstance(trained, TrainedRulModel):
        return Review()
    parts: dict[str, Callable[[], Any]] = {
        "check": lambda: check_records(source, trained.model.config),
        "backtest": lambda: backtest(trained, past_records(trained, source), source),
    }
    found, faults = {}, {}
    for name, make in parts.items():
        try:
            found[name] = make()
        except Exception as error:
            if not is_expected(error):
                log.exception("the %s failed", name)
            faults[name] = message_of(error)
    return Review(**found, faults=faults)


def describe_node(node: NodeConfig) -> Node:
    models: list[Listed] = []
    sent: list[Sent] = []
    with suppress(FedphmError, OSError):  # the watcher reports a damaged choice of model
        models = list_models(node)
    with suppress(FileNotFoundError):
        sent = _sent(node.folder, (node.folder / LEDGER).stat().st_size)
    return Node(name=node.name, state=read_state(node.folder), models=models, sent=sent)


@lru_cache(maxsize=1)
def _sent(folder: Path, _size: int) -> list[Sent]:
    """By run. An entry that names none, as a key exchange, goes with the run before it."""
    runs: dict[str | None, Sent] = {}
    run = None
    for entry in entries(folder):
        run, kind, time = entry.get("run") or run, entry["kind"], entry["time"]
        if run not in runs:
            runs[run] = Sent(run=run, first=time, last=time)
        sent, numbers = runs[run], bool(entry["shapes"])
        sent.last = datetime.fromisoformat(time)
        sent.messages += 1
        sent.bytes += entry["bytes"]
        sent.masked += numbers and kind.startswith("secure-")
        sent.unmasked += numbers and not kind.startswith("secure-")
        sent.refusals += kind == "refusal"
    return list(runs.values())
