"""The page of a coordinator that stays up: its runs, their trend, and the next start."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from markupsafe import Markup

from fedphm.errors import FedphmError
from fedphm.registry import load_task, recorded_config
from fedphm.views.captions import Captions, Results
from fedphm.views.text import natural_key
from fedphm_server.dashboard.files import offered
from fedphm_server.dashboard.nodes import Roster
from fedphm_server.dashboard.pages import pages
from fedphm_server.dashboard.pages.curves import Point, panels
from fedphm_server.dashboard.status import validators
from fedphm_server.run_folder import RunFolder
from fedphm_server.service import Service, start_of


@dataclass(frozen=True)
class Finished:
    summary: dict[str, Any]
    captions: Captions
    point: Point

    @property
    def results(self) -> list[Results]:
        return self.captions.results(self.summary["validation"], self.summary["test"])


@dataclass(frozen=True)
class PastRun:
    start: datetime
    state: str
    note: str
    files: dict[str, str]
    finished: Finished | None


class HistoryPage:
    template = "history.html"

    def __init__(self, service: Service, roster: Roster) -> None:
        self._service, self._roster = service, roster
        self._finished: dict[RunFolder, Finished] = {}  # a finished run never changes
        self._drawn: tuple[list[datetime], Markup] | None = None

    def values(self) -> dict[str, Any]:
        return {"name": "History of runs", "every": self._service.every}

    def sections(self) -> dict[str, Markup]:
        runs = [self._read(folder) for folder in self._service.folders()]
        finished = [run.finished for run in runs if run.finished]
        if not self._drawn or self._drawn[0] != [run.point.x for run in finished]:
            trend = panels(_comparable([run.point for run in finished]), "", named=True)
            self._drawn = [run.point.x for run in finished], _part("trend", trend)
        latest = next((run for run in reversed(runs) if run.finished), None)
        members = sorted(self._roster().items(), key=lambda member: natural_key(member[0]))
        return {
            "state": _part("schedule", self._service.next_start, time.time(), runs[-1:], latest),
            "curves": self._drawn[1],
            "runs": _part("run_table", runs[::-1]),
            "nodes": _part("member_table", members),
        }

    def _read(self, folder: RunFolder) -> PastRun:
        start, files, job = start_of(folder), offered(folder), self._service.job
        try:
            if finished := self._finished.get(folder) or _read_finished(folder):
                self._finished[folder] = finished
                return PastRun(start, "finished", _warning(finished.summary), files, finished)
            if failure := folder.failure():
                return PastRun(start, "failed", failure, files, None)
        except (FedphmError, OSError, KeyError, TypeError) as error:
            return PastRun(start, "unreadable", str(error), files, None)
        running = job and job.folder == folder and not job.state.ended
        return PastRun(start, "under way" if running else "unfinished", "", files, None)


def _read_finished(folder: RunFolder) -> Finished | None:
    if not (summary := folder.summary()):
        return None
    captions = load_task(recorded_config(summary["config"], folder.path)).captions
    curves, records = captions.curves(summary["validation"], summary["test"]), folder.records()
    nodes = validators(records[-1]) if records else summary["data"]["nodes"]
    return Finished(summary, captions, Point(start_of(folder), curves, nodes))


def _comparable(points: list[Point]) -> list[Point]:
    """With only the figures that were measured as the latest run's were."""
    latest = points[-1].curves if points else {}
    return [
        point._replace(
            curves={
                measure: {line: values[line] for line in latest[measure] if line in values}
                for measure, values in point.curves.items()
                if measure in latest
            }
        )
        for point in points
    ]


def _warning(summary: dict[str, Any]) -> str:
    if (previous := summary.get("previous")) and previous["much_worse"]:
        return "Much worse than the run before. Ask the members what changed in their data."
    return ""


def _part(macro: str, *arguments: Any) -> Markup:
    return pages.macro("history_parts.html", macro, *arguments)
