"""`fedphm run` and `fedphm demo`: whole federations of real processes."""

import csv
import io
import json
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from collections import Counter

import numpy as np
import psutil
import pytest
import typer

from breakage import out_of_memory_in_reading, out_of_memory_in_scoring
from fedphm_cli.main import app
from harness import QUICK, rounds, summary, until, weights

ENDLESS = ("--rounds", 1000, "--local-epochs", 1)


def test_a_run_learns_and_its_model_gives_the_servers_figures(fedphm, fleet, tmp_path):
    run = tmp_path / "run"
    python = [sys.executable, "-X", "importtime"]
    command = [*python, "-m", "fedphm_cli", "run", "--data", fleet, "--out", run]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, check=True)
    assert done.stdout == ""
    assert done.stderr.count("nodes 4/4") == 20
    assert "warning:" not in done.stderr
    imported = Counter(re.findall(r"^import time:.*\| +(\S+)$", done.stderr, re.MULTILINE))
    assert imported["torch.nn"] == imported["httpcore._api"] == 1  # for all five processes
    assert not imported.keys() & {"sqlalchemy", "urllib3", "matplotlib", "sklearn"}

    records, test = rounds(run), summary(run)["test"]
    assert [record["round"] for record in records] == list(range(1, 21))
    assert records[-1]["validation"]["rmse"] < 25  # a constant answer scores over 40
    assert records[-1]["test"]["last_cycle"]["rmse"] < 30
    assert test["last_cycle"]["rmse"] < min(30, test["last_cycle"]["age_only_rmse"])
    for protocol, cap in (("last_cycle", 130), ("all_cycles", 130), ("last_cycle_uncapped", None)):
        assert test[protocol].keys() >= {"rmse", "mae", "mse", "score", "n"}
        assert test[protocol]["cap"] == cap

    assert json.loads(fedphm("evaluate", run, "--data", fleet).succeeds().out) == test
    printed = fedphm("predict", run, fleet / "test_FD004.txt").succeeds().out
    forecasts = [float(row["rul"]) for row in csv.DictReader(io.StringIO(printed))]
    errors = forecasts - np.minimum(np.loadtxt(fleet / "RUL_FD004.txt"), 130)
    assert np.abs(errors).mean() == pytest.approx(test["last_cycle"]["mae"], abs=0.06)


def test_the_defaults_learn_fd004_to_about_the_papers_error(fedphm, real_data, tmp_path):
    run = fedphm("run", "--data", real_data / "cmapss", "--out", "run").succeeds()
    assert "operating regimes: 6," in run.err
    for protocol in ("last_cycle", "all_cycles"):
        figures = summary(tmp_path / "run")["test"][protocol]
        # One seed. The paper's 20.9 and 16.41 are for the benchmark's mean of five to meet.
        assert figures["rmse"] < 21.5
        assert figures["mae"] < 17


def test_fedprox_without_mu_is_fedavg_and_with_it_is_not(fedphm, fleet, tmp_path):
    variants = {"avg": ("--strategy", "fedavg"), "zero": ("--mu", 0), "prox": ()}
    for name, options in variants.items():
        fedphm("run", "--data", fleet, "--out", name, *QUICK, *options).succeeds()
    assert np.array_equal(weights(tmp_path / "avg"), weights(tmp_path / "zero"))
    assert not np.array_equal(weights(tmp_path / "avg"), weights(tmp_path / "prox"))


def test_test_data_has_no_say_in_the_weights(fedphm, fleet, tmp_path):
    (tmp_path / "only").mkdir()
    alone = shutil.copy(fleet / "train_FD004.txt", tmp_path / "only")
    for name, data in (("with", fleet), ("without", alone)):
        fedphm("run", "--data", data, "--out", name, *QUICK, "--patience", 1).succeeds()
    assert np.array_equal(weights(tmp_path / "with"), weights(tmp_path / "without"))
    assert summary(tmp_path / "without")["test"] is None
    assert summary(tmp_path / "without")["validation"]["n"] > 0


def test_the_papers_other_settings_run(fedphm, fleet, tmp_path):
    options = "--optimizer sgd --labels linear --weighting rows --regimes 2 --nodes 1 --lr 0.1"
    run = fedphm("run", "--data", fleet, "--out", "run", *QUICK, *options.split()).succeeds()
    assert "operating regimes: 2," in run.err
    assert summary(tmp_path / "run")["test"]["last_cycle"]["cap"] is None


def test_a_flag_beats_a_variable_which_beats_the_config_file(fedphm, fleet, tmp_path):
    (tmp_path / "options.toml").write_text("rounds = 9\nlocal-epochs = 1\nseed = 1\nnodes = 2\n")
    env = {"FEDPHM_ROUNDS": 5, "FEDPHM_SEED": 2, "FEDPHM_DATA": fleet, "FEDPHM_MU": ""}
    fedphm("run", "--out", "run", "--config", "options.toml", "--rounds", 2, env=env).succeeds()
    config = summary(tmp_path / "run")["config"]
    assert [config[key] for key in ("rounds", "seed", "local_epochs", "mu")] == [2, 2, 1, 0.01]


def test_an_offline_demo_marks_every_output_as_simulated(fedphm, tmp_path):
    demo = fedphm("demo", *QUICK).succeeds()
    (run,) = (tmp_path / "runs").iterdir()
    assert "SIMULATED" in demo.err.splitlines()[0]
    assert all("SIMULATED" in line for line in demo.err.splitlines() if " round " in line)
    assert all(record["simulated"] for record in rounds(run))
    assert summary(run)["simulated"]
    assert summary(run)["test"]["simulated"]
    data = tmp_path / "cache" / "simulated-fleet" / "test_FD004.txt"
    assert "SIMULATED" in fedphm("predict", run, data).succeeds().err


