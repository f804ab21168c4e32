"""Appends rows to the journal, each request at most once, and reads them back."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import polars as pl
import sqlalchemy as sa

from daews.arrays import Ints
from daews.store.database import Store
from daews.store.journal.entries import JournalEntry, decode_batch
from daews.store.schema.tables import batch_keys, journal, models
from daews.store.status import ModelProgress

CHUNK_ROWS = 20_000  # the most in one entry, and about what a window processor takes at a time
_PAGE = 64  # entries that one query reads

# Built once, because building a statement takes longer than running it.
_LOCK_MODEL = models.select().where(models.c.name == sa.bindparam("model")).with_for_update()
_UPDATE_MODEL = models.update().where(models.c.name == sa.bindparam("model"))
_ADD_ENTRY, _ADD_KEY = journal.insert(), batch_keys.insert()
_KNOWN_KEYS = sa.select(batch_keys.c.key, batch_keys.c.digest).where(
    batch_keys.c.model == sa.bindparam("model"), batch_keys.c.key.in_(sa.bindparam("keys", expanding=True))
)

Companion = Callable[[sa.Connection], None]  # A write in an append's transaction, under the model's lock.


class JournalFullError(Exception):
    """The model's open windows hold as much as the store allows."""


class AppendResult(Enum):
    """What became of one request's rows."""

    WRITTEN = auto()
    REPEATED = auto()
    KEY_REUSED = auto()  # the key is known, but with another body


class RequestRows(NamedTuple):
    """The counts of one request's rows, and the key by which a retry is known."""

    rows: int  # not rejected
    future: int  # among those
    rejected: Mapping[str, int]
    key: bytes | None = None
    digest: bytes | None = None  # of the body, to tell a retry from a reused key


class WriteBatch:
    """The rows of one or more requests, encoded before any lock is taken."""

    def __init__(self, batch: pl.DataFrame, arrived_at: int, requests: Sequence[RequestRows]) -> None:
        """`batch` holds the rows of each request in turn, without the future ones."""
        self.batch = batch
        self.arrived_at = arrived_at
        self.requests = requests
        future = sum(request.future for request in requests)
        slices = list(batch.iter_slices(CHUNK_ROWS)) or ([batch] if future else [])
        self.entries: list[JournalEntry] = []
        for index, rows in enumerate(slices):
            share, remainder = divmod(future, len(slices))  # the future rows are spread evenly
            self.entries.append(JournalEntry.of(rows, arrived_at, share + 1 if index < remainder else share))

    def request_of_each_row(self) -> Ints:
        """Returns, for each row, the position of its request in `requests`."""
        sizes = [request.rows - request.future for request in self.requests]
        return np.repeat(np.arange(len(sizes)), sizes)

    def entries_of(self, wanted: Sequence[bool]) -> list[JournalEntry]:
        """Returns entries with the rows of the wanted requests only."""
        if all(wanted):
            return self.entries
        requests = [request for request, keep in zip(self.requests, wanted, strict=True) if keep]
        rows = self.batch.filter(np.array(wanted)[self.request_of_each_row()])
        return WriteBatch(rows, self.arrived_at, requests).entries


def append(
    store: Store,
    model: str,
    write_batches: Sequence[WriteBatch],
    max_bytes: int,
    also: Companion | None = None,
) -> tuple[list[list[AppendResult]], ModelProgress]:
    """Writes the batches in one transaction. Returns each request's result, and the model's new status."""
    with store.writing() as connection:
        status = ModelProgress(**connection.execute(_LOCK_MODEL, {"model": model}).mappings().one())
        if also:
            also(connection)
        results = _claim_keys(connection, model, write_batches)
        entries: list[JournalEntry] = []
        for write_batch, batch_results in zip(write_batches, results, strict=True):
            entries += write_batch.entries_of([result is AppendResult.WRITTEN for result in batch_results])
        if entries:
            if status.journal_bytes >= max_bytes:
                raise JournalFullError
            numbered = enumerate(entries, status.last_entry + 1)
            connection.execute(_ADD_ENTRY, [entry.as_row(model, number) for number, entry in numbered])
        after = _updated_status(status, write_batches, results, entries)
        changed = {name: value for name, value in vars(after).items() if value != getattr(status, name)}
        connection.execute(_UPDATE_MODEL, {"model": model, **changed})
    return results, after


