"""Flower's own SuperLink and SuperNodes, on loopback."""

import os
import socket
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import tomli_w

from harness import free_port, until

OFFLINE = {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"}


@contextmanager
def stock_flower(folder, node_configs):
    """Yields `flwr_run(app, run_config)`, which returns all that was logged once the run ends."""
    port, home, log = free_port(), folder / "flwr", folder / "flower.log"
    home.mkdir()
    connection = {"address": f"127.0.0.1:{port}", "insecure": True}
    (home / "config.toml").write_text(
        tomli_w.dumps({"superlink": {"default": "here", "here": connection}})
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | OFFLINE | {"FLWR_HOME": str(home), "PATH": path}
    started = []

    def start(*command):
        with log.open("a") as file:
            started.append(psutil.Popen([*map(str, command)], env=env, stdout=file, stderr=file))
        return started[-1]

    def flwr_run(app, run_config):
        start("flwr", "run", app, "here", "--run-config", run_config, "--stream").wait(3000)
        return log.read_text()

    local = ("--insecure", "--host", "127.0.0.1", "--port")
    try:
        start("flower-superlink", *local, port, "--disable-runtime-dependency-installation")
        until(lambda: listening(port), "the SuperLink")
        for config in node_configs:
            link = ("--superlink", connection["address"])
            start("flower-supernode", *local, free_port(), *link, "--node-config", config)
        yield flwr_run
    finally:
        for process in started:
            with suppress(psutil.NoSuchProcess):
                for each in (*process.children(recursive=True), process):
                    with suppress(psutil.NoSuchProcess):
                        each.kill()
            process.wait()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
