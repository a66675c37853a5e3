"""Every kind of source gives the fleet that one CSV file gives."""

import sqlite3
from contextlib import closing
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from fedphm.errors import DataError
from fedphm.io.tables.sources import sql
from fedphm.registry import parse_config
from fedphm.rul.data.reader import read_training
from fedphm.source import Source
from postgres import PASSWORD, USER, postgres_server

CONFIG = parse_config({"settings": "alt", "sensors": "egt,n2"})
QUERIES = {"query": "SELECT * FROM readings WHERE note NOT LIKE '%x';", "events_query": "events"}

rng = np.random.default_rng(0)
READINGS = pd.DataFrame(
    {
        "unit": np.repeat([731204000001.0, 731204000010.0], 50),
        "cycle": np.tile(np.arange(981, 1031), 2),
        "time": np.tile(pd.date_range("2024-01-01 06:30", periods=50, freq="36h"), 2),
        "alt": rng.integers(0, 40_000, 100),
        "egt": rng.normal(1590, 5, 100).round(2),
        "n2": np.where(np.arange(100) == 7, np.nan, rng.normal(1.3, 0.1, 100).round(3)),
        "note": "fine",
    }
)
EVENTS = READINGS.iloc[[20, 30, 99], :3].assign(event=["failure", "wash", "failure"])
MONTH = READINGS["time"].dt.strftime("%Y-%m")


@pytest.fixture(scope="module")
def same_as_csv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    for name, frame in (("readings", READINGS), ("events", EVENTS)):
        frame.astype({"unit": int}).to_csv(folder / f"{name}.csv", index=False)
    plain = read_training(
        Source(path=folder / "readings.csv", events=folder / "events.csv"), CONFIG
    )
    assert plain.known.tolist() == [True, False, True]

    def check(path, **settings):
        if not settings.keys() & {"events", "events_query", "events_sheet"}:
            settings["events"] = folder / "events.csv"
        fleet = read_training(Source(path=path, **settings), CONFIG)
        np.testing.assert_equal(vars(fleet), {name: vars(plain)[name] for name in vars(fleet)})

    return check


def test_overlapping_monthly_exports_in_mixed_formats(same_as_csv, tmp_path):
    READINGS[MONTH == "2024-01"].to_csv(
        tmp_path / "january.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", index=False
    )
    READINGS[MONTH <= "2024-02"].iloc[:, ::-1].to_parquet(tmp_path / "february.parquet")
    READINGS[MONTH == "2024-03"].rename(columns=str.upper).to_excel(tmp_path / "march.xlsx")
    READINGS[:0].to_csv(tmp_path / "april.csv")
    EVENTS.to_csv(tmp_path / "events.csv")
    for stray in ("README.txt", ".DS_Store", "~$march.xlsx", "_SUCCESS"):
        (tmp_path / stray).write_text("not data")
    same_as_csv(tmp_path, events=tmp_path / "events.csv")

    with pytest.raises(DataError, match=r"events\.csv holds events and no readings"):
        same_as_csv(tmp_path)
    READINGS[:1].assign(egt=1).to_csv(tmp_path / "may.csv")
    with pytest.raises(DataError, match=r"may\.csv line 2: .* twice, first in .*february.* row 1"):
        same_as_csv(tmp_path, events=tmp_path / "events.csv")


def test_partitioned_parquet(same_as_csv, tmp_path):
    frame = READINGS.astype({"unit": int}).assign(month=MONTH)
    frame.to_parquet(tmp_path / "fleet", partition_cols=["unit", "month"])
    same_as_csv(tmp_path / "fleet")


@pytest.mark.parametrize(("sep", "thousands", "decimal"), [",,.", ";.,", ";\u202f,", "\t'."])
def test_thousands_set_apart(same_as_csv, tmp_path, sep, thousands, decimal):
    marks = str.maketrans(",.", thousands + decimal)
    shown = READINGS[["cycle", "alt", "egt", "n2"]].map(lambda x: f"{x:,}".translate(marks))
    READINGS.assign(**shown).to_csv(tmp_path / "fleet.csv", sep=sep, index=False)
    same_as_csv(tmp_path / "fleet.csv")


def test_a_workbook_with_a_title_merged_ids_and_other_sheets(same_as_csv, tmp_path):
    file = tmp_path / "fleet.xlsx"
    with pd.ExcelWriter(file) as book:
        pd.DataFrame({"About": ["Exported by hand"]}).to_excel(book, sheet_name="Notes")
        EVENTS.to_excel(book, sheet_name="Shop visits", index=False)
        typed = READINGS.astype({"unit": int, "egt": object})
        typed.loc[3, "egt"] = f" {typed['egt'][3]:,} "
        typed.set_index(["unit", "cycle"]).to_excel(
            book, sheet_name="Trend", startrow=2, startcol=1
        )
        book.sheets["Trend"]["A1"] = "Engine trend report"
        READINGS.to_excel(book, sheet_name="Old")
        book.sheets["Old"].sheet_state = "hidden"
    same_as_csv(file, events=file)
    same_as_csv(file, sheet="old", events_sheet="Shop visits")
    with pytest.raises(DataError, match="no sheet May; it has Notes, Shop visits"):
        same_as_csv(file, sheet="May")


