"""`fedphm compare` and `fedphm gain`: what a node gains by joining."""

import json
import shutil
import signal

import psutil
import pytest

from fedphm.learning.local_baseline import LocalTrainer
from fedphm.registry import load_task, parse_config
from fedphm.source import Source
from harness import QUICK, summary, until


def entries(folder):
    return {e["name"]: e for e in json.loads((folder / "comparison.json").read_text())["entries"]}


def test_alone_federated_and_pooled_meet_on_one_test_set(fedphm, fleet, tmp_path):
    compare = fedphm("compare", "--data", fleet, "--out", "out", "--nodes", 2, *QUICK).succeeds()
    found = entries(tmp_path / "out")
    assert list(found) == ["node-0 alone", "node-1 alone", "federation", "pooled"]
    run = summary(tmp_path / "out" / "federation")["test"]
    assert found["federation"]["test"]["last_cycle"] == run["last_cycle"]
    assert found["pooled"]["rows"] > 1.5 * found["node-0 alone"]["rows"]

    errors = {name: entry["test"]["last_cycle"]["rmse"] for name, entry in found.items()}
    assert len(set(errors.values())) == 4
    for line, (name, error) in zip(compare.out.splitlines()[2:], errors.items(), strict=False):
        assert name in line
        assert f"{error:.2f}" in line
    assert "SIMULATED" in compare.out
    assert (tmp_path / "out" / "comparison.png").read_bytes().startswith(b"\x89PNG")
    fedphm("compare", "--data", fleet, "--out", "out").fails("not an empty folder")


def test_training_alone_keeps_the_round_that_validates_best(fleet):
    def trainer(rounds, lr=4):
        # A rate this high overshoots, and a constant one makes a short run the start of a long one.
        options = {"rounds": rounds, "local_epochs": 1, "lr": lr, "lr_schedule": "constant"}
        task = load_task(parse_config(options))
        return LocalTrainer(task, task.read(Source(path=fleet), name="own", min_rows=1))

    alone = trainer(8)
    errors = [alone.after(0, rounds).error for rounds in range(1, 9)]
    worse = max(n for n in range(1, 9) if errors[n - 1] > min(errors[:n]))
    assert trainer(worse).best(0).round == errors.index(min(errors[:worse])) + 1
    assert trainer(1, lr=0.05).best(steps=1).steps > 1  # one step is too few to learn from


def test_without_a_test_set_each_node_is_scored_on_what_it_withheld(fedphm, fleet, tmp_path):
    data = shutil.copy(fleet / "train_FD004.txt", tmp_path)
    fedphm("compare", "--data", data, "--out", "out", "--nodes", 2, *QUICK).succeeds()
    found = entries(tmp_path / "out")
    assert len(found) == 4
    last = json.loads((tmp_path / "out/federation/metrics.jsonl").read_text().splitlines()[-1])
    for name, node in last["nodes"].items():
        assert found[f"{name} federated"]["validation"] == pytest.approx(node["validation"])
        assert found[f"{name} alone"]["validation"]["n"] == node["validation"]["n"]


def test_bad_data_is_reported_once(fedphm, tmp_path):
    (tmp_path / "own.csv").write_text("unit,cycle\n1,1\n")
    fedphm("compare", "--data", "own.csv", "--out", "out").fails("which engines failed")
    assert not (tmp_path / "out").exists()


def test_a_killed_comparison_leaves_no_process(fedphm, fleet):
    compare = fedphm("compare", "--data", fleet, "--out", "out", "--nodes", 1, "--rounds", 1000)
    children = compare.says("nodes 1/1").children()
    compare.signal(signal.SIGKILL)

    def running():
        states = {p.pid: p.info["status"] for p in psutil.process_iter(["status"])}
        return any(states.get(c.pid, "zombie") != "zombie" for c in children)

    assert len(children) >= 3
    until(lambda: not running(), "the training processes to end")


def test_a_real_node_gets_its_own_figures_and_sends_nothing(site, fedphm, fleet, tmp_path):
    fedphm("data", "split", "--data", fleet, "--out", "files", "--nodes", 2).succeeds()
    for name, file in (("alpha", "node-0.csv"), ("bravo", "node-1.csv")):
        fedphm("invite", "home", name, "--out", f"{name}.toml").succeeds()
        site.edit(name, data={"path": f"files/{file}"})
    fedphm("gain", "alpha.toml").fails("holds no model")
    server = site.server("--nodes", 2, "--rounds", 2)
    for node in [site.node(name, "--once") for name in ("alpha", "bravo")]:
        node.succeeds()
    server.succeeds()

    ledger = (tmp_path / "alpha.node" / "ledger.jsonl").read_bytes()
    assert "alpha alone" in fedphm("gain", "alpha.toml", "--out", "gain").succeeds().out
    assert (tmp_path / "alpha.node" / "ledger.jsonl").read_bytes() == ledger
    last = json.loads((site.run / "metrics.jsonl").read_text().splitlines()[-1])
    found, withheld = entries(tmp_path / "gain"), last["nodes"]["alpha"]["validation"]
    assert found["alpha federated"]["validation"] == pytest.approx(withheld)
    assert found["alpha alone"]["validation"]["n"] == withheld["n"]

    (tmp_path / "files" / "node-0.csv").touch()
    fedphm("gain", "alpha.toml").fails("has changed since the run began", "--test")
    assert "test" in fedphm("gain", "alpha.toml", "--test", fleet).succeeds().out
