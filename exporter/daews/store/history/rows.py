"""Reads and writes the rows of the history's tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from daews.history.layout import HistoryLayout
from daews.history.table import HistoryTable
from daews.store.history.encoding import EntryKey, StoredEntry, decode_entries, load_layout
from daews.store.schema.history_tables import history, history_layouts

_KEY = StoredEntry._fields[:4]


@dataclass
class HistoryChanges:
    """They are stored in the transaction that removes their rows from the journal."""

    removed: set[EntryKey] = field(default_factory=set)  # of stored entries, which `added` may replace
    added: dict[EntryKey, StoredEntry] = field(default_factory=dict)
    removed_layouts: list[str] = field(default_factory=list)
    added_layouts: dict[str, str] = field(default_factory=dict)  # documents by their digests


def write_history(connection: sa.Connection, model: str, changes: HistoryChanges) -> None:
    if changes.removed:
        same_key = (history.c[name] == sa.bindparam(name) for name in _KEY)
        keys = [dict(zip(_KEY, key, strict=True)) for key in changes.removed]
        connection.execute(history.delete().where(history.c.model == model, *same_key), keys)
    if changes.added:
        rows = [{"model": model, **entry._asdict()} for entry in changes.added.values()]
        connection.execute(history.insert(), rows)
    for digest in changes.removed_layouts:
        layout = history_layouts.c
        connection.execute(history_layouts.delete().where(layout.model == model, layout.digest == digest))
    for digest, body in changes.added_layouts.items():
        connection.execute(history_layouts.insert().values(model=model, digest=digest, body=body))


def select_entries(model: str, *conditions: sa.ColumnElement[bool]) -> sa.Select:  # type: ignore[type-arg]
    columns = (history.c[name] for name in StoredEntry._fields)
    return sa.select(*columns).where(history.c.model == model, *conditions)


def read_layouts(connection: sa.Connection, model: str) -> dict[str, HistoryLayout]:
    rows = connection.execute(history_layouts.select().where(history_layouts.c.model == model))
    return {row.digest: load_layout(row.body) for row in rows}


def as_tables(entries: Sequence[StoredEntry], layouts: Mapping[str, HistoryLayout]) -> Iterator[HistoryTable]:
    for digest, layout in layouts.items():
        table = decode_entries(layout, [entry for entry in entries if entry.layout == digest])
        if len(table):
            yield table
