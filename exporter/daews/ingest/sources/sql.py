"""Streams the result of a SQL query through SQLAlchemy, in a transaction that is never committed."""

import os
from collections.abc import Iterator
from urllib.parse import quote

import polars as pl
import sqlalchemy as sa

from daews.config.sources import Query
from daews.errors import InputError
from daews.ingest.input_table import InputTable
from daews.ingest.sources.frames import check_unique_names, column_of_objects

_VALUES_AT_ONCE = 500_000


def read_query(query: Query) -> Iterator[InputTable]:
    url = _database_url(query)
    try:
        engine = sa.create_engine(url, poolclass=sa.NullPool)
    except (ImportError, sa.exc.NoSuchModuleError):
        package = "daews with its extra `postgres`" if url.drivername.endswith("psycopg") else "its dialect"
        raise InputError(f"there is no driver for {url.drivername}://; install {package}") from None
    except (sa.exc.ArgumentError, ValueError, TypeError):
        raise InputError(f"the database URL is not valid for {url.drivername}; check its parts") from None
    options = {"stream_results": True, "no_parameters": True, "postgresql_readonly": True}
    try:
        with engine.connect().execution_options(**options) as connection:
            result = connection.exec_driver_sql(query.sql)
            names = list(result.keys())
            check_unique_names(names, query.name)
            for rows in result.partitions(max(_VALUES_AT_ONCE // len(names), 1)):
                columns = map(list, zip(*rows, strict=True))
                yield InputTable(pl.DataFrame(list(map(column_of_objects, names, columns))))
    except sa.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise InputError(f"the query failed: {_without_secrets(cause, url)}") from None


def _database_url(query: Query) -> sa.URL:
    text = query.url or os.environ.get(query.url_env, "")
    if not text:
        where = f"the variable {query.url_env} is not set" if query.url_env else "the query has no database"
        raise InputError(f"{where}; it needs a URL such as postgresql://user@host/warehouse")
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # An `@` in a password puts the rest of it into the host's name, which a driver's errors show.
    if url is None or text.partition("?")[0].count("@") > 1:
        raise InputError(
            "the database URL is not valid; write it as postgresql://user:password@host/warehouse, "
            "with %40 for each @ in the password"
        )
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database and "uri" not in url.query:
        # Without this, SQLite creates a file that is missing, and commits a statement such as DROP TABLE.
        return url.set(database=f"file:{quote(url.database)}").update_query_dict(
            {"mode": "ro", "uri": "true"}
        )
    return url


def _without_secrets(message: str, url: sa.URL) -> str:
    """Some drivers quote what they were given. Any long value of the URL's query may be a token."""
    tokens = [value for values in url.normalized_query.values() for value in values if len(value) > 7]
    for secret in filter(None, [url.password, *tokens]):
        message = message.replace(secret, "***")
    return message
