"""From an airline's files to engine histories: ids, failures, empty readings, labels, folders."""

import gzip
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedphm.errors import DataError, WrongKindError
from fedphm.registry import parse_config
from fedphm.rul.config import CMAPSS_COLUMNS
from fedphm.rul.data import reader
from fedphm.source import Source

CMAPSS = parse_config({})
SMALL = parse_config({"settings": "alt", "sensors": "egt,n2"})
HEADER = "unit,cycle,alt,egt,n2"
TWO = f"{HEADER}\nA,1,0,1,1\nB,1,0,1,1\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="fleet.csv", **settings):
        (tmp_path / name).write_text(text)
        return Source(path=tmp_path / name, **settings)

    return write


def with_column(name, *cells):
    """Engines A and B, of three cycles each."""
    rows = [f"{'AB'[n // 3]},{n % 3 + 1},0,1,1,{cell}" for n, cell in enumerate(cells)]
    return "\n".join([f"{HEADER},{name}", *rows, ""])


def test_an_airlines_export_gives_the_same_fleet_as_nasas_text(fleet, tmp_path):
    frame = pd.read_csv(fleet / "train_FD004.txt", sep=" ", names=CMAPSS_COLUMNS)
    frame = frame.assign(unit="ESN-" + frame["unit"].astype(str), Removed="Yes", tail="D-ABCD")
    frame = frame.rename(columns={"unit": "Engine S/N", "sensor_2": "T24 (°R)"})
    frame = frame.sample(frac=1, random_state=0).iloc[:, ::-1]
    frame.to_csv(tmp_path / "export.csv", sep=";", decimal=",", encoding="utf-8-sig", index=False)
    frame.to_parquet(tmp_path / "export.parquet")

    columns = {"unit": "engine s/n", "sensor_2": "T24 (°R)", "failed": "Removed"}
    nasa = reader.read_training(Source(path=fleet), CMAPSS)
    for name in ("export.csv", "export.parquet"):
        own = reader.read_training(Source(path=tmp_path / name, columns=columns), CMAPSS)
        assert own.fingerprint == nasa.fingerprint
        assert own.units.tolist() == [f"ESN-{unit}" for unit in range(1, 29)]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("10 007 9 7", "007 7 9 10"),
        ("B-2 A-10 A-9 NA 1E5", "1E5 A-9 A-10 B-2 NA"),
        ("2.0 10.0 1.000000000000000000e+00", "1 2 10"),
        ("7.31204000001e+11 7.3120400001e+11 12.0", "12 731204000001 731204000010"),
        ("12.1 12.0 12.10", "12.0 12.1 12.10"),
    ],
)
def test_ids_stay_text_and_sort_naturally(write, written, read):
    rows = "".join(f"{unit},1,0,1,1\n" for unit in written.split())
    assert reader.read_histories(write(f"{HEADER}\n{rows}"), SMALL).units.tolist() == read.split()


@given(st.sets(st.tuples(st.integers(1, 12), st.integers(0, 5000)), min_size=1), st.randoms())
def test_rows_in_any_order_give_sorted_histories(keys, random):
    rows = [(unit, cycle, 0, unit, cycle) for unit, cycle in sorted(keys)]
    random.shuffle(rows)
    fleet = reader.read_histories(pd.DataFrame(rows, columns=HEADER.split(",")), SMALL)
    found = zip(
        fleet.by_row(fleet.units).astype(int), fleet.cycle + fleet.by_row(fleet.origin), strict=True
    )
    assert list(found) == list(map(tuple, fleet.sensors)) == sorted(keys)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("A,1,0,2,2", "line 4: engine A has cycle 1 twice, first in line 2"),
        ("A,1.5,0,1,1", "line 4: cycle is '1.5', not a whole number"),
        ("A,-1,0,1,1", "line 4: cycle is '-1'"),
        ("A,,0,1,1", "line 4: cycle is empty"),
        (",2,0,1,1", "line 4: unit is empty"),
        ("#REF!,2,0,1,1", "line 4: unit is '#REF!', not an engine's id"),
        ("Total,2,0,2,2", "line 4: unit is 'Total', a summary"),
        ("7.31204E+11,1,0,1,1", "line 4: unit is '7.31204E+11', an id that a spreadsheet has"),
    ],
)
def test_an_ambiguous_row_is_refused_by_line(write, row, message):
    with pytest.raises(DataError, match=re.escape(f"fleet.csv {message}")):
        reader.read_histories(write(f"{TWO}{row}\n"), SMALL)


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"egt": "T49"}, "no column T49; its columns are unit,"), ({"egt": "n2"}, "both egt and n2")],
)
def test_a_wrong_mapping_is_refused(write, columns, message):
    with pytest.raises(DataError, match=message):
        reader.read_histories(write(TWO, columns=columns), SMALL)


