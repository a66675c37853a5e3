"""A whole federation on this machine: one server, and node processes that join as airlines do.

Loading torch and Flower takes a third of a short run, on one core. The nodes are forked afterwards,
so that all share one import, and meanwhile other processes read their data for them.
"""

import logging
import os
import socket
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.synchronize import Event
from pathlib import Path
from tempfile import TemporaryDirectory

from fedphm.config import RunConfig
from fedphm.errors import FedphmError, is_expected, message_of
from fedphm.io.listener import listen
from fedphm.source import Share, Source
from fedphm.task import Task
from fedphm.views.site import Site
from fedphm_cli import garbage, imports
from fedphm_cli.launch.processes import FORK, forked, receive, warning_of_kills
from fedphm_client.config import read_node_config
from fedphm_client.snapshot import Snapshot
from fedphm_server.dashboard.report import write_report
from fedphm_server.hosting.home import Home
from fedphm_server.job import Job
lazy from fedphm_client.node import serve
lazy from fedphm_client.worker import Worker
lazy from fedphm_server.host import host

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
_READERS_NICENESS = 5  # so that the import, which nothing else can do, has a core to itself


def invite_shares(home: Home, data: Source, nodes: int, folder: Path) -> list[Path]:
    """A config file for each node, naming its share of `data`."""
    files = [folder / f"node-{index}.toml" for index in range(nodes)]
    for index, file in enumerate(files):
        share = data.resolved(Path()).model_copy(update={"share": Share(index=index, of=nodes)})
        table = share.model_dump(mode="json", exclude_none=True)
        home.invite(file.stem, file, timedelta(days=1), data=table)
    return files


def run_locally(job: Job, data: Source, dashboard: Site | None, port: int = 0) -> None:
    config = job.task.config
    if job.resume and job.folder.finished:
        job.recall()
        log.info("finished already: %s", job.folder.path)
        write_report(job)
        return
    with (
        listen(LOOPBACK, port) as sock,
        TemporaryDirectory(prefix="fedphm-") as scratch,
        ExitStack() as nodes,
    ):
        home = Home.create(Path(scratch) / "server", [LOOPBACK], port=sock.getsockname()[1])
        files = invite_shares(home, data, config.nodes, Path(scratch))
        with forked(partial(_read_ahead, file, job.task) for file in files) as readers:
            imports.load_node()
            garbage.settle(host)
            all_read = FORK.Event()
            works = (partial(_node, file, config, sock, all_read) for file in files)
            reports = nodes.enter_context(forked(works))
            nodes.enter_context(warning_of_kills(reports, [file.stem for file in files]))
            job.starting_point()  # reads the test set
            for reader in readers:  # only the first complaint, since the nodes share their data
                if complaint := receive(reader, config.round_timeout, "reading the data"):
                    raise FedphmError(complaint)
        all_read.set()
        host(job, home, sock, dashboard)


def _handover(file: Path) -> Snapshot:
    """Where a node's records wait for it."""
    return Snapshot(file.with_suffix(".read"), "ahead")


def _read_ahead(file: Path, task: Task, report: Connection) -> None:
    os.nice(_READERS_NICENESS)
    _log_only_warnings()
    complaint = ""
    try:
        _handover(file).save_records(task.read_training(read_node_config(file).data))
    except Exception as error:
        if not is_expected(error):
            raise
        complaint = message_of(error)
    report.send_bytes(complaint.encode())


def _node(
    file: Path, config: RunConfig, sock: socket.socket, all_read: Event, report: Connection
) -> None:
    sock.close()
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = LOOPBACK
    _log_only_warnings()
    all_read.wait()  # the server's wait has a deadline, and this process ends with the server
    handover = _handover(file)
    worker = Worker(partial(read_node_config, file), transient=True, records=handover.records())
    handover.remove()
    try:
        serve(worker, once=True, wait=max(config.wait, config.round_timeout))
    except FedphmError as error:
        log.warning("%s", error)
    finally:
        report.send_bytes(b"")


def _log_only_warnings() -> None:
    for package in ("fedphm", "fedphm_client"):
        logging.getLogger(package).setLevel(logging.WARNING)
