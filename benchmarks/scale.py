"""What a round costs as nodes are added or moved far away, and what an idle node costs."""

import time
from contextlib import contextmanager
from statistics import median

import psutil

from benchmarks.runs import data, heading, main, megabytes, row, scratch
from deployment import Deployment
from harness import rounds, starter, until
from network import Relay

EMPTY = ("--local-steps", 1, "--batch-size", 1)
NO_TEST_SET = "train_FD004.txt"


def training_file():
    return next(data("cmapss").glob(f"{NO_TEST_SET}*"))


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def nodes():
    heading(
        "Nodes",
        "Round",
        "Seconds a round",
        "Server CPU a node and round (ms)",
        "Server (MB)",
        "Each node (MB)",
    )
    for count in (4, 16, 64):
        for label, options in (("empty", EMPTY), ("default", ())):
            with scratch() as folder, starter(folder) as start:
                run = start(
                    "run",
                    "--data",
                    training_file(),
                    "--out",
                    "run",
                    "--nodes",
                    count,
                    "--rounds",
                    1000,
                    *options,
                )
                server, marks = psutil.Process(run.pid), []
                for mark in (3, 33):
                    until(lambda mark=mark: len(rounds(folder / "run")) >= mark)
                    marks.append((cpu_seconds(server), len(rounds(folder / "run"))))
                (early, first), (late, last) = marks
                seconds = median(record["seconds"] for record in rounds(folder / "run")[first:last])
                each = round(megabytes(server.children()) / count)
                cost = 1000 * (late - early) / (last - first) / count
                row(
                    count,
                    label,
                    f"{seconds:.3f}",
                    cost,
                    round(server.memory_info().rss / 1e6),
                    each,
                )


@contextmanager
def deployed(count):
    with scratch() as folder, starter(folder) as start:
        site, names = Deployment(start, folder, training_file()), [f"n{n}" for n in range(count)]
        site.invite(*names, of=count)
        yield site, names


def delay():
    heading("Added round trip (ms)", "Empty round (s)", "With --secure-aggregation")
    for added in (0, 100):
        with deployed(4) as (site, names), Relay(site.port, delay=added / 2000) as link:
            for name in names:
                site.edit(name, server={"address": f"127.0.0.1:{link.port}"})
            site.nodes(*names)
            times = []
            for flag in ("--no-secure-aggregation", "--secure-aggregation"):
                site.server("--rounds", 20, *EMPTY, flag, out=f"run{flag}").succeeds()
                times.append(median(r["seconds"] for r in rounds(site.folder / f"run{flag}")))
            row(added, *(f"{seconds:.3f}" for seconds in times))


def idle():
    heading("Waiting for 60 s", "Share of a core")
    with deployed(1) as (site, names):
        server = site.server("--nodes", 2)
        node = site.node(*names).says("connected")
        time.sleep(15)
        processes = {"node": psutil.Process(node.pid), "server": psutil.Process(server.pid)}
        before = {name: cpu_seconds(process) for name, process in processes.items()}
        time.sleep(60)
        for name, process in processes.items():
            row(name, f"{(cpu_seconds(process) - before[name]) / 60:.2%}")


if __name__ == "__main__":
    main(nodes, delay, idle)
