"""A posted summary is a journal entry that stands for the rows of a whole window."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
import sqlalchemy as sa

from daews.arrays import Ints
from daews.ingest.batch import TIME
from daews.store import checkpoints
from daews.store.database import Store
from daews.store.journal import log
from daews.store.journal.entries import JournalEntry, encode_times
from daews.store.schema.tables import batch_keys, models
from daews.store.status import ModelProgress

# In place of its rows' times, the entry has this, which is no time, and then its `SummaryHeader`.
_MARK = np.iinfo(np.int64).min


class WindowClosedError(Exception):
    """The summary's window has been closed without it."""


class SummaryHeader(NamedTuple):
    first: int  # the first and the last instant of its window
    last: int
    rows: int
    reference: int  # the id of what it was binned by


class StoredSummary(NamedTuple):
    entry: int
    rows: int


def header_in(times: Ints) -> SummaryHeader | None:
    """Returns None if the times are those of rows."""
    return SummaryHeader(*times[1:].tolist()) if len(times) and times[0] == _MARK else None


def find(connection: sa.Connection, model: str, key: bytes) -> StoredSummary | None:
    """A summary's key has its entry and its rows where a request's key has the digest of its body."""
    query = sa.select(batch_keys.c.digest).where(batch_keys.c.model == model, batch_keys.c.key == key)
    digest = connection.scalar(query)
    return StoredSummary(*map(int, digest.split())) if digest else None


def append(
    store: Store,
    model: str,
    header: SummaryHeader,
    body: bytes,
    key: bytes,
    rejected: Mapping[str, int],
    *,
    now: int,
    max_bytes: int,
    by_time: bool,
) -> tuple[StoredSummary, bool]:
    """Writes a summary unless its key is known, and says whether it did. Raises JournalFullError too."""
    entry = JournalEntry.of(pl.DataFrame({TIME: [header.first], "summary": [body], "key": [key]}), now)
    entry = replace(entry, times=encode_times(np.array([_MARK, *header])))
    of_model = models.c.name == model
    with store.writing() as connection:
        status = ModelProgress(
            **connection.execute(models.select().where(of_model).with_for_update()).mappings().one()
        )
        if known := find(connection, model, key):
            repeated = known.rows if known.rows == header.rows else 0
            connection.execute(
                models.update().where(of_model).values(duplicates=status.duplicates + repeated)
            )
            return known, False
        if by_time and status.closed_until is not None and header.first < status.closed_until:
            raise WindowClosedError
        if status.journal_bytes >= max_bytes:
            raise log.JournalFullError
        stored = StoredSummary(checkpoints.add_entries(connection, model, [entry]), header.rows)
        claim = {"model": model, "key": key, "digest": b"%d %d" % stored, "arrived_at": now}
        connection.execute(batch_keys.insert(), claim)
        counters = {
            "accepted": status.accepted + header.rows,
            "rejected": dict(Counter(status.rejected) + Counter(rejected)),
            "first_row_at": status.first_row_at or now,
        }
        connection.execute(models.update().where(of_model).values(counters))
    return stored, True


def read(store: Store, model: str, entry: int) -> tuple[bytes, bytes]:
    """Returns a summary's body and its key."""
    found = log.batches(store, model, [entry])
    if entry not in found:
        raise checkpoints.SupersededError
    return found[entry]["summary"][0], found[entry]["key"][0]
