"""The parts of a run's page that change as it goes. Its report shows them as they end."""

from markupsafe import Markup

from fedphm_server.dashboard.curves import progress_charts
from fedphm_server.dashboard.pages import part
from fedphm_server.dashboard.status import Status


class Sections:
    def __init__(self, status: Status) -> None:
        self._status, self._task = status, status.state.task
        self._drawn: tuple[int, Markup] | None = None

    def current(self, final: dict[str, float] | None = None) -> dict[str, Markup]:
        """HTML by the id of its place. `final` is the final model's headline, where known."""
        status, nodes = self._status, self._status.nodes()
        latest = status.latest
        headline = self._task.captions.headline(latest.validation, latest.test) if latest else {}
        figures = {
            node.name: self._task.captions.headline(node.latest.validation, None)
            for node in nodes
            if node.latest
        }
        return {
            "state": part("state", status, nodes, final or headline, bool(final)),
            "curves": self._curves(),
            "nodes": part("node_table", status, nodes, figures),
        }

    def _curves(self) -> Markup:
        """Drawn once a round at most, however many are watching."""
        records = self._status.state.records
        if not self._drawn or self._drawn[0] != len(records):
            charts = progress_charts(self._task, records)
            self._drawn = len(records), part("curves", charts)
        return self._drawn[1]
