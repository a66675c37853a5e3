"""Faults to start a `fedphm` process with, as its `prepare`."""

import os
import resource
import signal
import sys

_POSIX_ONLY = {
    os: "fork forkpty pread pwrite fchmod fchown chown getuid geteuid getgid getegid setsid killpg "
    "nice mkfifo sched_getaffinity getloadavg O_DIRECTORY",
    signal: "SIGHUP SIGKILL SIGQUIT SIGPIPE SIGUSR1 SIGUSR2 SIGALRM SIGCHLD alarm setitimer",
}


def without_pygal():
    sys.modules["pygal"] = None


def out_of_memory_in_reading():
    import numpy as np

    from fedphm.rul.task import RulTask

    RulTask.read_training = lambda *_: np.empty(1 << 60, np.uint8)


def out_of_memory_in_scoring():
    import torch

    from fedphm.rul.evaluation.test_fleet import TestFleet

    TestFleet.scorer = lambda *_: torch.empty(1 << 60, dtype=torch.uint8)


def few_open_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 2048))


def on_terminal(device):
    os.dup2(os.open(device, os.O_WRONLY | os.O_NOCTTY), 2)


def as_on_windows():
    """Take away names that Windows lacks, and have all of fedphm imported again without them."""
    import platformdirs  # noqa: F401  (it picks its code by the platform, which is still Linux)

    for module, names in _POSIX_ONLY.items():
        for name in names.split():
            delattr(module, name)
    sys.modules.update(dict.fromkeys(("fcntl", "resource", "termios", "grp")))
    for name in [name for name in sys.modules if name.startswith("fedphm")]:
        del sys.modules[name]
