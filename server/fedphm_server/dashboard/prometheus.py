"""The run as Prometheus metrics, read from the state at each scrape."""

from collections.abc import Iterable, Iterator, Mapping
from typing import get_args

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from fedphm import __version__
from fedphm_server.dashboard.status import Status
from fedphm_server.run_state import Stage
from fedphm_server.service import Service, start_of


def exposition(status: Status | None, service: Service) -> bytes:
    registry = CollectorRegistry()
    registry.register(_RunCollector(status, service))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


class _RunCollector(Collector):
    def __init__(self, status: Status | None, service: Service) -> None:
        self._status, self._service = status, service

    def collect(self) -> Iterable[Metric]:
        if status := self._status:
            status.refresh()
            yield from (*_run(status), *_nodes(status))
        if self._service.history:
            yield from _schedule(self._service)


def _schedule(service: Service) -> Iterator[Metric]:
    folders, start = service.folders(), service.next_start
    finished = [start_of(folder).timestamp() for folder in folders if folder.finished]
    for name, meaning, value in (
        ("next_run", "When the next run starts.", start.timestamp() if start else None),
        (
            "last_finished_run",
            "When the latest run that finished began.",
            max(finished, default=None),
        ),
    ):
        yield GaugeMetricFamily(f"fedphm_{name}_timestamp_seconds", meaning, value)


def _run(status: Status) -> Iterator[Metric]:
    state, config, latest = status.state, status.state.task.config, status.latest
    about = {"version": __version__, "simulated": str(status.simulated).lower()}
    about |= {"task": config.task, "model": config.model, "strategy": config.strategy}
    yield InfoMetricFamily("fedphm_run", "What is being trained.", about)
    stages = {stage: stage == state.stage for stage in get_args(Stage)}
    yield _by("stage", "stage", "1 for the stage that the run is in.", stages)

    seconds = latest.seconds if latest else None
    for name, meaning, value in (
        ("round", "The latest round that has a record.", status.round),
        ("rounds", "Rounds in the whole run.", config.rounds),
        ("round_duration_seconds", "How long the latest round took.", seconds),
        ("round_timestamp_seconds", "When the latest record appeared.", state.posted),
        ("time_left_seconds", "The estimated time until training ends.", status.seconds_left),
        ("quorum", "Replies that a round needs.", config.replies_needed),
    ):
        yield GaugeMetricFamily(f"fedphm_{name}", meaning, value)

    figures = GaugeMetricFamily(
        "fedphm_figure", "The latest round's point on each curve.", labels=["chart", "line"]
    )
    curves = state.task.captions.curves(latest.validation, latest.test) if latest else {}
    for measure, lines in curves.items():
        chart = f"{measure.term} ({measure.unit})" if measure.term else measure.name
        for line, figure in lines.items():
            figures.add_metric([chart, line.name], figure)
    yield figures


def _nodes(status: Status) -> Iterator[Metric]:
    nodes = status.nodes()
    online = {node.name: node.online for node in nodes}
    yield GaugeMetricFamily("fedphm_nodes_online", "Connected nodes.", sum(online.values()))
    yield _by("node", "node_online", "1 if the node is connected.", online)
    for name, meaning, counts in (
        ("node_rounds", "Rounds that it took part in.", {n.name: n.rounds for n in nodes}),
        (
            "node_missed_rounds",
            "Rounds that it was left out of.",
            {n.name: n.missed for n in nodes},
        ),
    ):
        yield _by("node", name, meaning, counts, CounterMetricFamily)

    parts = {node.name: node.latest for node in nodes if node.latest}
    for name, meaning, field in (
        ("node_duration_seconds", "How long it worked in the latest round.", "seconds"),
        ("node_update_bytes", "The size of its latest update.", "update_bytes"),
        ("node_update_norm", "The length of its latest update.", "update_norm"),
    ):
        yield _by("node", name, meaning, {n: getattr(part, field) for n, part in parts.items()})


def _by(
    label: str,
    name: str,
    meaning: str,
    values: Mapping[str, float],
    kind: type[GaugeMetricFamily | CounterMetricFamily] = GaugeMetricFamily,
) -> Metric:
    family = kind(f"fedphm_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
