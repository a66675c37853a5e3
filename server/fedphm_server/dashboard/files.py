"""The files of a run's folder that its pages lead to."""

from urllib.parse import quote

from fedphm.io.model_file import MODEL_FILE
from fedphm_server.run_folder import RunFolder

REPORT = "report.html"
OPERATOR_PAGE = "operator.html"


def offered(folder: RunFolder) -> dict[str, str]:
    """Each one's address on the dashboard, by name."""
    run = quote(folder.path.resolve().name, safe="", errors="surrogateescape")
    names = (name for name in (REPORT, MODEL_FILE, OPERATOR_PAGE) if (folder.path / name).exists())
    return {name: f"runs/{run}/{name}" for name in names}
