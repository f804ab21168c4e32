"""A backup is a SQLite store in gzip, whichever store it came from.

So gzip's checksum covers every byte, and the migrations that upgrade a store also upgrade a backup.
"""

import gzip
import shutil
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import sqlalchemy as sa

from daews.errors import InputError
from daews.store import audit
from daews.store.access.roles import Actor
from daews.store.database import Store
from daews.store.leases import open_leases
from daews.store.schema import review_tables, tables

_SQLITE = b"SQLite format 3\0"
_LARGE_ROWS = {"daews_journal", "daews_parts", "daews_references", "daews_encoders"}
_NEVER_EMPTY = tables.identity, review_tables.audit_head


@contextmanager
def copied(store: Store, scratch: Path | None) -> Iterator[Store]:
    """Copies the store as it is at this moment into a private folder under `scratch`."""
    with _scratch_file(scratch) as file, closing(_open(file)) as copy:
        with store.frozen() as source, copy.writing() as target:
            _copy(source, target, list(tables.metadata.tables.values()))
        yield copy


def pack(copy: Store, out: IO[bytes]) -> None:
    assert copy.file
    copy.close()  # Closing moves the write-ahead log into the file.
    with copy.file.open("rb") as plain, gzip.GzipFile("", "wb", compresslevel=1, fileobj=out) as packed:
        shutil.copyfileobj(plain, packed)


@contextmanager
def unpacked(backup: IO[bytes], scratch: Path | None) -> Iterator[Store]:
    """Opens a backup as a store of today's format. Raises InputError unless it is a whole backup."""
    with _scratch_file(scratch) as file:
        try:
            with gzip.GzipFile(fileobj=backup) as packed, file.open("wb") as plain:
                if packed.read(len(_SQLITE)) != _SQLITE:
                    raise InputError("this is not a file that `daews backup` wrote")
                plain.write(_SQLITE)
                shutil.copyfileobj(packed, plain)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"the file is damaged, or `daews backup` did not write it: {error}") from None
        with closing(_open(file)) as copy:
            with copy.reading() as connection:
                result = connection.scalar(sa.text("PRAGMA quick_check(1)"))
                if result != "ok":
                    raise InputError(f"the backup is damaged: {result}")
                if not _has_content(connection):
                    raise InputError("the backup holds no daews store, or an empty one")
            yield copy


def restore(copy: Store, store: Store, actor: Actor, *, replace: bool) -> None:
    """Fills the store from the copy, in one transaction.

    The store keeps its id, so that two stores from one backup can be told apart.
    """
    if names := _in_use(store):
        raise InputError(f"a sidecar is using {store.name}, for {', '.join(names)}; stop every replica first")
    wanted = [table for table in tables.metadata.tables.values() if table is not tables.identity]
    with copy.frozen() as source, store.writing() as target:
        if not replace and _has_content(target):
            raise InputError(f"{store.name} is not empty; add --force to replace everything in it")
        _copy(source, target, wanted)
        if not store.file:
            counter = sa.func.pg_get_serial_sequence(tables.models.name, "number")
            target.execute(sa.select(sa.func.setval(counter, sa.func.max(tables.models.c.number))))
        audit.append(target, actor, "store.restored", subject=copy.id)


def _copy(source: sa.Connection, target: sa.Connection, wanted: list[sa.Table]) -> None:
    for table in wanted:
        target.execute(table.delete())
        at_once = 4 if table.name in _LARGE_ROWS else 1000
        found = source.execute(table.select().execution_options(yield_per=at_once))
        for rows in found.mappings().partitions():
            target.execute(table.insert(), list(map(dict, rows)))


def _has_content(connection: sa.Connection) -> bool:
    filled = (table for table in tables.metadata.tables.values() if table not in _NEVER_EMPTY)
    return any(connection.scalar(sa.select(sa.exists().select_from(table))) for table in filled)


def _in_use(store: Store) -> list[str]:
    with store.reading() as connection:
        numbers = {row.name: row.number for row in connection.execute(tables.models.select())}
    leases = open_leases(store, {})
    try:
        leases.renew()
        return sorted(numbers.keys() - leases.unserved(numbers))
    finally:
        leases.release()


@contextmanager
def _scratch_file(scratch: Path | None) -> Iterator[Path]:
    with TemporaryDirectory(prefix=".daews-", dir=scratch) as folder:
        yield Path(folder, "backup")


def _open(file: Path) -> Store:
    return Store(sa.URL.create("sqlite", database=str(file)).render_as_string())
