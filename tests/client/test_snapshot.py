"""A run's snapshot gives back exactly the records that were saved, or none."""

from dataclasses import fields, replace

import numpy as np
import pytest

from engines import by_hand
from fedphm.gear.data.recordings import Recordings
from fedphm_client import snapshot
from fedphm_client.snapshot import Snapshot

FLEET = by_hand([1, 2, 3], [1, 2], sensors=np.array([[1, np.nan, 3, 4, 5], [6, 7, 8, 9, 0]]).T)
IDS = ["Zürich-7", "007"]


@pytest.mark.parametrize(
    "records",
    [
        *(replace(FLEET, units=np.array(IDS, text), in_days=True) for text in "UOT"),
        by_hand([1, 2], settings=np.zeros((2, 0))),
        Recordings(
            np.array(IDS), np.int8([0, 3]), np.eye(2), np.ones(2, int), ("a", "b"), np.eye(2), "ab"
        ),
    ],
)
def test_records_come_back_as_they_were(tmp_path, monkeypatch, records):
    monkeypatch.setattr(snapshot, "_PART_BYTES", 24)
    Snapshot(tmp_path, "run").save_records(records)
    found = Snapshot(tmp_path, "run").records()
    assert type(found) is type(records)
    for field in fields(records):
        before, after = getattr(records, field.name), getattr(found, field.name)
        assert type(after) is type(before)
        np.testing.assert_array_equal(after, before, strict=True)


def test_only_the_latest_runs_is_kept(tmp_path):
    first, second = Snapshot(tmp_path, "first"), Snapshot(tmp_path, "second")
    first.save_records(FLEET)
    second.save_records(FLEET)
    first.remove()
    assert first.records() is None
    assert second.records().fingerprint == FLEET.fingerprint


def test_a_damaged_one_is_named_and_counts_as_none(tmp_path, caplog):
    Snapshot(tmp_path, "run").save_records(FLEET)
    part = tmp_path / "snapshot/run/0-0.safetensors"
    part.write_bytes(part.read_bytes()[:-1])
    assert Snapshot(tmp_path, "run").records() is None
    assert "0-0.safetensors" in caplog.text
