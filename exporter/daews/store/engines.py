"""From a store's URL to a connection pool, with the settings that durability and fail-over rest on."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from daews.errors import InputError

_SQLITE_SETTINGS = (
    "PRAGMA page_size = 16384",  # journal entries are large
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = FULL",
    "PRAGMA secure_delete = FAST",  # some builds otherwise write every trimmed entry again, as zeros
    "PRAGMA journal_size_limit = 67108864",
)
# A replica that freezes inside a transaction must not keep the others from a model's row.
_POSTGRES_SETTINGS = ("SET idle_in_transaction_session_timeout = '15s'", "SET lock_timeout = '30s'")
_POSTGRES_DEFAULTS = {
    "application_name": "daews",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
_FORMS = "write sqlite:///daews.db or postgresql://user:password@host/database"


def parse_url(text: str) -> sa.URL:
    """No message repeats the text, which may hold a password."""
    try:
        url = sa.make_url(text.strip())
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(f"the store's URL cannot be read; {_FORMS}") from None
    if url.get_backend_name() == "sqlite":
        if url.database in (None, "", ":memory:"):
            raise InputError(f"the store needs a file; {_FORMS}")
        return sa.URL.create("sqlite", database=url.database)
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError(f"the store must be SQLite or PostgreSQL; {_FORMS}")
    if text.partition("?")[0].count("@") > 1 and "@" not in (url.username or ""):
        raise InputError("the store's URL has more than one @; write an @ in the password as %40")
    return url.set(drivername="postgresql+psycopg")


def describe(url: sa.URL) -> str:
    """The URL without its password or its query, which can carry one too."""
    return url.set(drivername=url.get_backend_name(), query={}).render_as_string(hide_password=True)


def create_engine(url: sa.URL) -> sa.Engine:
    # Parameters are users' rows, and must stay out of error messages.
    shared: dict[str, Any] = {"hide_parameters": True, "pool_size": 6, "max_overflow": 4, "pool_timeout": 10}
    settings: tuple[str, ...]
    if url.get_backend_name() == "sqlite":
        _create_private(Path(str(url.database)))
        settings = _SQLITE_SETTINGS
        engine = sa.create_engine(url, connect_args={"timeout": 20, "isolation_level": None}, **shared)
    elif find_spec("psycopg") is None:
        raise InputError("a PostgreSQL store needs psycopg; install daews with the extra `postgres`")
    else:
        settings = _POSTGRES_SETTINGS
        engine = sa.create_engine(
            url.set(query={**_POSTGRES_DEFAULTS, **url.query}), pool_pre_ping=True, **shared
        )

    @sa.event.listens_for(engine, "connect")
    def apply_settings(connection: Any, _record: object) -> None:
        for setting in settings:
            connection.execute(setting)
        connection.commit()

    return engine


def _create_private(path: Path) -> None:
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
    except OSError as error:
        raise InputError(
            f"cannot create the store {path}: {error.strerror}; point `store` or DAEWS_STORE elsewhere"
        ) from None