def _claim_keys(
    connection: sa.Connection, model: str, write_batches: Sequence[WriteBatch]
) -> list[list[AppendResult]]:
    """Stores the requests' new keys, and says of each request whether it was seen before."""
    keys = [request.key for write_batch in write_batches for request in write_batch.requests if request.key]
    found = connection.execute(_KNOWN_KEYS, {"model": model, "keys": keys}).all() if keys else []
    digests: dict[bytes, bytes | None] = {row.key: row.digest for row in found}
    claimed = []

    def claim(request: RequestRows, arrived_at: int) -> AppendResult:
        key, digest = request.key, request.digest
        if key in digests:
            return AppendResult.REPEATED if digests[key] == digest else AppendResult.KEY_REUSED
        if key and request.rows:
            digests[key] = digest
            claimed.append({"model": model, "key": key, "digest": digest, "arrived_at": arrived_at})
        return AppendResult.WRITTEN

    results = [
        [claim(request, write_batch.arrived_at) for request in write_batch.requests]
        for write_batch in write_batches
    ]
    if claimed:
        connection.execute(_ADD_KEY, claimed)
    return results


def _updated_status(
    status: ModelProgress,
    write_batches: Sequence[WriteBatch],
    results: list[list[AppendResult]],
    entries: list[JournalEntry],
) -> ModelProgress:
    """Adds an append to the model's counters."""
    accepted = duplicates = 0
    rejected = Counter(status.rejected)
    for write_batch, batch_results in zip(write_batches, results, strict=True):
        for request, result in zip(write_batch.requests, batch_results, strict=True):
            if result is AppendResult.WRITTEN:
                accepted += request.rows
                if request.rejected:
                    rejected.update(request.rejected)
            elif result is AppendResult.REPEATED:
                duplicates += request.rows
    return replace(
        status,
        appends=status.appends + 1,
        last_entry=status.last_entry + len(entries),
        journal_bytes=status.journal_bytes + sum(entry.size for entry in entries),
        accepted=status.accepted + accepted,
        duplicates=status.duplicates + duplicates,
        future=status.future + sum(entry.future for entry in entries),
        rejected=dict(rejected),
        first_row_at=status.first_row_at or (entries[0].arrived_at if entries else None),
    )


class EntryHeader(NamedTuple):
    """An entry without its batch."""

    number: int
    arrived_at: int
    future: int
    size: int
    times: bytes


def headers(store: Store, model: str, after: int, through: int) -> Iterator[EntryHeader]:
    """Yields the headers of the entries numbered above `after`, in order."""
    columns = sa.select(*(journal.c[name] for name in EntryHeader._fields)).where(journal.c.model == model)
    while after < through:
        page = columns.where(journal.c.number.between(after + 1, through)).order_by(journal.c.number)
        with store.reading() as connection:
            rows = connection.execute(page.limit(_PAGE)).all()
        yield from (EntryHeader(*row) for row in rows)
        after = rows[-1].number if len(rows) == _PAGE else through


def batches(store: Store, model: str, numbers: Sequence[int]) -> dict[int, pl.DataFrame]:
    """Returns the rows of those entries that still exist, in order. Raises CorruptEntryError."""
    query = sa.select(journal.c.number, journal.c.batch).where(
        journal.c.model == model, journal.c.number.in_(numbers)
    )
    with store.reading() as connection:
        rows = connection.execute(query.order_by(journal.c.number))
        return {number: decode_batch(number, stored) for number, stored in rows}