def test_a_run_folder_is_never_overwritten(fedphm, fleet, tmp_path):
    fedphm("run", "--data", fleet, "--out", "run", *QUICK).succeeds()
    before = {file: file.read_bytes() for file in (tmp_path / "run").iterdir()}
    fedphm("run", "--data", fleet, "--out", "run").fails("holds a run already", "--resume")
    assert before == {file: file.read_bytes() for file in before}
    fedphm("run", "--data", fleet, "--out", ".", "--resume").fails("is not empty")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--rounds 0", ["--rounds 0", "greater than"]),
        ("--lr nan", ["--lr nan"]),
        ("--strategy best", ["--strategy best", "fedavg"]),
        ("--model forest", ["--model forest", "mlp"]),
        ("--task weather", ["--task weather", "rul"]),
        ("--colour red", ["--colour"]),
        ("--quorum 5", ["--quorum 5", "4 nodes"]),
        ("--nodes 29", ["--nodes 29", "28 engines"]),
        ("--config absent.toml", ["absent.toml"]),
        ("--data absent", ["absent"]),
        ("--subset FD009", ["FD009"]),
        ("--secure-aggregation --nodes 2", ["at least 3 nodes"]),
        ("--secure-aggregation --strategy median", ["single updates"]),
        ("--strategy krum", ["at least 5 nodes"]),
        ("--strategy median --tolerate 2", ["at least 5 nodes"]),
    ],
)
def test_a_bad_option_gets_one_message_and_leaves_nothing(fedphm, fleet, tmp_path, options, words):
    fedphm("run", "--data", fleet, "--out", "run", *options.split()).fails(*words)
    assert not (tmp_path / "run").exists()


def test_a_bad_option_in_a_file_is_named_by_its_file(fedphm, fleet, tmp_path):
    (tmp_path / "options.toml").write_text('model = "Trend"')
    run = fedphm("run", "--data", fleet, "--out", "run", "--config", "options.toml")
    run.fails("options.toml: model", "mlp and trend")


def test_a_malformed_file_is_reported_once_by_line(fedphm, fleet, tmp_path):
    lines = (fleet / "train_FD004.txt").read_text().splitlines()
    lines[41] = " ".join(["1", "42", "oops", *lines[41].split()[3:]])
    (tmp_path / "train_FD004.txt").write_text("\n".join(lines) + "\n")
    fedphm("run", "--data", "train_FD004.txt", "--out", "run").fails("line 42", "oops")


def test_running_out_of_memory_is_one_message(fedphm, fleet):
    run = fedphm("run", "--data", fleet, "--out", "run", prepare=out_of_memory_in_reading)
    run.fails("out of memory")


def test_torch_running_out_of_memory_is_one_message_too(fedphm, fleet):
    run = fedphm("run", "--data", fleet, "--out", "run", prepare=out_of_memory_in_scoring)
    assert "killed" not in run.fails("out of memory").err


def test_a_node_process_that_is_killed_is_named_with_the_likely_cause(fedphm, fleet):
    run = fedphm("run", "--data", fleet, "--out", "run", *ENDLESS).says("round    1/")
    max(run.children(), key=lambda child: child.pid).kill()
    run.says("was killed, most likely for lack of memory").says("nodes 3/4")


def test_a_busy_port_is_named(fedphm, fleet):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        fedphm("run", "--data", fleet, "--out", "run", "--port", port).fails(str(port), "in use")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_stays_on_loopback_and_leaves_no_process(fedphm, fleet, stop):
    run = fedphm("run", "--data", fleet, "--out", "run", *ENDLESS).says("nodes 4/4")
    nodes = run.children()
    assert len(nodes) == 4
    sockets = [s for p in (psutil.Process(run.pid), *nodes) for s in p.net_connections()]
    assert {s.laddr.ip for s in sockets} == {"127.0.0.1"}

    run.signal(stop)
    assert run.wait() != 0
    assert "Traceback" not in run.err
    until(lambda: all(_gone(node) for node in nodes), "the nodes to end")


def _gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_help_groups_options_by_task_and_shows_each_models_default(fedphm):
    shared, rul, gear = " ".join(fedphm("run", "--help").succeeds().out.split()).split(
        "With --task"
    )
    assert "--column" in shared
    assert "[default: 20 for rul mlp; 100 for rul trend; 40 for gear mlp]" in shared
    assert ("--sensors" in rul, "--sensors" in gear, "--levels" in gear) == (True, False, True)


def test_help_lists_every_command_in_full(fedphm):
    listed = fedphm("--help").succeeds().out
    commands = typer.main.get_command(app).commands
    assert set(re.findall(r"^  ([a-z-]+)  ", listed, re.MULTILINE)) - {"--version", "--help"} == {
        name for name, command in commands.items() if not command.hidden
    }
    assert not re.search(r"\.\.\.$", listed.partition("\n")[2], re.MULTILINE)


@pytest.mark.parametrize(
    ("command", "words"), [("node", "Your invitation file."), ("server", "coordinator's folder.")]
)
def test_help_explains_an_argument_once(fedphm, command, words):
    assert fedphm(command, "--help").succeeds().out.count(words) == 1


@pytest.mark.parametrize(
    ("output", "status", "said"),
    [("| cat", 0, ""), (">&-", 0, ""), (">/dev/full", 1, "No space left on device\n")],
)
def test_the_command_ends_cleanly_wherever_its_output_goes(output, status, said):
    command = f"{shlex.quote(sys.executable)} -m fedphm_cli --version {output}"
    done = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.rpartition("error: ")[2]) == (status, said)
    assert done.stdout.startswith("fedphm ") == (output == "| cat")
