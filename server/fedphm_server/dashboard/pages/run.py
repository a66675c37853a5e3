"""The page of one run: live, as the operator's copy, and as the report to pass on."""

import time
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup

from fedphm.io.model_file import MODEL_FILE
from fedphm.registry import read_model
from fedphm_server.dashboard.files import REPORT, offered
from fedphm_server.dashboard.pages import part, render
from fedphm_server.dashboard.pages.curves import panels, round_points
from fedphm_server.dashboard.pages.options import in_force
from fedphm_server.dashboard.status import Status, validators


class RunPage:
    template = "live.html"

    def __init__(self, status: Status) -> None:
        self._status, self._job, self._task = status, status.job, status.job.task
        self._drawn: tuple[object, Markup] | None = None
        self._chosen: dict[str, Any] | None = None

    def values(self) -> dict[str, Any]:
        """What the page's frame needs."""
        name = self._job.folder.path.resolve().name
        return {"name": name, "status": self._status, "captions": self._task.captions}

    def sections(self) -> dict[str, Markup]:
        """The parts that change as the run goes, by the id of their place."""
        self._status.refresh()
        ended = self._status.state.ended
        return self._sections(offered(self._job.folder) if ended else {})

    def operator_page(self) -> str:
        """The live page as it ended."""
        files = {name: name for name in (REPORT, *[MODEL_FILE] * bool(self._status.summary))}
        source = self._job.test_data or self._job.data
        return self._file("operator.html", sections=self._sections(files), source=source)

    def report(self) -> str:
        """It is given no node's name or figures, and no path, so that it can be passed on."""
        job, summary = self._job, self._status.summary
        figures = self._figures()
        return self._file(
            "report.html",
            name=self._task.captions.subject,
            figures=figures,
            state=part("state", self._status, figures, None, {}),
            curves=self._curves(named=False),
            plots=job.test.plots(read_model(job.folder.path)) if summary and job.test else [],
            options=self._options(),
        )

    def _file(self, template: str, **values: Any) -> str:
        return render(template, **(self.values() | values), written=datetime.now(UTC))

    def _sections(self, files: dict[str, str]) -> dict[str, Markup]:
        status, nodes = self._status, self._status.nodes()
        own = {
            node.name: results[0].figures[0]
            for node in nodes
            if node.latest
            and (results := self._task.captions.results(node.latest.validation, None))
        }
        return {
            "state": part("state", status, self._figures(), nodes, files),
            "curves": self._curves(named=True),
            "nodes": part("node_table", status, nodes, own),
            "options": self._options(),
        }

    def _figures(self) -> dict[str, Any]:
        captions, latest, summary = self._task.captions, self._status.latest, self._status.summary
        return {
            "verdict": captions.verdict(summary) if summary else [],
            "results": captions.results(latest.validation, latest.test) if latest else [],
            "rival": captions.rival,
            "nodes": len(validators(latest)) if latest else 0,
            "now": time.time(),
        }

    def _curves(self, *, named: bool) -> Markup:
        """Drawn once a round at most, however many are watching."""
        records, summary = self._status.state.records, self._status.summary
        version = len(records), bool(summary), named
        if not self._drawn or self._drawn[0] != version:
            points = round_points(self._task.captions, records, summary)
            self._drawn = version, part("curves", panels(points, "round", named=named))
        return self._drawn[1]

    def _options(self) -> Markup:
        if self._chosen is None and self._status.round and (stored := self._job.folder.stored()):
            self._chosen = self._task.model.with_stats(stored.stats).chosen_options()
        return part("options", in_force(self._task.config, self._chosen or {}))
