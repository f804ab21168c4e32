"""Turns a store's URL into a connection pool, with the settings that durability and fail-over rest on."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sa

from daews.errors import InputError
from daews.store.drivers.circuit_breaker import HUNG_AFTER_SECONDS, Breaker

_SQLITE_SETTINGS = (
    "PRAGMA page_size = 16384",  # journal entries are large
    "PRAGMA cache_size = -256",  # KiB for each connection; the system caches the file anyway
    "PRAGMA journal_mode = WAL",
    "PRAGMA synchronous = FULL",
    "PRAGMA secure_delete = FAST",  # some builds otherwise write every trimmed entry again, as zeros
    "PRAGMA journal_size_limit = 67108864",
)
LOCK_TIMEOUT = "SET lock_timeout = '20s'"
# A replica that freezes inside a transaction must not keep the others from a model's row.
_POSTGRES_SETTINGS = ("SET idle_in_transaction_session_timeout = '15s'", LOCK_TIMEOUT)
_POSTGRES_DEFAULTS = {
    "application_name": "daews",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
_FORMS = "write sqlite:///daews.db or postgresql://user:password@host/database"
_HOST_LIST = re.compile(r"[\w+]+://(?:[^:/]*(?::[^@]*)?@)?+(?P<hosts>[^/?]*,[^/?]*)")
_HOST = re.compile(r"(?:\[(?P<ipv6>[^]]+)]|(?P<name>[^:]+))(?::(?P<port>\d+))?")


def parse_url(text: str) -> sa.URL:
    """Raises InputError. No message repeats the text, which may hold a password."""
    try:
        url = _make_url(text.strip())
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


def _make_url(text: str) -> sa.URL:
    """libpq lists hosts as `a:5432,b:5432`; SQLAlchemy takes them only as `?host=a,b&port=5432,5432`."""
    listed = _HOST_LIST.match(text)
    if listed is None:
        return sa.make_url(text)
    hosts, ports = [], []
    for entry in listed["hosts"].split(","):
        if (found := _HOST.fullmatch(entry)) is None:
            raise ValueError
        hosts.append(unquote(found["ipv6"] or found["name"]))
        ports.append(found["port"] or "5432")
    url = sa.make_url(text[: listed.start("hosts")] + text[listed.end("hosts") :])
    return url.update_query_dict({"host": ",".join(hosts), "port": ",".join(ports)})


def _listed_hosts(url: sa.URL) -> str:
    return ",".join(url.normalized_query.get("host", ()))


def describe(url: sa.URL) -> str:
    """Gives the URL without its password or its query, which can carry one too."""
    shown = url.set(drivername=url.get_backend_name(), host=url.host or _listed_hosts(url) or None, query={})
    return shown.render_as_string(hide_password=True)


def create_engine(url: sa.URL, breaker: Breaker | None = None) -> sa.Engine:
    """A connection that finds its server hung opens the `breaker`."""
    # Parameters are users' rows, and must stay out of error messages.
    shared: dict[str, Any] = {"hide_parameters": True, "pool_timeout": 10}
    settings: tuple[str, ...]
    if url.get_backend_name() == "sqlite":
        _create_private(Path(str(url.database)))
        settings = _SQLITE_SETTINGS
        arguments = {"timeout": HUNG_AFTER_SECONDS, "isolation_level": None}
        engine = sa.create_engine(url, connect_args=arguments, pool_size=6, max_overflow=4, **shared)
    elif find_spec("psycopg") is None:
        raise InputError("a PostgreSQL store needs psycopg; install daews with the extra `postgres`")
    else:
        settings = _POSTGRES_SETTINGS
        engine = _postgres_engine(url, breaker or Breaker(), shared)

    @sa.event.listens_for(engine, "connect")
    def apply_settings(connection: Any, _record: object) -> None:
        for setting in settings:
            connection.execute(setting)
        connection.commit()

    return engine


def _postgres_engine(url: sa.URL, breaker: Breaker, options: dict[str, Any]) -> sa.Engine:
    from daews.store.drivers.postgres import Connector  # psycopg is an extra

    # Among several hosts, libpq would otherwise settle for a standby.
    primary = {"target_session_attrs": "read-write"} if "," in _listed_hosts(url) else {}
    url = url.set(query={**_POSTGRES_DEFAULTS, **primary, **url.query})
    # Every connection is kept, since a new one may first have to wait for a dead host.
    engine = sa.create_engine(url, pool_pre_ping=True, pool_size=10, max_overflow=0, **options)
    connector = Connector(breaker)

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, _arguments: object, parameters: dict[str, Any]) -> Any:
        return connector.connect(parameters)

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
