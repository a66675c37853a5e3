"""Finding what a feed got wrong, on the node and with no model: docs/check.md has the rules."""

from fedphm.rul.screening.batches import Screen, screen
from fedphm.rul.screening.findings import Findings

__all__ = ["Findings", "Screen", "screen"]