def test_empty_readings_are_counted_and_a_row_without_settings_gives_no_readings(write, caplog):
    rows = "A,1,5,1,\nA,2,,2,2\nA,3,7,3,3\nB,1,,4,4\nB,2,8,5,5\n"
    fleet = reader.read_histories(write(f"{HEADER}\n{rows}"), SMALL)
    assert "3 empty readings in 3 rows, the first being n2 in line 2" in caplog.text
    assert fleet.cycle.tolist() == [1, 2, 3, 2]
    assert fleet.settings[:, 0].tolist() == [5, 5, 7, 8]
    np.testing.assert_equal(fleet.sensors, [[1, np.nan], [np.nan, np.nan], [3, 3], [5, 5]])


@pytest.mark.parametrize(
    "cells", ["1,1,1,0,0,0", "0,0,1,0,0,0", ",,yes,,,", "TRUE,true,True,no,N,0.0"]
)
def test_a_failure_is_marked_in_the_last_row_or_in_all(write, cells):
    fleet = reader.read_training(write(with_column("failed", *cells.split(","))), SMALL)
    assert fleet.known.tolist() == [True, False]


@pytest.mark.parametrize(
    ("name", "cells", "setting", "message"),
    [
        ("failed", "0,1,0,0,0,0", None, "line 3: engine A is marked as failed here, yet has later"),
        ("failed", "0,1,1,0,0,0", None, "line 3: engine A is marked as failed here"),
        ("failed", "0,0,2,0,0,0", None, "line 4: failed is '2', not 1 or 0"),
        ("failed", ",,,,,", None, "empty in every row"),
        ("failed", "1,1,1,0,0,0", True, "line 7: engine B is not marked as failed"),
        ("rul", "2,1,0,52,51,50", True, "line 7: engine B is said to fail here"),
        ("rul", "2,1,0,2,1,0", None, "does not say which engines failed"),
    ],
)
def test_unclear_failures_are_refused(write, name, cells, setting, message):
    source = write(with_column(name, *cells.split(",")), run_to_failure=setting)
    with pytest.raises(DataError, match=message):
        reader.read_training(source, SMALL)


def test_only_nasas_training_files_are_known_to_run_to_failure(fleet, write, tmp_path):
    text = (fleet / "train_FD004.txt").read_text()
    (tmp_path / "train_FD002.txt.gz").write_bytes(gzip.compress(text.encode()))
    assert reader.read_training(Source(path=tmp_path), CMAPSS).known.all()
    headed = f"{' '.join(CMAPSS_COLUMNS)}\n{text}"
    for content, name in ((text, "fleet.txt"), (text, "train.txt"), (headed, "train_FD001.txt")):
        with pytest.raises(DataError, match=r"`failed` column.*--run-to-failure"):
            reader.read_training(write(content, name), CMAPSS)
        for setting in (True, False):
            source = write(content, name, run_to_failure=setting)
            assert reader.read_training(source, CMAPSS).known.tolist() == [setting] * 28


@pytest.mark.parametrize("cells", ["12,11,10,32,31,30", "10,10,10,30,30,30", ",,10,,,30"])
def test_test_labels_come_from_a_rul_column(write, cells):
    fleet = reader.read_test(write(with_column("rul", *cells.split(","))), SMALL)
    assert (fleet.left.tolist(), fleet.known.all()) == ([10, 30], True)


@pytest.mark.parametrize("labels", ["10 \n30 \n", "RUL\n10\n30", "unit,rul\nB,30\nA,10\n"])
def test_test_labels_come_from_a_file_beside(write, labels):
    write(labels, "RUL_x.txt")
    assert reader.read_test(write(TWO, "test_x.csv"), SMALL).left.tolist() == [10, 30]


