"""What a forecast is made from: a model, some data, and perhaps the node that has both."""

from dataclasses import dataclass
from pathlib import Path

from fedphm.io.model_file import MODEL_FILE
from fedphm.source import Source
from fedphm_client.config import NodeConfig
from fedphm_client.deliveries import model_in_use


@dataclass(frozen=True)
class Inputs:
    model: Path | NodeConfig
    source: Source

    @property
    def node(self) -> NodeConfig | None:
        return None if isinstance(self.model, Path) else self.model

    def model_file(self) -> Path:
        """Raises `DataError` while a node has none."""
        return find_model(self.model) if isinstance(self.model, Path) else model_in_use(self.model)


def find_model(path: Path) -> Path:
    """The file itself, a run folder's, or the latest in a folder of runs."""
    if not path.is_dir():
        return path
    if (own := path / MODEL_FILE).exists():
        return own
    return max(path.glob(f"*/{MODEL_FILE}"), key=lambda file: file.stat().st_mtime, default=own)
