"""Folders, manifests, tables and single recordings, whole and faulty."""

import shutil
import stat

import numpy as np
import pytest

from fedphm.errors import DataError, WrongKindError
from fedphm.gear.data.manifest import check_kind, read_manifest
from fedphm.registry import parse_config
from fedphm.source import Source

SIGNAL = np.random.default_rng(0).normal(size=(3100, 4)).round(5)


def read(path, labelled=True, columns=None, **options):
    config = parse_config(dict(task="gear", **options))
    source = Source(path=path, columns=columns or {})
    return read_manifest(source, config, labelled=labelled).load(config)


def text(signal, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in signal.tolist())


@pytest.fixture
def level(tmp_path):
    folder = tmp_path / "data" / "Pitting_degradation_level_0 (Healthy)"
    folder.mkdir(parents=True)
    (folder / "V100_50N_1.txt").write_text(text(SIGNAL))
    return folder


def test_the_challenges_names_give_level_speed_torque_and_id(gearbox):
    training, test = read(gearbox), read(gearbox / "test", labelled=False)
    assert len(training) == 84
    assert training.ids[0] == "level_0/V1200_100N_1"
    assert set(training.level) == {0, 1, 2, 3, 4, 6, 8}
    assert test.ids.tolist() == [str(number) for number in range(1, 23)]
    assert test.conditions[[0, -1]].tolist() == [[2100, 300], [1800, 300]]
    assert training.features.shape == (84 * 11, 531)


def test_stray_files_are_passed_over(level):
    for name in (".DS_Store", "._V100_50N_1.txt", "Thumbs.db", "README.txt", "V100_50N_1.png"):
        (level / name).write_bytes(b"\0\xff")
    shutil.copytree(level, level.parent / "__MACOSX" / level.name)
    assert len(read(level.parent)) == 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("V100_50N_2.txt", "", "empty"),
        ("V100_50N_2.txt", text(SIGNAL[:1500]), "too short"),
        ("V100_50N_2.txt", text(SIGNAL * [1, 0, 1, 1]), "channel 2 is constant"),
        ("V100_50N_2.txt", text(SIGNAL) + "1 oops 3 0\n", "line 3101.*oops"),
        ("V100_50N_2.txt", text(SIGNAL) + "1 nan 3 0\n", "line 3101"),
        ("V100_50N_2.txt", text(SIGNAL) + "1 2\n", "line 3101"),
        ("V100_50N_2.txt", text(SIGNAL[:, :2]), "2 of the 3"),
        ("V100_50N_2.npy", "", "empty"),
        ("V100_50N_2.npy", SIGNAL.T, "transpose"),
        ("V100_50N_2.npy", SIGNAL.astype(str), "real numbers"),
        ("V100_50N_2.npy", SIGNAL.astype(object), "not a NumPy array of numbers"),
        ("V100_50N_2.npy", np.where(SIGNAL > 3, np.inf, SIGNAL), "inf is not a reading"),
        ("V100_50N_2.npy", SIGNAL[:0], "too short"),
        ("V100_2.txt", text(SIGNAL), "not named like"),
        ("V100_50N_2.csv", text(SIGNAL), "not named like"),
        ("../level 3/V100_50N_2.txt", text(SIGNAL), "has no level"),
        ("../Pitting_degradation_level_12/V100_50N_2.txt", text(SIGNAL), "--levels"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_faulty_recording_is_named(level, name, content, cause):
    file = (level / name).resolve()
    file.parent.mkdir(exist_ok=True)
    file.write_text(content) if isinstance(content, str) else np.save(file, content)
    with pytest.raises(DataError, match=cause) as refusal:
        read(level.parent)
    assert str(file) in str(refusal.value)


def test_a_manifest_reads_the_same_signal_in_any_form(tmp_path):
    timed = np.column_stack([np.arange(len(SIGNAL)) / 20_480, SIGNAL])
    np.save(tmp_path / "a.npy", SIGNAL)
    np.save(tmp_path / "b.npy", timed)
    (tmp_path / "c.txt").write_text(text(SIGNAL[:, :3], " \t "))
    (tmp_path / "d.csv").write_text("time,x,y,z,tach\n" + text(timed, ","))
    rows = "".join(f"{name},1,900,2,7\n" for name in ("a.npy", "b.npy", "c.txt", "d.csv"))
    (tmp_path / "index.csv").write_text("file,level,rpm,load,diameter\n" + rows)
    found = read(tmp_path / "index.csv", torque_column="load")
    first, *others = found.features.reshape(4, 2, -1)
    assert all(np.array_equal(first, other) for other in others)
    assert "diameter" not in found.names


def test_a_dropout_costs_only_its_segments(level):
    signal = SIGNAL.copy()
    signal[-1200:, 0] = 0
    np.save(level / "V100_50N_2.npy", signal)
    assert read(level).lengths.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("file,level,rpm,torque\ngone.npy,1,9,2", "line 2: file is 'gone.npy'"),
        ("file,level,rpm,torque,fs_hz\na.npy,1,9,2,12000", "line 2.*--sample-rate 20480"),
        ("file,level,rpm,torque\na.npy,1,9,2\na.npy,1,9,2", "line 3.*one row for each"),
        ("file,level,rpm,torque\na.npy,1.5,9,2", "line 2: level is '1.5'"),
        ("file,level,rpm,torque\na.npy,1,,2", "line 2: rpm is empty"),
        ("file,level,speed,torque\na.npy,1,9,2", "--speed-column"),
        ("level,rpm,torque,rms\n1,9,2,0.3", "--features"),
        ("level,rpm,torque,feature_1,feature_2\n1,9,2,,4", "line 2: feature_1 is empty"),
    ],
)
def test_a_faulty_manifest_or_table_is_refused_by_line(tmp_path, content, cause):
    np.save(tmp_path / "a.npy", SIGNAL)
    (tmp_path / "index.csv").write_text(content + "\n")
    with pytest.raises(DataError, match=cause):
        read(tmp_path / "index.csv")


