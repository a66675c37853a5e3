"""Training and forecasting straight from an airline's database."""

from urllib.parse import quote

import pandas as pd
import sqlalchemy as sa

from fedphm.rul.config import CMAPSS_COLUMNS
from harness import QUICK
from postgres import PASSWORD, USER, postgres_server


def test_a_database_gives_the_forecasts_of_a_file_and_keeps_its_password(fedphm, fleet, tmp_path):
    readings = pd.read_csv(fleet / "train_FD004.txt", sep=" ", names=CMAPSS_COLUMNS)
    readings["unit"] = (readings["unit"] + 1) // 2  # two lives each, on one count of cycles
    ends = readings["cycle"].diff(-1) != -1
    readings["cycle"] = readings.groupby("unit").cumcount() + 1
    events = readings.loc[ends, ["unit", "cycle"]].assign(event="failure")
    readings.to_csv(tmp_path / "readings.csv", index=False)
    events.to_csv(tmp_path / "events.csv", index=False)

    secret = quote(PASSWORD, safe="")
    with postgres_server() as address:
        url = f"postgresql+psycopg://{USER}:{secret}@{address}/postgres"
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        readings.to_sql("readings", engine)
        events.to_sql("events", engine)
        tables = ("--query", "readings", "--events-query", "events")
        run = fedphm("run", "--data", url, *tables, "--out", "run", "--nodes", 2, *QUICK).succeeds()
        asked = fedphm("predict", "run", url, *tables).succeeds()
        split = fedphm("data", "split", "--data", url, *tables, "--out", "nodes").succeeds()

    assert (
        asked.out
        == fedphm("predict", "run", "readings.csv", "--events", "events.csv").succeeds().out
    )
    shares = [pd.read_csv(file) for file in (tmp_path / "nodes").glob("node-?-events.csv")]
    assert sum(map(len, shares)) == len(events) == 28
    written = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    for content in (*written, *(command.err.encode() for command in (run, asked, split))):
        assert secret.encode() not in content
        assert PASSWORD.encode() not in content
