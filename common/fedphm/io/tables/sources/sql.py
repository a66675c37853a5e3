"""The answer to an SQL query as a `Table`, through SQLAlchemy. Nothing is ever written."""

import os
import re
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa

from fedphm.errors import DataError
from fedphm.io.parallel import tracked
from fedphm.io.tables.errors import NoRowsError
from fedphm.io.tables.limits import check_size
from fedphm.io.tables.scratch import Scratch
from fedphm.io.tables.stack import stacked
from fedphm.io.tables.table import Table, arrow_column
from fedphm.location import MASK, Database

PASSWORD_VARIABLE = "FEDPHM_DB_PASSWORD"
CONNECT_SECONDS, QUERY_SECONDS = 10, 1800

_ROWS_AT_A_TIME = 50_000
_TABLE_NAME = re.compile(r"\w+(\.\w+)?")


def read_query(database: Database, query: str | None) -> Table:
    url = _url(database)
    if not query:
        raise DataError(
            f"{database} is a database; say what to read from it with --query or --events-query, "
            "or under a node's [data] with query or events_query"
        )
    statement = f"SELECT * FROM {query}" if _TABLE_NAME.fullmatch(query.strip()) else query
    deadline, parts = time.monotonic() + QUERY_SECONDS, []
    too_slow = DataError(f"{database}: the query takes over {QUERY_SECONDS} s; narrow it")
    try:
        for part in tracked(_batches(str(database), url, statement, deadline), "querying"):
            parts.append(part)
            if time.monotonic() > deadline:
                raise too_slow
    except ImportError as error:
        extra = "'fedphm[postgresql]'" if url.get_driver_name() == "psycopg" else error.name
        raise DataError(f"{database} needs a driver: pip install {extra}") from None
    except (sa.exc.SQLAlchemyError, sqlite3.Error) as error:
        failed = DataError(f"{database}: {_cause(error, url)}")
        raise (too_slow if time.monotonic() > deadline else failed) from None
    if not parts:
        raise NoRowsError(f"{database}: the query gives no rows")
    return stacked(str(database), parts)


def _url(database: Database) -> sa.URL:
    try:
        url = sa.make_url(re.sub(r"^postgres(ql)?:", "postgresql+psycopg:", database.unmasked()))
        url.get_dialect()
    except sa.exc.ArgumentError, ValueError:
        raise DataError(
            f"{database} is not the URL of a database that SQLAlchemy knows, "
            "such as postgresql://user@host/name or sqlite:///fleet.db"
        ) from None
    if "@" in (url.host or "") + (url.database or "") and url.password:
        raise DataError(f"{database}: write @ in a password as %40, or set {PASSWORD_VARIABLE}")
    if url.username and url.password in (None, MASK):
        url = url._replace(password=os.environ.get(PASSWORD_VARIABLE))
    return url.difference_update_query([key for key in url.query if url.query[key] == MASK])


def _batches(name: str, url: sa.URL, statement: str, deadline: float) -> Iterator[Table]:
    rows, size, scratch = 0, 0, Scratch()
    with _engine(url, deadline).connect() as connection:  # which ends in a rollback
        if url.get_backend_name() == "postgresql":
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            connection.exec_driver_sql(f"SET LOCAL statement_timeout = {QUERY_SECONDS * 1000:.0f}")
        options = {"stream_results": True, "no_parameters": True}
        with connection.exec_driver_sql(statement, execution_options=options) as result:
            for batch in result.partitions(_ROWS_AT_A_TIME):
                cells = [arrow_column(values) for values in zip(*batch, strict=True)]
                lines = np.arange(rows, rows := rows + len(batch)) + 1
                check_size(name, rows=rows, size=(size := size + sum(c.nbytes for c in cells)))
                yield Table(
                    name, list(result.keys()), [scratch.column(c) for c in cells], lines, "row"
                )


def _engine(url: sa.URL, deadline: float) -> sa.Engine:
    options: dict[str, Any] = {}
    if url.get_backend_name() == "sqlite":
        options["creator"] = lambda: _sqlite(url.database or "", deadline)
    elif url.get_backend_name() in ("postgresql", "mysql", "mariadb"):
        patience = url.query.get("connect_timeout", CONNECT_SECONDS)
        options["connect_args"] = {"connect_timeout": int(str(patience))}
    return sa.create_engine(url, poolclass=sa.NullPool, **options)


def _sqlite(file: str, deadline: float) -> sqlite3.Connection:
    """Read-only, which also keeps a mistyped name from becoming a new database."""
    connection = sqlite3.connect(f"{Path(file).resolve().as_uri()}?mode=ro", uri=True)
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
    return connection


def _cause(error: Exception, url: sa.URL) -> str:
    cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
    if "password" in cause.lower() and not url.password:
        cause += f"; set {PASSWORD_VARIABLE}"
    return cause.replace(url.password, MASK) if url.password else cause
