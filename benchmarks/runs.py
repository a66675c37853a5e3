"""What the benchmarks share: finding the data, running the real command, printing a table."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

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


def main(*sections):
    """Run the sections that the command line names, or all of them."""
    by_name = {section.__name__: section for section in sections}
    if unknown := set(sys.argv[1:]) - by_name.keys():
        sys.exit(f"no section {', '.join(unknown)}; there are {', '.join(by_name)}")
    for name in sys.argv[1:] or by_name:
        by_name[name]()


def megabytes(processes):
    """Their memory, with each shared page divided among its users."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


class PeakMemory:
    """The most memory that this process's descendants hold at once."""

    def __enter__(self):
        self.megabytes, self._done = 0, threading.Event()
        self._sampler = threading.Thread(target=self._sample)
        self._sampler.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._sampler.join()

    def _sample(self):
        while not self._done.wait(0.1):
            now = round(megabytes(psutil.Process().children(recursive=True)))
            self.megabytes = max(self.megabytes, now)
