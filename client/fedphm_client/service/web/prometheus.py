"""The fleet as Prometheus metrics, for alerts."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import get_args
from weakref import WeakKeyDictionary

import numpy as np
from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from fedphm.errors import FedphmError
from fedphm.io.tables import DAY
from fedphm.rul.operations.urgency import Status
from fedphm_client.deliveries import read_choice
from fedphm_client.service.outlook import Outlook
from fedphm_client.service.watcher import Watcher
from fedphm_client.state import read_state

_written: WeakKeyDictionary[Outlook, tuple[tuple[float, ...], bytes]] = WeakKeyDictionary()


class _Metrics(Collector):
    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterable[Metric]:
        return self._metrics


def exposition(watcher: Watcher, within: Sequence[float] | None) -> bytes:
    """It answers before there are forecasts too, since that is something to alert on."""
    text = generate_latest(_Metrics(_service(watcher)))
    if watcher.edition and isinstance(outlook := watcher.edition.results, Outlook):
        text += _fleet_text(outlook, tuple(dict.fromkeys(within or [outlook.within])))
    return text


def _service(watcher: Watcher) -> Iterator[Metric]:
    edition = watcher.edition
    current = bool(edition and not watcher.fault)
    yield _gauge("forecasts_current", "1 if the model and the data can both be read.", current)
    if edition:
        about = edition.name.model_dump(exclude={"date", "horizon"}, exclude_none=True)
        labels = {
            name: str(value).lower() if name == "simulated" else value
            for name, value in about.items()
        }
        yield InfoMetricFamily("fedphm_model", "The model behind the forecasts.", labels)
        for name, meaning, time in (
            ("model", "When the model was trained.", edition.name.date),
            ("read", "When the data was last found readable.", watcher.read_at),
        ):
            yield _gauge(f"{name}_timestamp_seconds", meaning, time.timestamp())
    if node := watcher.inputs.node:
        connected = read_state(node.folder).connected
        yield _gauge("node_connected", "1 if the node is in touch with its server.", connected)
        with suppress(FedphmError):
            rejected = [not each.accepted for each in read_choice(node).verdicts.values()]
            yield _gauge("model_rejected", "1 if the latest delivery was.", any(rejected[-1:]))


def _fleet_text(outlook: Outlook, within: tuple[float, ...]) -> bytes:
    """Kept with the outlook, since a large fleet's lines take a while to write."""
    if (kept := _written.get(outlook)) is None or kept[0] != within:
        _written[outlook] = kept = within, generate_latest(_Metrics(_fleet(outlook, within)))
    return kept[1]


def _fleet(outlook: Outlook, within: Sequence[float]) -> Iterator[Metric]:
    table, unit = outlook.engines(within), outlook.model.time_unit
    counts = GaugeMetricFamily("fedphm_engines", "Engines by status.", labels=["status"])
    for status in get_args(Status):
        counts.add_metric([status], int((table["status"] == status).sum()))
    yield counts
    if outlook.dated:
        newest = DAY * float(np.nanmax(outlook.days))
        yield _gauge("latest_row_timestamp_seconds", "The date of the fleet's latest row.", newest)

    flying = table[~outlook.failed]
    for column, meaning in {
        "rul": f"Life left, in {unit}.",
        "rul_low": "The lower end of its 90% interval.",
        "rul_high": "The upper end.",
        "in_doubt": "1 if the forecast cannot be taken at its word.",
    }.items():
        family = GaugeMetricFamily(f"fedphm_engine_{column}", meaning, labels=["unit"])
        for engine, value in zip(flying["unit"], flying[column], strict=True):
            family.add_metric([engine], value)
        yield family
    meaning = f"The chance of failing within so many {unit}."
    risks = GaugeMetricFamily("fedphm_engine_risk", meaning, labels=["unit", "within"])
    for horizon in dict.fromkeys(f"{each:g}" for each in within):
        for engine, value in zip(flying["unit"], flying[f"risk_{horizon}"], strict=True):
            risks.add_metric([engine, horizon], value)
    yield risks


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"fedphm_{name}", meaning, value)