def test_a_workbooks_faults_are_named_by_sheet_and_row(same_as_csv, tmp_path):
    file = tmp_path / "fleet.xlsx"
    READINGS.assign(egt=["high", *READINGS["egt"][1:]]).to_excel(file, startrow=3)
    with pytest.raises(DataError, match="sheet Sheet1 row 5: egt is 'high'"):
        same_as_csv(file)
    with pd.ExcelWriter(file, mode="a") as book:
        READINGS.to_excel(book, sheet_name="Copy")
    with pytest.raises(DataError, match="several sheets that would do"):
        same_as_csv(file)
    with pd.ExcelWriter(file, mode="a") as book:
        book.sheets["Copy"]["XFD1048576"] = "stray"
    with pytest.raises(DataError, match="as far out as XFD1048576"):
        same_as_csv(file)
    file.write_bytes(file.read_bytes()[:-50])
    with pytest.raises(DataError, match="damaged workbook"):
        same_as_csv(file)


def test_sqlite(same_as_csv, tmp_path, monkeypatch):
    file = tmp_path / "fleet.db"
    with closing(sqlite3.connect(file)) as connection:
        READINGS.to_sql("readings", connection)
        EVENTS.to_sql("events", connection)
    monkeypatch.setattr(sql, "_ROWS_AT_A_TIME", 8)
    same_as_csv(f"sqlite:///{file}", **QUERIES)
    same_as_csv(file, **QUERIES)

    monkeypatch.setattr(sql, "QUERY_SECONDS", 0.2)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
    for path, query, message in (
        (file, None, "--query"),
        (f"sqlite:///{file}", None, "--query"),
        (file, "DELETE FROM readings", "readonly"),
        (file, "flights", "no such table: flights"),
        (file, endless, "takes over 0.2 s"),
        (f"sqlite:///{tmp_path}/typo.db", "readings", "unable to open"),
        ("s3://bucket/fleet.csv", None, "not the URL of a database"),
    ):
        with pytest.raises(DataError, match=message):
            same_as_csv(path, query=query)
    assert list(tmp_path.iterdir()) == [file]


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as address:
        url = f"postgresql+psycopg://{USER}:{quote(PASSWORD, safe='')}@{address}/postgres"
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        types = {"egt": sa.Numeric(8, 2), "n2": sa.REAL, "unit": sa.Numeric(14, 1)}
        zoned = READINGS["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
        READINGS.assign(time=zoned).to_sql("readings", engine, dtype=types)
        EVENTS.to_sql("events", engine)
        yield address


def test_postgresql_with_the_password_in_the_url_or_in_a_variable(
    same_as_csv, postgres, monkeypatch
):
    same_as_csv(f"postgres://{USER}:{quote(PASSWORD, safe='')}@{postgres}/postgres", **QUERIES)
    url = f"postgresql://{USER}@{postgres}/postgres"
    with pytest.raises(DataError, match="set FEDPHM_DB_PASSWORD"):
        same_as_csv(url, **QUERIES)
    monkeypatch.setenv("FEDPHM_DB_PASSWORD", PASSWORD)
    same_as_csv(url, **QUERIES)

    monkeypatch.setattr(sql, "QUERY_SECONDS", 0.2)
    for query, message in (
        ("SELECT pg_sleep(60)", "takes over 0.2 s"),
        ("SELECT * FROM readings FOR UPDATE", "read-only transaction"),
        ("SELECT * FROM readings WHERE false", "gives no rows"),
    ):
        with pytest.raises(DataError, match=message):
            same_as_csv(url, query=query)


@pytest.mark.parametrize(
    "login", ["{}:hunter2@{}/x", "{}:hunter2@hunter2@{}/x", "{}@{}?password=hunter2"]
)
def test_a_password_is_in_nothing_that_is_shown_or_stored(postgres, login):
    source = Source(path="postgresql://" + login.format(USER, postgres), query="readings")
    with pytest.raises(DataError, match="password") as refusal:
        read_training(source, CONFIG)
    assert "hunter2" not in f"{refusal.value} {source!r} {source.name} {source.model_dump_json()}"


def test_an_airlines_shaped_data_set_reads_as_it_stands(real_data):
    folder, columns = real_data / "phm2025", {"unit": "ESN", "cycle": "Cycles_Since_New"}
    config = parse_config({"settings": "Sensed_Altitude", "sensors": "Sensed_T45,Sensed_T3"})
    source = Source(path=folder / "readings.csv", events=folder / "events.csv", columns=columns)
    fleet = read_training(source, config)
    assert (len(set(fleet.units)), len(fleet.units), fleet.known.sum()) == (4, 26, 22)
    columns |= {"cycle": "Cycles", "phase": "Snapshot"}
    source = Source(path=folder / "snapshots.csv", columns=columns, run_to_failure=False)
    assert len(np.unique(read_training(source, config).phase)) == 8
