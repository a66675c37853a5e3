"""The distribution, installed as a user would, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import summary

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

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    if origin == "wheel":
        run("pip", "wheel", "--quiet", "--no-deps", ROOT)
    requirement = next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}")
    run("pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", requirement)
    run("fedphm", "demo", "--out", "run")
    assert summary(tmp_path / "run")["test"]["last_cycle"]["rmse"] < 30
    assert (tmp_path / "run/report.html").exists()


def test_help_imports_nothing_heavy():
    code = "import sys, fedphm_cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"torch", "flwr", "pandas", "numpy", "matplotlib"} & set(loaded.stdout.split())
