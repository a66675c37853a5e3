"""A whole federation on this machine: one server, and node processes that join as airlines do."""

import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory

from fedphm.config import RunConfig
from fedphm.errors import FedphmError
from fedphm.source import Share, Source
from fedphm_client.config import read_node_config
from fedphm_client.node import serve
from fedphm_client.worker import Worker
from fedphm_server.coordinator import Job
from fedphm_server.hosting.home import Home
from fedphm_server.hosting.host import host
from fedphm_server.hosting.listener import listen

LOOPBACK = "127.0.0.1"


def invite_shares(home: Home, data: Source, nodes: int, folder: Path) -> list[Path]:
    """A config file for each node, naming its share of `data`."""
    files = [folder / f"node-{index}.toml" for index in range(nodes)]
    for index, file in enumerate(files):
        share = data.model_copy(
            update={"path": data.path.resolve(), "share": Share(index=index, of=nodes)}
        )
        table = share.model_dump(mode="json", exclude_none=True)
        home.invite(file.stem, file, timedelta(days=1), data=table)
    return files


def run_locally(job: Job, data: Source, port: int = 0) -> None:
    config = job.task.config
    with listen(LOOPBACK, port) as sock, TemporaryDirectory(prefix="fedphm-") as scratch:
        home = Home.create(Path(scratch) / "server", [LOOPBACK], port=sock.getsockname()[1])
        files = invite_shares(home, data, config.nodes, Path(scratch))
        with _node_processes(files, config, sock) as reports:
            job.starting_point()  # reads the test set while the nodes read theirs
            _await_data(reports, config.round_timeout)
            host(job, home, sock)


@contextmanager
def _node_processes(
    files: list[Path], config: RunConfig, sock: socket.socket
) -> Iterator[list[Connection]]:
    """Forked before any thread starts, so all share one import of torch and Flower."""
    fork, processes, reports = multiprocessing.get_context("fork"), list[BaseProcess](), []
    try:
        for file in files:
            report, child_end = fork.Pipe(duplex=False)
            process = fork.Process(target=_node, args=(file, config, sock, child_end), daemon=True)
            process.start()
            processes.append(process)
            child_end.close()
            reports.append(report)
        yield reports
    finally:
        for started in processes:
            started.kill()  # a node keeps nothing outside the scratch folder
        for started in processes:
            started.join()


def _await_data(reports: list[Connection], seconds: float) -> None:
    """Raise the first node's complaint, so that a fault in shared data is reported once."""
    deadline = time.monotonic() + seconds
    for report in reports:
        # Reading may rightly outlast a short --round-timeout, and a dead node closes its pipe.
        if not report.poll(max(deadline - time.monotonic(), 600)):
            raise FedphmError("a node is taking too long to read its data; raise --round-timeout")
        try:
            complaint = report.recv_bytes().decode()
        except EOFError:
            complaint = "a node process died while reading its data; is there enough memory?"
        if complaint:
            raise FedphmError(complaint)


def _node(file: Path, config: RunConfig, sock: socket.socket, report: Connection) -> None:
    sock.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = LOOPBACK
    for package in ("fedphm", "fedphm_client"):
        logging.getLogger(package).setLevel(logging.WARNING)

    worker = Worker(partial(read_node_config, file))
    try:
        worker.preload(config)
    except (FedphmError, OSError) as error:
        report.send_bytes(str(error).encode())
        return
    report.send_bytes(b"")
    try:
        serve(worker, once=True, wait=max(config.wait, config.round_timeout))
    except FedphmError as error:
        logging.getLogger(__name__).warning("%s", error)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os._exit(1)
