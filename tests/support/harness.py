"""Real `fedphm` processes for tests.

Each is forked from a server that has imported torch and Flower, which saves seconds a process.
"""

import json
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from safetensors.numpy import load_file

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        "fedphm_cli.main",
        "fedphm_cli.launch.local",
        "fedphm_client.node",
        "fedphm_server.host",
        "httpcore",
        "scipy.linalg",
        "fedphm.rul.task",
        "fedphm.rul.models.mlp",
        "uvicorn",
        "pytest",
    ]
)
PATIENCE = 120
QUICK = ("--rounds", 3, "--local-epochs", 1)


def _main(arguments, logs, cwd, environment, prepare):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(logs / name, os.O_WRONLY | os.O_APPEND), descriptor)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if prepare:
        prepare()
    from fedphm_cli.main import execute

    sys.argv = ["fedphm", *arguments]
    sys.exit(execute())


def until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


class Command:
    """A running `fedphm`. `prepare`, an importable function, runs first in the new process."""

    def __init__(self, arguments, cwd, env=None, prepare=None):
        self._logs = tempfile.TemporaryDirectory()
        logs = Path(self._logs.name)
        for name in ("out", "err"):
            (logs / name).touch()
        environment = {**os.environ, **{key: str(value) for key, value in (env or {}).items()}}
        self._process = _forks.Process(
            target=_main, args=([str(a) for a in arguments], logs, cwd, environment, prepare)
        )
        self._process.start()
        self.pid = self._process.pid

    @property
    def out(self):
        return Path(self._logs.name, "out").read_text()

    @property
    def err(self):
        return Path(self._logs.name, "err").read_text()

    @property
    def running(self):
        return self._process.is_alive()

    def children(self):
        return psutil.Process(self.pid).children(recursive=True)

    def says(self, text, times=1):
        """Wait until standard error has held `text` that many times."""
        until(lambda: self.err.count(text) >= times or not self.running, repr(text))
        assert self.err.count(text) >= times, self.err
        return self

    def wait(self):
        self._process.join(PATIENCE)
        assert not self.running, f"still running:\n{self.err}"
        return self._process.exitcode

    def succeeds(self):
        assert self.wait() == 0, self.err
        assert "Traceback" not in self.err, self.err
        return self

    def fails(self, *words):
        """A non-zero exit, with one error message that holds all of `words`, and no traceback."""
        assert self.wait() != 0, self.err
        assert "Traceback" not in self.err, self.err
        assert self.err.lower().count("error:") == 1, self.err
        message = self.err[self.err.lower().index("error:") :]
        assert all(word in message for word in words), self.err
        return self

    def signal(self, number):
        os.kill(self.pid, number)

    def kill(self):
        """End it and whatever it started."""
        if self.running:
            self._process.kill()
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self._process.join()


@contextmanager
def starter(folder):
    """Yields a function that starts `fedphm ARGUMENT...` in `folder`, and ends all it started."""
    started = []

    def start(*arguments, **options):
        started.append(Command(arguments, folder, **options))
        return started[-1]

    try:
        yield start
    finally:
        for command in started:
            command.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as sock:
        return sock.getsockname()[1]


def rounds(folder):
    file = folder / "metrics.jsonl"
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return [json.loads(line) for line in lines]


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def weights(folder):
    return load_file(folder / "model.safetensors")["weights"]
