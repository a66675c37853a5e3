"""The distribution, installed as a user would, away from the checkout."""

import gzip
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from breakage import as_on_windows
from fedphm import __version__
from harness import free_port, summary, until

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(tmp_path, origin):
    env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    env["FEDPHM_CACHE"] = str(tmp_path / "cache")

    def run(program, *arguments):
        subprocess.run(
            [tmp_path / "venv/bin" / program, *arguments], cwd=tmp_path, env=env, check=True
        )

    making = [ROOT / "deploy/make-venv", tmp_path / "venv"]
    subprocess.run(making, env=env | {"PYTHON": sys.executable}, check=True)
    if origin == "wheel":
        run("pip", "wheel", "--quiet", "--no-deps", ROOT)
    requirement = next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}")
    run("pip", "install", "--quiet", requirement)
    run("fedphm", "demo", "--out", "run")
    assert summary(tmp_path / "run")["test"]["last_cycle"]["rmse"] < 30
    assert (tmp_path / "run/report.html").exists()
    assert not list(tmp_path.glob("venv/lib/*/site-packages/nvidia*"))


def test_the_images_lock_has_every_dependency_within_its_bounds():
    locked = dict(line.split("==") for line in (ROOT / "deploy/image.lock").read_text().split())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for needed in map(Requirement, project["dependencies"]):
        assert locked[canonicalize_name(needed.name)] in needed.specifier, "run `make lock`"
    assert f"torch=={locked['torch']}" in (ROOT / "constraints.txt").read_text()


def test_every_part_has_the_same_version():
    for file in ("pyproject.toml", "deploy/flower-app/pyproject.toml"):
        assert tomllib.loads((ROOT / file).read_text())["project"]["version"] == __version__
    chart = yaml.safe_load((ROOT / "deploy/helm/Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__
    assert f"\n## {__version__}\n" in (ROOT / "CHANGELOG.md").read_text()


def test_an_airlines_commands_need_nothing_that_windows_lacks(site, fleet, tmp_path):
    def airline(*arguments):
        return site.start(*arguments, prepare=as_on_windows, env={"FEDPHM_TOKEN": token})

    token, data = "a-token-for-this-test", tmp_path / "engines.txt.gz"
    data.write_bytes(gzip.compress((fleet / "train_FD004.txt").read_bytes(), 1))
    site.start("invite", "home", "alpha").succeeds()
    site.edit("alpha", data={"path": str(data), "run_to_failure": True})
    site.server("--rounds", 2, "--dashboard", "off")
    airline("check", "alpha.toml").succeeds()
    airline("node", "alpha.toml", "--once").succeeds()
    units = re.findall(r"^(\d+),", airline("predict", "alpha.toml").succeeds().out, re.MULTILINE)

    address = f"127.0.0.1:{free_port()}"
    service = airline("serve", "alpha.toml", "--bind", address)
    until(lambda: service.out or not service.running, "the page's link")
    assert address in service.out, service.err
    bearer = {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=f"http://{address}", headers=bearer, trust_env=False) as client:
        engines = until(lambda: client.get("/api/engines", timeout=60).json().get("engines"))
    assert {engine["unit"] for engine in engines} == set(units)


def test_help_imports_nothing_heavy():
    code = "import sys, fedphm_cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"torch", "flwr", "pandas", "numpy", "matplotlib"} & set(loaded.stdout.split())
