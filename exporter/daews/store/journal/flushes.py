"""A flush is an entry of the journal without rows. The closer answers it with a verdict."""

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

_KEPT = 1000  # verdicts of one model
_PREFIX = "verdict/"
_NO_ROWS = JournalEntry.of(pl.DataFrame(schema={TIME: pl.Int64}), 0)


def is_flush(header: EntryHeader) -> bool:
    """The only other entries without rows are those that count rows from the future."""
    return not header.future and header.times == _NO_ROWS.times


def append(store: Store, model: str, streams: Sequence[str], key: bytes | None, now: int) -> int:
    """Flushes a model and its streams at once. Gives the flush's number, which a repeated `key` keeps."""
    entry, own = replace(_NO_ROWS, arrived_at=now), batch_keys.c.model == model
    with store.writing() as connection:
        connection.execute(models.select().where(models.c.name == model).with_for_update())
        if key and (
            known := connection.scalar(sa.select(batch_keys.c.digest).where(own, batch_keys.c.key == key))
        ):
            return int(known)
        number, *_ = [checkpoints.add_entries(connection, name, [entry]) for name in (model, *streams)]
        if key:
            claim = {"model": model, "key": key, "digest": b"%d" % number, "arrived_at": now}
            connection.execute(batch_keys.insert(), claim)
    return number


def answer(store: Store, model: str, number: int, verdict: BatchVerdict, step: checkpoints.Commit) -> None:
    step.parts[_name(number)] = BATCH_VERDICT.dump(verdict).encode()
    kept = sa.select(parts.c.name).where(parts.c.model == model, parts.c.name.startswith(_PREFIX))
    with store.reading() as connection:
        step.dropped += connection.scalars(kept.order_by(parts.c.name.desc()).offset(_KEPT))


def read_verdict(store: Store, model: str, number: int) -> BatchVerdict | None:
    """None while the flush waits. Raises LookupError if it is unknown or forgotten."""
    entry = sa.select(journal.c.number).where(journal.c.model == model, journal.c.number == number)
    # In this order, as one commit both removes the entry and writes the verdict.
    with store.reading() as connection:
        if connection.scalar(entry) is not None:
            return None
    if stored := checkpoints.read_part(store, model, _name(number)):
        return BATCH_VERDICT.load(BatchVerdict, stored)
    raise LookupError


def _name(number: int) -> str:
    return f"{_PREFIX}{number:020}"
