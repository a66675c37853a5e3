"""Finding what a feed got wrong, on the node and with no model: docs/check.md has the rules."""

from fedphm.rul.screening.findings import Findings, examine, screen

__all__ = ["Findings", "examine", "screen"]
