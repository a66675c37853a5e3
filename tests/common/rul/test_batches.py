"""A fleet too large for memory is worked on in parts, and no result may depend on the parts."""

import io
import os
import pty
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from airline import model, records
from fedphm.errors import FedphmError
from fedphm.io import memory
from fedphm.registry import load_task, parse_config
from fedphm.rul.check import check_records
from fedphm.rul.data.partition import assign_engines
from fedphm.rul.data.simulator.records import simulate_records
from fedphm.source import Share, Source

CONFIG = parse_config({})
TROUBLES = "placeholders", "unmarked-overhauls", "frozen-feed", "dates-and-cycles"


@pytest.fixture
def in_small_parts(monkeypatch):
    def shrink():
        monkeypatch.setattr("fedphm.rul.data.fleet.BATCH", 1)
        monkeypatch.setattr("fedphm.io.tables.scratch.IN_MEMORY", 0)
        monkeypatch.setattr("fedphm.io.tables.sources.lines.PIECE", 30_000)

    return shrink


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    rows = simulate_records(*TROUBLES, engines=6).test.drop(columns="rul").assign(failed=0)
    rows.loc[rows["unit"] == 7, "time"] = None
    rows.loc[rows["unit"] == 8, "setting_1"] = None
    rows.loc[rows.index[::50], "setting_2"] = None
    rows.to_csv(path := tmp_path_factory.mktemp("batches") / "fleet.csv", index=False)
    return path


@pytest.mark.parametrize("kind", ["trend", "mlp"])
@pytest.mark.parametrize("sampled", [False, True])
def test_forecasts_do_not_depend_on_the_batches(
    troubled, in_small_parts, monkeypatch, caplog, kind, sampled
):
    if sampled:
        monkeypatch.setattr("fedphm.rul.screening.norms._MOST_ROWS", 1500)

    def said():
        caplog.clear()
        return trained.predict(troubled, all_cycles=True, within=30, explain=True), caplog.messages

    trained = model(model=kind)
    whole, warnings = said()
    in_small_parts()
    parts, warned_again = said()
    pd.testing.assert_frame_equal(parts, whole, rtol=0, atol=0.011)  # the last printed digit
    assert warned_again == warnings
    assert {"stale", "bad_readings", "suspected_overhaul"} <= set(" ".join(whole["note"]).split())

    alone = trained.predict(troubled, all_cycles=True, within=30, explain=True, units=["9"])
    pd.testing.assert_frame_equal(alone, parts[parts["unit"] == "9"].reset_index(drop=True))


def test_a_check_and_a_nodes_records_do_not_either(troubled, in_small_parts):
    def read():
        source = Source(path=troubled)
        report = asdict(check_records(source, CONFIG))
        return report, load_task(CONFIG).read_training(source).fingerprint

    whole = read()
    in_small_parts()
    assert read() == whole
    assert whole[0]["suspected_overhauls"]


def test_rows_may_come_in_any_order_and_from_any_source(in_small_parts, tmp_path):
    rows = records().test.query("unit % 8 == 0")
    expected, shuffled = model().predict(rows), rows.sample(frac=1, random_state=0)
    shuffled.to_parquet(tmp_path / "fleet.parquet", row_group_size=100, index=False)
    shuffled.to_csv(tmp_path / "fleet.csv.gz", index=False)
    shuffled.assign(part=shuffled["cycle"] % 3).to_parquet(tmp_path / "all", partition_cols="part")
    in_small_parts()
    for name in ("fleet.parquet", "fleet.csv.gz", "all"):
        pd.testing.assert_frame_equal(model().predict(tmp_path / name), expected)


def test_a_node_reads_its_share_of_the_whole(tmp_path):
    rows = simulate_records(engines=6).train
    rows.loc[rows["cycle"] % 40 == 1, "setting_1"] = None
    rows.to_parquet(path := tmp_path / "fleet.parquet")
    read = load_task(CONFIG).read_training
    whole, share = read(Source(path=path)), read(Source(path=path, share=Share(index=1, of=3)))
    assert share.fingerprint == whole.select(assign_engines(whole, "modulo", 3) == 1).fingerprint


def test_a_sample_of_a_large_fleet_finds_what_all_of_it_would(monkeypatch, tmp_path):
    rows = simulate_records("placeholders", "unmarked-overhauls", "phases", engines=12).train
    rows.loc[rows.index[:300], "phase"] += " again"  # which only one engine has
    rows.assign(failed=0).to_parquet(path := tmp_path / "fleet.parquet")
    whole = load_task(CONFIG).read_training(Source(path=path))
    for name, value in {"_MOST_ROWS": 4000, "_FEWEST_LIVES": 8, "SAMPLE": 100}.items():
        monkeypatch.setattr(f"fedphm.rul.screening.norms.{name}", value)
    sampled = load_task(CONFIG).read_training(Source(path=path))
    assert whole.rejected.sum() > 100
    assert np.array_equal(sampled.rejected, whole.rejected)
    assert np.array_equal(sampled.origin, whole.origin)


def test_the_command_prints_every_cycle_under_one_header(fedphm, tmp_path):
    rows = records().test.query("unit % 8 == 0")
    many = pd.concat(rows.assign(unit=rows["unit"] + 1000 * copy) for copy in range(120))
    many.to_parquet(tmp_path / "fleet.parquet")
    (tmp_path / "model.safetensors").write_bytes(model().to_bytes())
    out = fedphm("predict", "model.safetensors", "fleet.parquet", "--all-cycles").succeeds().out
    assert len(many) > 60_000
    assert pd.read_csv(io.StringIO(out))["cycle"].tolist() == many["cycle"].tolist()


def test_long_work_draws_a_bar_on_a_terminal_and_takes_it_away():
    program = """
import time
from fedphm.io.parallel import in_parallel, progress_bars
with progress_bars(True):
    print(sum(in_parallel(lambda n: time.sleep(0.2) or n, range(12), "forecasting")))
"""
    screen, terminal = pty.openpty()
    options = {"stdout": subprocess.PIPE, "stderr": terminal, "env": os.environ | {"TERM": "xterm"}}
    assert subprocess.run([sys.executable, "-c", program], timeout=60, **options).stdout == b"66\n"
    shown = os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)
    assert b"forecasting" in shown
    assert b"\x1b[?25h" in shown  # the cursor is back


@pytest.mark.parametrize(("limit", "free"), [("max", "4.1"), ("1500000000", "1.0")])
def test_what_cannot_fit_in_memory_is_refused(monkeypatch, tmp_path, limit, free):
    files = {
        "meminfo": "MemTotal: 8000000 kB\nMemAvailable:  4000000 kB\nSwapFree: 0 kB\n",
        "self/cgroup": "0::/pod/box\n",
        "pod/memory.max": f"{limit}\n",
        "pod/memory.stat": "anon 500000000\nfile 900000000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "_PROC", tmp_path)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    memory.require_memory(900_000_000, "this")
    with pytest.raises(FedphmError, match=f"out of memory: this needs about 5.0 GB, and {free} GB"):
        memory.require_memory(5_000_000_000, "this")
