import os
from pathlib import Path

import pytest
from hypothesis import settings

import fedphm_cli  # noqa: F401  (sets the thread counts that the command runs with)
from deployment import Deployment
from fedphm.rul.data.simulator import simulate_fleet
from harness import starter

REAL_DATA = os.environ.get("FEDPHM_TEST_DATA")
for variable in [name for name in os.environ if name.startswith("FEDPHM_")]:
    if variable != "FEDPHM_TEST_DATA":
        del os.environ[variable]
os.environ["FEDPHM_OFFLINE"] = "1"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture
def fedphm(tmp_path, monkeypatch):
    """Starts `fedphm ARGUMENT...` in a scratch folder, and ends it with the test."""
    monkeypatch.setenv("FEDPHM_CACHE", str(tmp_path / "cache"))
    with starter(tmp_path) as start:
        yield start


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """A folder of simulated engines in C-MAPSS's format. Tests must not change it."""
    folder = tmp_path_factory.mktemp("fleet")
    simulate_fleet(folder, engines=28, seed=1)
    return folder


@pytest.fixture
def site(fedphm, tmp_path, fleet):
    return Deployment(fedphm, tmp_path, fleet)


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA:
        pytest.skip("FEDPHM_TEST_DATA does not name a folder of the public data sets")
    return Path(REAL_DATA)
