"""What an earlier release stored opens whole, and damage is never silent."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedphm import DataError, load_model
from fedphm.io.bundle import pack, unpack
from fedphm.rul.models.mlp import Mlp
from fedphm_client import ledger
from fedphm_client.config import read_node_config
from harness import QUICK, Command, rounds, summary

STORED = Path(__file__).parents[2] / "support" / "stored" / "0.1.0"


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def run(fleet, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    Command(("run", "--data", fleet, "--out", "run", "--nodes", 2, *QUICK), folder).succeeds()
    return folder / "run"


def edit(file, change):
    header, arrays = unpack(file.read_bytes())
    change(header, arrays)
    file.write_bytes(pack(header, arrays))


@pytest.mark.parametrize("name", ["mlp", "linear", "trend", "gear"])
def test_an_old_model_prints_what_it_printed(fedphm, old, name):
    edit(old / name / "model.safetensors", lambda header, _: header["config"].update(gone=1))
    if name == "gear":
        command = fedphm("grade", name, "data/gears.csv.gz")
    else:
        command = fedphm("predict", name, "data/test.csv.gz", "--all-cycles")
    now, then = map(
        pd.read_csv, (io.StringIO(command.succeeds().out), old / name / "printed.csv.gz")
    )
    pd.testing.assert_frame_equal(now, then, atol=0.011, rtol=0)


@pytest.mark.parametrize("name", ["mlp", "trend"])
def test_an_old_unfinished_run_resumes_and_finishes(fedphm, old, name):
    out = old / f"{name}-unfinished"
    fedphm("run", "--data", "data", "--out", out, "--resume").succeeds().says("resuming after")
    assert rounds(out)[:3] == rounds(STORED / out.name)[:3]
    assert len(rounds(out)) == len(rounds(old / name))
    now, then = (summary(folder)["test"]["all_cycles"]["rmse"] for folder in (out, old / name))
    assert now < 1.1 * then


def test_old_run_folders_configs_members_and_ledgers_open(fedphm, old):
    fedphm("report", "mlp", "trend", "trend-unfinished").succeeds()
    listed = fedphm("nodes", "coordinator").succeeds().out.split()
    assert (listed[:2], listed[-2:]) == (["acme", "enrolled"], ["cirrus", "revoked"])
    assert read_node_config(old / "acme.toml").policy.min_rows == 12
    lines = (old / "acme.node" / "ledger.jsonl").read_text().splitlines()
    assert [entry["kind"] for entry in ledger.entries(old / "acme.node")] == [
        json.loads(line)["kind"] for line in lines
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _, arrays: arrays.update(weights=arrays["weights"] * np.nan), "not numbers"),
        (lambda _, arrays: arrays["weights"].put(range(20, 40), 0), "zeroed"),
        (lambda _, arrays: arrays.update(x=arrays.pop("stats/gains")), "lacks 'stats/gains'"),
        (lambda header, _: header.pop("config"), "lacks 'config'"),
    ],
)
def test_damage_to_an_old_model_is_named(old, change, cause):
    edit(old / "mlp" / "model.safetensors", change)
    with pytest.raises(DataError, match=f"model.safetensors is damaged.*{cause}"):
        load_model(old / "mlp")


@given(data=st.data())
def test_a_changed_byte_is_refused_unless_it_changes_nothing(run, data):
    content = bytearray((run / "model.safetensors").read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    (copy := run.with_name("copy.safetensors")).write_bytes(content)
    try:
        assert load_model(copy).to_bytes() == load_model(run).to_bytes()
    except DataError as error:
        assert "damaged" in str(error)  # noqa: PT017


def test_a_damaged_checkpoint_does_not_resume(fedphm, run, fleet, tmp_path):
    shutil.copytree(run, tmp_path / "run")
    edit(tmp_path / "run/checkpoint.safetensors", lambda _, arrays: arrays["state/weights"].fill(1))
    fedphm("run", "--data", fleet, "--out", "run", "--resume").fails("fails its checksum")


def test_a_later_format_asks_for_an_upgrade(fedphm, old):
    file = old / "acme.toml"
    file.write_text(file.read_text().replace("format = 1", "format = 99"))
    fedphm("node", "acme.toml").fails("format 99", "upgrade fedphm")


def test_a_model_file_keeps_its_constants_and_says_where_it_came_from(run, fleet, monkeypatch):
    model, told = load_model(run), summary(run)
    assert (model.provenance.run, model.provenance.nodes) == (told["run"], 2)
    assert model.provenance.validation == told["validation"]
    assert "lr" not in unpack(model.to_bytes())[0]["options"]

    class Changed(Mlp.Constants):
        far: float = 1
        hidden: tuple[int, ...] = (3,)

    before = model.predict(fleet)
    monkeypatch.setattr(Mlp, "Constants", Changed)
    pd.testing.assert_frame_equal(load_model(run).predict(fleet), before)


def test_a_damaged_line_is_named_and_costs_no_other(fedphm, old, caplog):
    metrics = old / "mlp" / "metrics.jsonl"
    metrics.write_text(metrics.read_text().replace("\n", "\n\n", 1).replace('"round":3', "?"))
    fedphm("report", "mlp").succeeds().says("metrics.jsonl line 4 is damaged")

    folder = old / "acme.node"
    whole = list(ledger.entries(folder))
    with (folder / "ledger.jsonl").open("a") as file:
        file.write('{"format": 1, "ti')
    ledger.record(folder, "later", b"", {})
    assert [entry["kind"] for entry in ledger.entries(folder)][len(whole) :] == ["later"]
    assert f"line {len(whole) + 1} is damaged" in caplog.text
