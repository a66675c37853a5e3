"""fedphm beside Flower's two ways of hosting, on the same work, from launch to exit."""

import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

import numpy as np

from benchmarks.runs import PeakMemory, data, federate, heading, main, row, scratch
from fedphm import load_model
from fedphm.source import Share, Source
from harness import free_port
from stock import stock_flower

PEERS = Path(__file__).parent / "peers"
SAME_WORK = {"rounds": 12, "local_epochs": 1, "batch_size": 32, "lr": 0.01, "tuned": False}
# From few long rounds, which suit slow hosting, to the default. "tuned" drops the DataLoader.
LADDER = [
    {"rounds": rounds, "local_epochs": epochs, "batch_size": 1024, "lr": 0.05, "tuned": True}
    for rounds, epochs in ((2, 50), (4, 25), (8, 12), (12, 10), (20, 10))
]
PAPERS_RMSE = 20.9


class Race:
    """Each method runs one system once, and leaves the weights that `rmse` scores."""

    def __init__(self, folder):
        self.folder = folder
        federate(folder / "scaling", "--data", data("cmapss"), "--rounds", 1, "--local-epochs", 1)
        self.model = model = load_model(folder / "scaling")
        for index in range(4):
            source = Source(path=data("cmapss"), share=Share(index=index, of=4))
            share = model.task.read(source, name=f"node-{index}", min_rows=10)
            inputs, targets = model.model.examples(share).draw(np.random.default_rng(0))
            np.savez(folder / f"node-{index}.npz", inputs=inputs, labels=targets[:, 0])

    def fedphm(self, given):
        flags = [f"--{key.replace('_', '-')}={given[key]}" for key in given if key != "tuned"]
        self.out = Path(mkdtemp(dir=self.folder))
        federate(self.out, "--data", data("cmapss"), "--strategy", "fedavg", *flags)

    def start_server(self, given):
        command = [sys.executable, PEERS / "legacy.py", self.folder, str(free_port())]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        started = [subprocess.Popen(command + extra, **quiet) for extra in ([], *map(list, "0123"))]
        try:
            assert [process.wait(900) for process in started] == [0] * 5
        finally:
            for process in started:
                process.kill()

    def stock(self, given):
        nodes = [f"index={index}" for index in range(4)]
        with stock_flower(Path(mkdtemp(dir=self.folder)), nodes) as flwr_run:
            flwr_run(PEERS, f'folder="{self.folder}"')

    def timed(self, system, given):
        """Seconds from launch to exit, and the last-cycle test RMSE of the result."""
        (self.folder / "settings.json").write_text(json.dumps(given))
        (self.folder / "weights.npz").unlink(missing_ok=True)
        start = time.perf_counter()
        getattr(self, system)(given)
        seconds = time.perf_counter() - start
        if system == "fedphm":
            model = load_model(self.out)
        else:
            layers = np.load(self.folder / "weights.npz").values()
            model = replace(self.model, weights=np.concatenate([a.T.ravel() for a in layers]))
        return seconds, model.evaluate(data("cmapss"))["last_cycle"]["rmse"]


def _same_work(peer, repeats):
    with scratch() as folder:
        race = Race(folder)
        results = {"fedphm": [race.timed("fedphm", SAME_WORK)], peer: []}
        for _ in range(repeats):
            for system in (peer, "fedphm"):
                results[system].append(race.timed(system, SAME_WORK))
        heading("System", "Seconds", "Range", "Times fedphm's", "Peak memory (MB)", "RMSE")
        ours = median(seconds for seconds, _ in results["fedphm"])
        for system, runs in results.items():
            # Sampling memory costs CPU, so it has a run of its own.
            with PeakMemory() as memory:
                race.timed(system, SAME_WORK | {"rounds": 2})
            seconds = [each for each, _ in runs]
            spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
            row(
                system,
                median(seconds),
                spread,
                median(seconds) / ours,
                memory.megabytes,
                runs[0][1],
            )


def legacy():
    _same_work("start_server", repeats=5)


def stock():
    _same_work("stock", repeats=1)


def target():
    """The quickest rung of the ladder on which each system's final model reaches the paper."""
    heading("System", "Rounds × epochs", "RMSE", "Seconds")
    with scratch() as folder:
        race = Race(folder)
        for system in ("fedphm", "start_server", "stock"):
            reached = []
            for given in LADDER:
                seconds, rmse = race.timed(system, given)
                if rmse <= PAPERS_RMSE:
                    reached.append((seconds, rmse, f"{given['rounds']} × {given['local_epochs']}"))
                    if system == "stock":
                        break  # its time is in the rounds, and every later rung has more
            row(system, *reversed(min(reached, default=("not reached", "", ""))))


if __name__ == "__main__":
    main(legacy, stock, target)
