"""Benchmarks. Each module prints the Markdown tables of `docs/figures.md`."""

import os
import sys
from pathlib import Path

os.environ |= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"}
# The tests' ways of starting, delaying and spoiling real processes serve here too.
sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
