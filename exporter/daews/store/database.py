"""An open store: its transactions, its failures and its schema."""

import fcntl
import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from daews.errors import InputError
from daews.store import engines, review_tables, tables, weights  # noqa: F401 (completes `tables.metadata`)

_MIGRATION_LOCK = int.from_bytes(b"daews")


class StoreError(Exception):
    """The store cannot be reached or written now. Trying again later may work."""


class Store:
    """Safe to share between threads, and between processes."""

    def __init__(self, url: str, *, upgrade: bool = True) -> None:
        """Opens the store, and creates or upgrades its tables unless told not to. Raises InputError."""
        parsed = engines.parse_url(url)
        self.name = engines.describe(parsed)
        self.file = Path(str(parsed.database)).resolve() if parsed.get_backend_name() == "sqlite" else None
        self.engine = engines.create_engine(parsed)
        # SQLite has one writer, and makes the others sleep and poll; a mutex hands over at once.
        self._writer: AbstractContextManager[object] = threading.Lock() if self.file else nullcontext()
        try:
            self.id = self._migrate(upgrade)
        except (StoreError, OSError) as error:
            self.close()
            raise InputError(f"cannot open the store {self.name}: {error}") from None

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with store_errors(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, which is on disk when the block ends."""
        with store_errors(), self._writer, self.engine.begin() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def frozen(self) -> Iterator[sa.Connection]:
        """Shows the store as it was at one moment, for as long as it takes. No writer has to wait."""
        with self.reading() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield connection

    def _migrate(self, upgrade: bool) -> str:
        with self._alone_with_the_file(), self.writing() as connection:
            if not self.file:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            found = None
            if sa.inspect(connection).has_table("daews_revision"):
                found = connection.scalar(sa.text("SELECT version_num FROM daews_revision"))
            if found is not None and found > tables.REVISION:
                raise StoreError(f"a newer daews wrote it (format {found}); upgrade this one")
            if found != tables.REVISION and not upgrade:
                older = f"an older daews wrote it (format {found}); use that version for this"
                raise StoreError(older if found else "no sidecar has used it yet")
            if found is None:
                _create(connection)
            elif found != tables.REVISION:
                run_migrations(connection)
            return str(connection.scalar(sa.select(tables.identity.c.id)))

    @contextmanager
    def _alone_with_the_file(self) -> Iterator[None]:
        """SQLite does not wait its turn when two processes switch a new file to write-ahead logging."""
        if self.file is None:
            yield
            return
        with Path(f"{self.file}-opening").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _create(connection: sa.Connection) -> None:
    """What the migrations would build, without the time and memory that Alembic takes."""
    version = sa.Column("version_num", sa.String(32), primary_key=True)
    revision = sa.Table("daews_revision", sa.MetaData(), version)
    revision.create(connection)
    tables.metadata.create_all(connection, checkfirst=False)
    connection.execute(revision.insert(), {"version_num": tables.REVISION})
    connection.execute(tables.identity.insert(), {"id": secrets.token_hex(8)})
    connection.execute(review_tables.audit_head.insert(), {"number": 0, "hash": "0" * 64})


def run_migrations(connection: sa.Connection) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "daews.store:migrations")
    command.upgrade(settings, "head")


@contextmanager
def store_errors() -> Iterator[None]:
    try:
        yield
    except (sa.exc.DataError, sa.exc.IntegrityError):
        raise  # a fault of what was written, which must not pass for an outage of all models
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        cause = getattr(error, "orig", error)
        said = str(cause).strip().partition("\n")[0]
        if getattr(cause, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            said += "; move the file away, with its -wal and -shm files, and restore a backup or start anew"
        raise StoreError(said) from error


def replace_rows(connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Writes rows over those with the same primary key."""
    if rows:
        same_key = [column == sa.bindparam(column.name) for column in table.primary_key]
        keys = [{column.name: row[column.name] for column in table.primary_key} for row in rows]
        connection.execute(table.delete().where(*same_key), keys)
        connection.execute(table.insert(), rows)