def test_only_the_columns_asked_for_are_features_in_any_order(features, table, tmp_path):
    described = features.assign(pit_depth=features["level"] * 0.1, num_samples=1)
    described.iloc[:, ::-1].rename(columns={"feature_3": "Peak"}).to_csv(
        tmp_path / "a.csv", index=False
    )
    mapped = read(tmp_path / "a.csv", columns={"feature_3": "Peak"})
    assert mapped.names == tuple(f"feature_{index}" for index in range(8))
    assert mapped.fingerprint == read(table).fingerprint
    assert read(table, features="*").names == mapped.names


def test_engine_data_is_not_taken_for_gear_data(fleet, gearbox, table):
    for path in (fleet, fleet / "train_FD004.txt"):
        with pytest.raises(WrongKindError):
            check_kind(Source(path=path))
    for path in (gearbox, table):
        check_kind(Source(path=path))


def test_the_cache_is_private_and_never_stale(level, tmp_path):
    first = read(level).features
    (entry,) = (tmp_path / "cache" / "gear-features").iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (entry.parent, entry)] == [0o700, 0o600]
    written = entry.stat().st_ino
    assert np.array_equal(read(level).features, first)
    assert entry.stat().st_ino == written

    entry.write_bytes(entry.read_bytes()[:100])
    assert np.array_equal(read(level).features, first)
    assert read(level, lags=5).features.shape[1] < first.shape[1]
    (level / "V100_50N_1.txt").write_text(text(SIGNAL[::-1]))
    assert not np.array_equal(read(level).features, first)


def test_a_cache_that_cannot_be_written_stops_nothing(level, tmp_path):
    (tmp_path / "cache").write_text("a file, where the folder should be")
    assert read(level).lengths.tolist() == [2]
