"""Reading one fleet, with dates and events, from each kind of source.

python -m benchmarks.sources
"""

import sqlite3
from contextlib import closing
from functools import partial

import pandas as pd

from benchmarks.files import fd004, timed
from benchmarks.runs import heading, main, row, scratch
from fedphm.registry import parse_config
from fedphm.rul.data.reader import read_training
from fedphm.source import Source

MOST_IN_A_WORKBOOK = 100_000  # rows; writing more takes minutes


def written(frame, folder):
    """Each kind's name, and the settings that read `frame` from it."""
    frame.to_csv(folder / "iso.csv", index=False)
    yield "CSV", {"path": folder / "iso.csv"}
    frame.to_csv(folder / "dmy.csv", index=False, date_format="%d/%m/%Y %H:%M")
    yield "CSV, day first", {"path": folder / "dmy.csv"}
    (folder / "months").mkdir()
    month = frame["time"].dt.strftime("%Y-%m")
    for name, rows in frame.groupby(month):
        rows.to_csv(folder / "months" / f"{name}.csv", index=False)
    yield "a CSV a month", {"path": folder / "months"}
    frame.assign(month=month).to_parquet(folder / "parts", partition_cols=["month"])
    yield "partitioned Parquet", {"path": folder / "parts"}
    with closing(sqlite3.connect(folder / "fleet.db")) as connection:
        frame.to_sql("readings", connection, index=False)
    yield "SQLite", {"path": folder / "fleet.db", "query": "readings"}
    if len(frame) <= MOST_IN_A_WORKBOOK:
        frame.to_excel(folder / "fleet.xlsx", index=False)
        yield "Excel", {"path": folder / "fleet.xlsx"}


def reading():
    """From the source to checked lives, in process: the best of three."""
    heading("source", "rows", "seconds")
    for frame in (fd004(1), fd004(10)):
        frame = frame.reset_index(drop=True)
        frame["time"] = pd.Timestamp("2024-01-01 06:00") + pd.to_timedelta(frame["cycle"], "D")
        with scratch() as folder:
            ends = frame.groupby("unit")["cycle"].max().reset_index()
            ends.assign(event="failure").to_csv(folder / "events.csv", index=False)
            for kind, settings in written(frame, folder):
                source = Source(events=folder / "events.csv", **settings)
                read = partial(read_training, source, parse_config({}))
                row(kind, len(frame), f"{min(timed(read) for _ in range(3)):.3f}")


if __name__ == "__main__":
    main(reading)
