"""What the benchmarks share: finding the data, running the real command, printing a table."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

SEEDS = range(5)
FEDPHM = [sys.executable, "-m", "fedphm_cli"]


def data(name):
    """`cmapss`, `phm2023` or `cwru`, in the folder that FEDPHM_TEST_DATA names."""
    path = Path(os.environ.get("FEDPHM_TEST_DATA", ""), name).resolve()
    if not path.exists():
        sys.exit(f"set FEDPHM_TEST_DATA to a folder that holds {name}/; see docs/development.md")
    return path


@contextmanager
def scratch():
    with TemporaryDirectory(prefix="fedphm-benchmark-") as folder:
        yield Path(folder)


def fedphm(*arguments):
    """Run the command, and return its standard output."""
    command = [*FEDPHM, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=3600)
    if done.returncode:
        sys.exit(f"{' '.join(command)}\n{done.stderr}")
    return done.stdout


def federate(out, *options):
    """One `fedphm run`. Returns its summary, with its `rounds` and its `wall` seconds added."""
    start = time.perf_counter()
    fedphm("run", "--out", out, *options)
    wall = time.perf_counter() - start
    rounds = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()]
    return json.loads((out / "summary.json").read_text()) | {"rounds": rounds, "wall": wall}


def heading(*columns):
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    text = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(text), "|", flush=True)
