"""The Compose files, on a real Docker engine, from a copy of the checkout."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from harness import free_port, rounds, summary, until

pytestmark = [pytest.mark.compose, pytest.mark.timeout(1800)]

ROOT = Path(__file__).parents[2]
UP = ("up", "--abort-on-container-failure")
SHORT = {"ROUNDS": 2, "LOCAL_EPOCHS": 1}


@pytest.fixture
def compose(tmp_path):
    """Runs `docker compose ARGUMENT...` with the given variables, and removes what it made."""
    checkout = tmp_path / "checkout"
    shutil.copytree(
        ROOT, checkout, ignore=shutil.ignore_patterns(".venv", ".git", ".*_cache", "runs")
    )
    (checkout / "runs").mkdir()
    projects = {}

    def run(*arguments, file="docker-compose.yml", check=True, **variables):
        env = os.environ | {key: str(value) for key, value in variables.items()}
        command = [
            "docker",
            "compose",
            "--file",
            file,
            "--project-name",
            f"test-{Path(file).stem.replace('.', '-')}",
        ]
        projects[file] = command, env
        done = subprocess.run(
            [*command, *map(str, arguments)],
            cwd=checkout,
            env=env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=1200,
        )
        assert done.returncode == 0 or not check, done.stdout[-6000:]
        return done

    run.runs = lambda: sorted((checkout / "runs/compose").iterdir())
    yield run
    for command, env in projects.values():
        subprocess.run([*command, "down", "--volumes"], cwd=checkout, env=env, timeout=120)


def exit_codes(compose, **variables):
    listed = compose("ps", "--all", "--format", "json", **variables).stdout.splitlines()
    return [json.loads(line)["ExitCode"] for line in listed if line.startswith("{")]


def test_up_trains_with_no_preparation_and_again_with_other_settings(compose):
    log = compose("up").stdout
    assert exit_codes(compose) == [0] * 6
    (first,) = compose.runs()
    assert log.count("nodes 4/4") == len(rounds(first)) == summary(first)["config"]["rounds"]
    assert summary(first)["simulated"]
    assert all(file.stat().st_mode & 0o004 and file.stat().st_uid for file in first.glob("[!.]*"))

    compose("up", NODES=8, STRATEGY="fedavg", ROUNDS=30)
    assert exit_codes(compose, NODES=8) == [0] * 10
    second = compose.runs()[-1]
    assert [len(record["participants"]) for record in rounds(second)] == [8] * 30
    assert summary(second)["config"]["strategy"] == "fedavg"

    compose("down")
    compose(*UP, NODES=2, **SHORT)
    assert len(compose.runs()) == 3
    torch = compose("run", "--rm", "--no-deps", "--entrypoint", "pip", "client", "list").stdout
    assert "nvidia" not in torch


def test_it_gives_the_weights_of_a_local_run_on_the_users_data(compose, fedphm, fleet, tmp_path):
    data = shutil.copytree(fleet, tmp_path / "my data")
    data.chmod(0o755)
    compose(*UP, FEDPHM_DATA=data, MODEL="trend", NODES=2, **SHORT)
    options = ("--model", "trend", "--nodes", 2, "--rounds", 2, "--local-epochs", 1)
    fedphm("run", "--data", fleet, "--out", "local", *options).succeeds()
    contained, local = (
        summary(run)["test"]["all_cycles"] for run in (compose.runs()[0], tmp_path / "local")
    )
    assert contained["rmse"] == pytest.approx(local["rmse"], rel=1e-4)


def test_a_relative_path_keeps_its_test_set_and_a_missing_one_is_an_error(compose, fleet, tmp_path):
    shutil.copytree(fleet, tmp_path / "CMAPSS").chmod(0o755)
    compose(*UP, FEDPHM_DATA="../CMAPSS", NODES=2, **SHORT)
    assert summary(compose.runs()[0])["test"]["last_cycle"]["n"] == 28
    done = compose(*UP, FEDPHM_DATA="../absent", NODES=2, check=False)
    assert done.returncode != 0
    assert "absent" in done.stdout
    assert not (tmp_path / "absent").exists()


def test_the_gear_task_runs(compose):
    compose(*UP, TASK="gear", NODES=2, **SHORT)
    assert summary(compose.runs()[0])["test"]["n"] > 0


@pytest.mark.parametrize("clients", [1, 3])
def test_scale_says_what_to_set(compose, clients):
    done = compose(*UP, "--scale", f"client={clients}", check=False, NODES=2, WAIT=30)
    assert done.returncode != 0
    assert "NODES=N, not with --scale" in done.stdout


def test_a_coordinator_and_an_airline_each_run_from_their_own_file(compose, fleet, tmp_path):
    port, page, user = free_port(), free_port(), "1234:1234"
    folders = {side: tmp_path / side for side in ("coordinator", "airline")}
    for folder in folders.values():
        folder.mkdir()
        folder.chmod(0o777)
    operator = {
        "file": "deploy/coordinator.compose.yml",
        "FEDPHM_FOLDER": folders["coordinator"],
        "FEDPHM_USER": user,
        "PORT": port,
        "DASHBOARD_PORT": page,
        "OPTIONS": "--rounds 2",
    }
    airline = {
        "file": "deploy/airline.compose.yml",
        "FEDPHM_FOLDER": folders["airline"],
        "FEDPHM_USER": user,
        "NAME": "acme",
        "FLEET_PORT": free_port(),
    }
    # The two projects have separate networks, and meet only at the port published on this host.
    bridge = json.loads(subprocess.check_output(["docker", "network", "inspect", "bridge"]))
    host = bridge[0]["IPAM"]["Config"][0]["Subnet"].replace(".0/16", ".1")
    compose(
        "run", "--rm", "server", "init", "coordinator", "--host", host, "--port", port, **operator
    )
    compose("run", "--rm", "server", "invite", "coordinator", "acme", **operator)
    compose("up", "--detach", "--wait", **operator)
    assert httpx.get(f"http://127.0.0.1:{page}/healthz").status_code == 200

    invitation = (folders["coordinator"] / "acme.toml").read_text()
    (folders["airline"] / "acme.toml").write_text(f'{invitation}[data]\npath = "train_FD004.txt"\n')
    shutil.copy(fleet / "train_FD004.txt", folders["airline"])
    compose("up", "--detach", "--wait", **airline)
    assert httpx.get(f"http://127.0.0.1:{airline['FLEET_PORT']}/healthz").status_code == 200
    assert (
        "HTTPS_PROXY: proxy:3128" in compose("config", HTTPS_PROXY="proxy:3128", **airline).stdout
    )
    (model,) = until(lambda: list(folders["airline"].glob("acme.node/runs/*/model.safetensors")))
    assert (
        model.read_bytes() == (folders["coordinator"] / "runs/first/model.safetensors").read_bytes()
    )
