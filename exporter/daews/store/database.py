"""Opens the store, creates or upgrades its tables, and runs its transactions."""

import fcntl
import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from daews.errors import InputError
from daews.store import encoder_weights  # noqa: F401 (completes `tables.metadata`)
from daews.store.drivers import engines
from daews.store.drivers.circuit_breaker import HUNG_AFTER_SECONDS, Breaker
from daews.store.drivers.circuit_breaker import StoreError as StoreError
from daews.store.drivers.sqlite_disk import DiskWatchdog
from daews.store.schema import history_tables, review_tables, tables  # noqa: F401 (likewise)

_MIGRATION_LOCK = int.from_bytes(b"daews")
_DISK_HANGS = f"its disk has not answered for {HUNG_AFTER_SECONDS} s"


class Store:
    """An open database. Threads may share one Store, and processes may open the same database."""

    def __init__(self, url: str, *, upgrade: bool = True) -> None:
        """Opens the store, and creates or upgrades its tables unless told not to. Raises InputError."""
        parsed = engines.parse_url(url)
        self.name = engines.describe(parsed)
        self.file = Path(str(parsed.database)).resolve() if parsed.get_backend_name() == "sqlite" else None
        self._connect_breaker = Breaker()
        self._write_breaker = Breaker()
        self._engine = engines.create_engine(parsed, self._connect_breaker)
        self._disk = DiskWatchdog(Path(f"{self.file}-opening")) if self.file else None
        self._disk_use = self._disk.use if self._disk else nullcontext
        # SQLite has one writer, and makes the others sleep and poll; a mutex hands over at once.
        self._writer = threading.Lock()
        try:
            self.id = self._migrate(upgrade)
        except (StoreError, OSError) as error:
            self.close()
            raise InputError(f"cannot open the store {self.name}: {error}") from None

    def close(self) -> None:
        with self._disk_use():
            self._engine.dispose()

    @property
    def disk_hangs(self) -> bool:
        """Whether the disk hung at the latest `check`. Nothing can interrupt threads that wait for it."""
        return self._disk is not None and self._disk.hung

    def check(self) -> None:
        """Raises StoreError while the store is known not to answer. It never waits; call it often."""
        if self._disk:
            self._disk.check()
        self._raise_if_down(self._connect_breaker)

    def _raise_if_down(self, breaker: Breaker) -> None:
        cause = _DISK_HANGS if self.disk_hangs else breaker.cause
        if cause:
            raise StoreError(cause)

    def connect(self) -> sa.Connection:
        """Gives a connection that may outlast a `with` block. The caller closes it."""
        if self.disk_hangs:
            raise StoreError(_DISK_HANGS)
        with self._connect_breaker.attempt(), store_errors():
            return self._engine.connect()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._disk_use(), store_errors(), self.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Runs one transaction, which is on disk when the block ends."""
        with self._write_lock(), self.reading() as connection, connection.begin():
            if self.file:
                with self._write_breaker.attempt(), store_errors():
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _write_lock(self) -> Iterator[None]:
        """Waits for a writer that is working, but not for one that waits in vain itself."""
        if self.file is None:
            yield
            return
        while not self._writer.acquire(timeout=0.2):
            self._raise_if_down(self._write_breaker)
        try:
            yield
        finally:
            self._writer.release()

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
        """Creates or upgrades the tables, and gives the store's id."""
        with self._opening_lock(), self.writing() as connection:
            if not self.file:
                # Another replica's migration may take long.
                connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                connection.exec_driver_sql(engines.LOCK_TIMEOUT)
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
    def _opening_lock(self) -> Iterator[None]:
        """SQLite does not wait its turn when two processes switch a new file to write-ahead logging."""
        if self.file is None:
            yield
            return
        with Path(f"{self.file}-opening").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _create(connection: sa.Connection) -> None:
    """Builds what the migrations would, without the time and memory that Alembic takes."""
    version = sa.Column("version_num", sa.String(32), primary_key=True)
    revision = sa.Table("daews_revision", sa.MetaData(), version)
    revision.create(connection)
    tables.metadata.create_all(connection, checkfirst=False)
    connection.execute(revision.insert(), {"version_num": tables.REVISION})
    connection.execute(tables.identity.insert(), {"id": secrets.token_hex(8)})
    connection.execute(review_tables.audit_head.insert(), {"number": 0, "hash": "0" * 64})


def run_migrations(connection: sa.Connection) -> None:
    from alembic import command, config  # It is slow to import, and seldom needed.

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "daews.store.schema:migrations")
    command.upgrade(settings, "head")


@contextmanager
def store_errors() -> Iterator[None]:
    """Turns the database driver's failures into StoreError."""
    try:
        yield
    except (sa.exc.DataError, sa.exc.IntegrityError):
        raise  # The written values are at fault, which must not pass for an outage of all models.
    except sa.exc.TimeoutError as error:
        raise StoreError("all connections to it have been waiting for an answer") from error
    except sa.exc.DBAPIError as error:
        cause = error.orig
        first, *rest = str(cause).strip().split("\n")
        # psycopg lists the failure of each host that it tried.
        message = "; ".join(line[2:] for line in rest if line.startswith("- host: ")) or first
        if getattr(cause, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            message += (
                "; move the file away, with its -wal and -shm files, and restore a backup or start anew"
            )
        raise StoreError(message) from error


def replace_rows(connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Writes rows over those with the same primary key."""
    if rows:
        same_key = [column == sa.bindparam(column.name) for column in table.primary_key]
        keys = [{column.name: row[column.name] for column in table.primary_key} for row in rows]
        connection.execute(table.delete().where(*same_key), keys)
        connection.execute(table.insert(), rows)
