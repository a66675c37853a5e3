"""An airline's side for tests: small models trained in this process, a node's folder, a server."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import httpx
import tomli_w

from fedphm.io.model_file import Provenance
from fedphm.learning.local_baseline import LocalTrainer
from fedphm.learning.model import NodeData
from fedphm.registry import load_task, parse_config
from fedphm.rul.data.reader import read_histories
from fedphm.rul.data.simulator.records import simulate_records
from fedphm_client.config import read_node_config
from harness import until

ENGINES = 60


@cache
def records(*troubles, engines=ENGINES, seed=0):
    """Tests must not change them."""
    return simulate_records(*troubles, engines=engines, seed=seed)


def mislabelled(rows, engines):
    """With those engines cut short while they were healthy, and marked as failed there."""
    return rows[~rows["unit"].isin(engines) | (rows["cycle"] <= 30 + rows["unit"])]


@cache
def model(run="good", *, seed=0, cap=125, model="trend"):
    """Trained on `records()`. A run whose name starts with `bad` had half of them mislabelled."""
    rows = records().train
    rows = mislabelled(rows, range(1, ENGINES, 2)) if run.startswith("bad") else rows
    task = load_task(parse_config({"model": model, "rounds": 10, "seed": seed, "cap": cap}))
    data = NodeData(read_histories(rows, task.config), task.model, "node", 10)
    trainer = LocalTrainer(task, data)
    last = trainer.after(task.config.local_steps, task.config.rounds)
    made = Provenance(simulated=True, run=run, date=datetime.now(UTC), validation=last.validation)
    return replace(trainer.trained(last), provenance=made)


def write_node(folder, rows, **data):
    """`acme.toml` and its data. Returns the config as the node reads it."""
    rows.to_csv(folder / "engines.csv", index=False)
    config = {"name": "acme", "data": {"path": "engines.csv", **data}}
    (folder / "acme.toml").write_text(tomli_w.dumps(config))
    return read_node_config(folder / "acme.toml")


class Served(httpx.Client):
    """A running `fedphm serve`, and a client that shows it the token."""

    def __init__(self, start, *arguments, token=None):
        environment = {"FEDPHM_TOKEN": token} if token else {}
        self.command = start("serve", *arguments, "--bind", "127.0.0.1:0", env=environment)
        until(lambda: "\n" in self.command.out or not self.command.running, "the link")
        assert self.command.running, self.command.err
        self.link = self.command.out.strip()
        self.address, printed = re.fullmatch(r"(.*)\?token=(.*)", self.link).groups()
        headers = {"Authorization": f"Bearer {token or printed}"}
        super().__init__(base_url=self.address, headers=headers, timeout=120, trust_env=False)

    def json(self, path, **parameters):
        return self.get(path, params=parameters or None).raise_for_status().json()
