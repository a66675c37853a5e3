import shutil

import pytest

from browser import chromium
from harness import QUICK, Command


@pytest.fixture(scope="session")
def _chromium():
    with chromium() as browser:
        yield browser


@pytest.fixture
def browser(_chromium):
    """One browser serves all tests, and each finds it blank."""
    _chromium.set_width(1280)
    _chromium.set_media("screen")
    yield _chromium
    _chromium.get("about:blank")
    _chromium.requests()
    _chromium.complaints()


@pytest.fixture(scope="session")
def runs(fleet, tmp_path_factory):
    """A folder of finished runs. Tests must not change it."""
    folder = tmp_path_factory.mktemp("runs")
    shutil.copy(fleet / "train_FD004.txt", folder)
    for name, options in {
        "prox": ("--data", fleet),
        "avg": ("--data", fleet, "--strategy", "fedavg", "--seed", 1, "--cap", 100),
        "untested": ("--data", "train_FD004.txt", "--rounds", 80, "--local-steps", 2, "--cap", 130),
    }.items():
        small = ("--nodes", 2, "--dashboard", "off")
        Command(("run", "--out", name, *QUICK, *small, *options), folder).succeeds()
    return folder