@pytest.mark.parametrize(
    ("test", "labels", "message"),
    [
        (TWO, None, "has no labels"),
        (TWO, "10\n", "has 1 labels, and .* has 2 engines"),
        (TWO, "10\n-3\n", "RUL.txt line 2: rul is '-3'"),
        (TWO, "unit,rul\nA,1\nC,2\n", "no label for engine B"),
        (TWO, "unit,rul\nA,1\nA,2\n", "no label for engine B"),
        (TWO.replace("A", "C"), "10\n30\n", "which label is whose"),
        (with_column("rul", 9, 9, 8, 3, 2, 1), None, "line 2: engine A has a rul that disagrees"),
        (with_column("rul", 3, 2, "", 3, 2, 1), None, "line 4: engine A has no rul"),
        (with_column("rul", 3, 2, 1, 3, 2, 1), "1\n2\n", "engine B has another rul in RUL.txt"),
    ],
    ids=range(9),
)
def test_labels_that_do_not_match_the_engines_are_refused(write, test, labels, message):
    if labels:
        write(labels, "RUL.txt")
    with pytest.raises(DataError, match=message):
        reader.read_test(write(test, "test.csv"), SMALL)


def test_a_folder_needs_a_subset_only_where_it_is_ambiguous(write, tmp_path):
    def units(**settings):
        source = Source(path=tmp_path, run_to_failure=True, **settings)
        return reader.read_training(source, SMALL).units.tolist()

    write(TWO, "train_FD001.csv")
    assert units() == ["A", "B"]
    write(TWO.replace("B", "C"), "train_FD002.csv")
    with pytest.raises(DataError, match="several subsets, FD001, FD002; choose one"):
        units()
    assert units(subset="fd002") == ["A", "C"]
    with pytest.raises(DataError, match="no subset FD003; it has FD001, FD002"):
        units(subset="FD003")
    write(TWO, "train_FD002.tsv")
    with pytest.raises(DataError, match=r"both train_FD002\.csv and train_FD002\.tsv"):
        units(subset="FD002")


def test_no_file_is_both_training_data_and_a_test_set(fleet, tmp_path):
    train, test = Source(path=fleet / "train_FD004.txt"), Source(path=fleet / "test_FD004.txt")
    assert [reader.has_test(s) for s in (train, test, Source(path=fleet))] == [False, True, True]
    with pytest.raises(DataError, match="is a test set"):
        reader.read_training(test.model_copy(update={"run_to_failure": True}), CMAPSS)
    shutil.copy(train.path, tmp_path)
    assert not reader.has_test(Source(path=tmp_path))
    with pytest.raises(DataError, match=r"holds no test_FD004\.txt"):
        reader.read_test(Source(path=tmp_path), CMAPSS)


def test_inspection_needs_no_sensor_names_and_tells_faulty_from_foreign(write, tmp_path):
    with pytest.raises(WrongKindError):
        reader.inspect_training(Source(path=tmp_path), CMAPSS)
    for foreign in ("level,rpm\n1,100\n", "0.1 0.2 0.3 0\n0.1 0.2 0.3 1\n"):
        with pytest.raises(WrongKindError):
            reader.inspect_training(write(foreign), CMAPSS)

    reader.inspect_training(write(TWO, run_to_failure=True), CMAPSS)
    for text, settings, message in (
        (TWO, {}, "which engines failed"),
        (TWO + "A,1,0,2,1\n", {"run_to_failure": True, "columns": {"t": "egt"}}, "twice"),
        (TWO + "A,2,0,x,1\n", {"run_to_failure": True, "columns": {"t": "egt"}}, "egt is 'x'"),
    ):
        with pytest.raises(DataError, match=message) as refusal:
            reader.inspect_training(write(text, **settings), CMAPSS)
        assert not isinstance(refusal.value, WrongKindError)


def test_nasas_files_have_their_published_sizes(real_data):
    source = Source(path=real_data / "cmapss")
    train, test = reader.read_training(source, CMAPSS), reader.read_test(source, CMAPSS)
    assert (len(train.units), len(train.cycle), len(test.units)) == (249, 61_249, 248)
    assert (test.left > 125).sum() == 67
