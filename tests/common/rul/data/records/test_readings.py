"""Declared codes and ranges, columns that an airline lacks, and rows that are repeated."""

import gzip

import numpy as np
import pytest

from fedphm.errors import DataError
from fedphm.registry import parse_config
from fedphm.rul.data.reader import read_training
from fedphm.source import Source

nan = np.nan
THREE = {"settings": "alt,mach", "sensors": "egt,n1,n2"}


def test_codes_and_readings_out_of_range_are_missing_and_counted(flying):
    fleet = flying(
        "unit,cycle,T49,n1 A,1,-9999.0,ERR A,2,0,0 A,3,700,1e30 A,4,701,5",
        sensors="egt,n1",
        columns={"egt": "T49"},
        missing=[-9999, "ERR"],
        valid={"egt": (1, 700)},
    )
    np.testing.assert_equal(fleet.sensors, [[nan, nan], [nan, 0], [700, nan], [nan, 5]])
    assert fleet.rejected.tolist() == [2, 1, 1, 1]
    with pytest.raises(DataError, match=r"no column egr.*\[data.valid\]"):
        flying("unit,cycle,egt A,1,1", valid={"egr": (0, 1)})


@pytest.mark.parametrize("text", ["unit,cycle,egt,n1 A,1,1,2", "unit,cycle,egt,n1,n2 A,1,1,2,"])
def test_an_airline_may_lack_a_sensor_and_every_setting(training, caplog, text):
    fleet = training(text, run_to_failure=True, **THREE)
    np.testing.assert_equal(fleet.sensors, [[1, 2, nan]])
    assert (fleet.settings.tolist(), fleet.lacks_settings) == ([[0, 0]], True)
    (warning,) = caplog.messages
    assert "has no readings of n2" in warning


@pytest.mark.parametrize(
    ("header", "columns", "message"),
    [
        ("egt,a,b", {}, "no column n1, n2.*add those as empty columns"),
        ("egt,n1,a", {"n2": "core"}, "no column core"),
        ("egt,n1,N-2~(rpm)", {}, "no column n2.*If that is n-2_"),
        ("egt,n1,alt", {}, "no column mach"),
    ],
)
def test_a_lack_that_is_likelier_a_slip_is_refused(flying, header, columns, message):
    with pytest.raises(DataError, match=message):
        flying(f"unit,cycle,{header} A,1,1,1,1", columns=columns, **THREE)


def test_a_life_without_a_usable_row_stays_in_the_fleet(flying, training):
    fleet = flying("unit,cycle,alt,egt A,1,,1 A,2,,1 B,1,,2 B,2,5,2 C,1,6,", settings="alt")
    assert (fleet.lengths.tolist(), fleet.cycle.tolist()) == ([2, 1, 1], [1, 2, 2, 1])
    np.testing.assert_equal(fleet.sensors[:, 0], [nan, nan, 2, nan])
    assert fleet.settings[:, 0].tolist() == [5, 5, 5, 6]
    with pytest.raises(DataError, match="no row with all its settings and a sensor reading"):
        training("unit,cycle,egt A,1,", run_to_failure=True)


def test_a_repeated_row_counts_once_whatever_its_unread_columns_say(flying):
    fleet = flying("unit,cycle,egt,exported A,1,5,May A,2,,May A,1,5.0,June A,2,6,June")
    assert fleet.sensors[:, 0].tolist() == [5, 6]


@pytest.mark.parametrize(("short", "failed"), [(0, True), (40, False), (140, False)])
def test_nasas_name_does_not_fail_an_engine_that_is_cut_short(fleet, tmp_path, short, failed):
    lines = (fleet / "train_FD004.txt").read_text().splitlines(keepends=True)
    (tmp_path / "train_FD004.txt").write_text("".join(lines[: len(lines) - short]))
    known = read_training(Source(path=tmp_path), parse_config({})).known
    assert known.tolist() == [True] * 27 + [failed]


def test_a_test_file_under_nasas_training_name_is_refused(fleet, tmp_path):
    (tmp_path / "train_FD004.txt").write_text((fleet / "test_FD004.txt").read_text())
    with pytest.raises(DataError, match="does not say which engines failed"):
        read_training(Source(path=tmp_path), parse_config({}))


def test_nasas_own_file_cut_at_a_lines_end(real_data, tmp_path):
    lines = gzip.decompress((real_data / "cmapss/train_FD001.txt.gz").read_bytes()).splitlines(True)
    for rows, failed in ((len(lines), 100), (10_000 - 91, 50), (10_000 - 42, 50), (-30, 99)):
        (tmp_path / "train_FD001.txt").write_bytes(b"".join(lines[:rows]))
        assert read_training(Source(path=tmp_path), parse_config({})).known.sum() == failed
