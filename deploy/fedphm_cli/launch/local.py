"""A whole federation on this machine: one server, and node processes that join as airlines do."""

import logging
import os
import socket
from datetime import timedelta
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

from fedphm.config import RunConfig
from fedphm.errors import FedphmError
from fedphm.io.listener import listen
from fedphm.source import Share, Source
from fedphm.views.site import Site
from fedphm_cli.launch.processes import forked, receive
from fedphm_client.config import read_node_config
from fedphm_client.node import serve
from fedphm_client.worker import Worker
from fedphm_server.dashboard.report import write_report
from fedphm_server.host import host
from fedphm_server.hosting.home import Home
from fedphm_server.job import Job
from fedphm_server.server_app import recall

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"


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
        recall(job)
        log.info("finished already: %s", job.folder.path)
        write_report(job)
        return
    with listen(LOOPBACK, port) as sock, TemporaryDirectory(prefix="fedphm-") as scratch:
        home = Home.create(Path(scratch) / "server", [LOOPBACK], port=sock.getsockname()[1])
        files = invite_shares(home, data, config.nodes, Path(scratch))
        # Forked, so that all share one import of torch and Flower.
        with forked(partial(_node, file, config, sock) for file in files) as reports:
            job.starting_point()  # reads the test set while the nodes read theirs
            for report in reports:  # only the first complaint, since the nodes share their data
                if complaint := receive(report, config.round_timeout, "reading the data"):
                    raise FedphmError(complaint)
            host(job, home, sock, dashboard)


def _node(file: Path, config: RunConfig, sock: socket.socket, report: Connection) -> None:
    sock.close()
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = LOOPBACK
    for package in ("fedphm", "fedphm_client"):
        logging.getLogger(package).setLevel(logging.WARNING)

    worker = Worker(partial(read_node_config, file), transient=True)
    try:
        worker.preload(config)
    except (FedphmError, OSError) as error:
        report.send_bytes(str(error).encode())
        return
    report.send_bytes(b"")
    try:
        serve(worker, once=True, wait=max(config.wait, config.round_timeout))
    except FedphmError as error:
        log.warning("%s", error)
