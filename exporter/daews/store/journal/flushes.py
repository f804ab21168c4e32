"""A flush is a journal entry without rows that ends a batch. The window processor stores its verdict."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl
import sqlalchemy as sa

from daews.ingest.batch import TIME
from daews.monitor.outputs.batch_verdict import BatchVerdict
from daews.store import checkpoints
from daews.store.database import Store
from daews.store.journal.entries import JournalEntry
from daews.store.journal.log import EntryHeader
from daews.store.schema.documents import BATCH_VERDICT
from daews.store.schema.tables import batch_keys, journal, models, parts

_KEPT_VERDICTS = 1000  # verdicts of one model
_PREFIX = "verdict/"
_NO_ROWS = JournalEntry.of(pl.DataFrame(schema={TIME: pl.Int64}), 0)


def is_flush(header: EntryHeader) -> bool:
    """Tells a flush from the only other entries without rows, which count rows from the future."""
    return not header.future and header.times == _NO_ROWS.times


def append(store: Store, model: str, layers: Sequence[str], key: bytes | None, now: int) -> int:
    """Flushes a model and its layers at once. Returns the flush's number, which a repeated `key` keeps."""
    entry = replace(_NO_ROWS, arrived_at=now)
    with store.writing() as connection:
        connection.execute(models.select().where(models.c.name == model).with_for_update())
        if key:
            # A flush's key has the flush's number where a request's key has the digest of its body.
            query = sa.select(batch_keys.c.digest).where(batch_keys.c.model == model, batch_keys.c.key == key)
            known_number = connection.scalar(query)
            if known_number:
                return int(known_number)
        number = checkpoints.add_entries(connection, model, [entry])
        for layer in layers:
            checkpoints.add_entries(connection, layer, [entry])
        if key:
            row = {"model": model, "key": key, "digest": b"%d" % number, "arrived_at": now}
            connection.execute(batch_keys.insert(), row)
    return number


def add_verdict(
    store: Store, model: str, number: int, verdict: BatchVerdict, commit: checkpoints.Commit
) -> None:
    """Adds a flush's verdict to a commit, and has the commit drop the oldest verdicts."""
    commit.parts[_part_name(number)] = BATCH_VERDICT.dump(verdict).encode()
    kept = sa.select(parts.c.name).where(parts.c.model == model, parts.c.name.startswith(_PREFIX))
    with store.reading() as connection:
        commit.dropped += connection.scalars(kept.order_by(parts.c.name.desc()).offset(_KEPT_VERDICTS))


def read_verdict(store: Store, model: str, number: int) -> BatchVerdict | None:
    """Returns None while the flush waits. Raises LookupError if it is unknown or its verdict was dropped."""
    entry = sa.select(journal.c.number).where(journal.c.model == model, journal.c.number == number)
    # In this order, as one commit both removes the entry and writes the verdict.
    with store.reading() as connection:
        if connection.scalar(entry) is not None:
            return None
    if stored := checkpoints.read_part(store, model, _part_name(number)):
        return BATCH_VERDICT.load(BatchVerdict, stored)
    raise LookupError


def _part_name(number: int) -> str:
    return f"{_PREFIX}{number:020}"
