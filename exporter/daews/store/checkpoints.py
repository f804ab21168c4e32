"""What a window processor reads when it starts, and the one transaction in which it commits its work."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from daews.checkpoint.errors import DamagedError
from daews.episodes.episode import Episode
from daews.layers.interface import parent_of
from daews.store.actions import Measures, write_performance
from daews.store.database import Store, replace_rows
from daews.store.episodes import write_episodes
from daews.store.history.rows import HistoryChanges, write_history
from daews.store.journal.entries import JournalEntry
from daews.store.schema.tables import batch_keys, journal, models, parts
from daews.store.status import ModelProgress

MONITOR = "monitor/"  # starts the names of a monitor's parts
ARRIVALS = f"{MONITOR}arrivals"  # repeats what the state knows of who sends rows
SCHEDULE = "schedule"
SAMPLES = "samples"
MONITOR_STATUS = "status"
DEVICES = "devices"
FRAMES = "frames/"  # starts the names of a layer's tables
KEPT_ROWS = "sample/"
SCORED_IDS = "ids/"
# Later windows replace these, so a damaged one counts as absent.
_EXPENDABLE = SAMPLES, MONITOR_STATUS, DEVICES, KEPT_ROWS, SCORED_IDS, ARRIVALS


class SupersededError(Exception):
    """Another process has moved the model on since this one read it."""


@dataclass
class Commit:
    """Changes that are stored together or not at all."""

    parts: dict[str, bytes] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)  # parts
    forwarded: dict[str, list[JournalEntry]] = field(default_factory=dict)  # to the journals of layers
    episodes: Sequence[Episode] = ()
    performance: Mapping[int, Measures] = field(default_factory=dict)  # by the window's end
    history: HistoryChanges = field(default_factory=HistoryChanges)
    removed: list[int] = field(default_factory=list)  # journal entries
    rewritten: dict[int, JournalEntry] = field(default_factory=dict)  # what is left of some removed entries
    forgotten_keys: list[bytes] = field(default_factory=list)  # of requests that may be sent again
    freed_bytes: int = 0
    late: int = 0
    duplicates: int = 0
    closed: bool = False
    closed_until: int | None = None


def commit(store: Store, model: str, version: int, changes: Commit, now: int) -> ModelProgress:
    """Stores changes that were computed from `version`. Raises SupersededError."""
    values = {
        "version": version + 1,
        "late": models.c.late + changes.late,
        "duplicates": models.c.duplicates + changes.duplicates,
        "journal_bytes": models.c.journal_bytes - changes.freed_bytes,
        "closed_until": changes.closed_until,
    }
    if SAMPLES in changes.parts:
        values["published"] = version + 1
    if changes.closed:
        values |= {"last_close_at": now, "healthy": True}
    update = models.update().where(models.c.name == model, models.c.version == version).values(values)
    with store.writing() as connection:
        row = connection.execute(update.returning(models)).mappings().one_or_none()
        if row is None:
            raise SupersededError
        if changes.removed:
            entry = journal.delete().where(journal.c.model == model, journal.c.number == sa.bindparam("n"))
            connection.execute(entry, [{"n": number} for number in changes.removed])
        if changes.rewritten:
            left = [entry.as_row(model, number) for number, entry in changes.rewritten.items()]
            connection.execute(journal.insert(), left)
        if changes.forgotten_keys:
            forgotten = batch_keys.c.key.in_(changes.forgotten_keys)
            connection.execute(batch_keys.delete().where(batch_keys.c.model == model, forgotten))
        if changes.dropped:
            part = parts.delete().where(parts.c.model == model, parts.c.name == sa.bindparam("n"))
            connection.execute(part, [{"n": name} for name in changes.dropped])
        for name, entries in changes.forwarded.items():
            add_entries(connection, name, entries)
        changed = [{"model": model, "name": name, "content": part} for name, part in changes.parts.items()]
        replace_rows(connection, parts, changed)
        write_history(connection, model, changes.history)
        write_episodes(connection, changes.episodes, now)
        write_performance(connection, parent_of(model), changes.performance)
    return ModelProgress(**row)


def add_entries(connection: sa.Connection, name: str, entries: Sequence[JournalEntry]) -> int:
    """Appends to a model's or layer's journal, and returns the number of the first new entry."""
    update = (
        models.update()
        .where(models.c.name == name)
        .values(
            appends=models.c.appends + 1,
            last_entry=models.c.last_entry + len(entries),
            journal_bytes=models.c.journal_bytes + sum(entry.size for entry in entries),
        )
    )
    first: int = connection.execute(update.returning(models.c.last_entry)).scalar_one() - len(entries) + 1
    connection.execute(journal.insert(), [entry.as_row(name, n) for n, entry in enumerate(entries, first)])
    return first


def skip_corrupt(store: Store, model: str, number: int) -> None:
    """Counts and removes an entry. Whatever was worked out with it can no longer be committed."""
    entry = journal.delete().where(journal.c.model == model, journal.c.number == number)
    row = models.update().where(models.c.name == model)
    with store.writing() as connection:
        connection.execute(row.values(version=models.c.version + 1))
        if (size := connection.scalar(entry.returning(journal.c.size))) is not None:
            connection.execute(
                row.values(corrupt=models.c.corrupt + 1, journal_bytes=models.c.journal_bytes - size)
            )


def set_healthy(store: Store, model: str, healthy: bool) -> None:
    with store.writing() as connection:
        connection.execute(models.update().where(models.c.name == model).values(healthy=healthy))


def read_part(store: Store, model: str, name: str) -> bytes | None:
    return _read(store, model, parts.c.name == name).get(name)


def read_monitor(store: Store, model: str) -> dict[str, bytes]:
    return read_parts(store, model, MONITOR)


def read_parts(store: Store, model: str, prefix: str) -> dict[str, bytes]:
    found = _read(store, model, parts.c.name.startswith(prefix))
    return {name.removeprefix(prefix): content for name, content in found.items()}


def is_whole(part: Any) -> bool:
    """Whether a row of the table `parts` matches its checksum."""
    return isinstance(part.content, bytes) and bool(zlib.crc32(part.content) == part.checksum)


def _read(store: Store, model: str, which: sa.ColumnElement[bool]) -> dict[str, bytes]:
    """Raises DamagedError."""
    with store.reading() as connection:
        rows = connection.execute(parts.select().where(parts.c.model == model, which)).all()
    whole = {row.name: row.content for row in rows if is_whole(row)}
    for row in rows:
        if row.name not in whole and not row.name.startswith(_EXPENDABLE):
            raise DamagedError(f"the stored part {row.name!r} fails its checksum")
    return whole
