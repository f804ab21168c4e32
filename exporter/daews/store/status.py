"""Each model's row: the counters that all replicas share, and how far its journal and windows have come."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlalchemy.dialects import postgresql, sqlite

from daews.store.database import Store
from daews.store.schema.tables import models


@dataclass(frozen=True)
class Status:
    number: int
    name: str
    appends: int
    last_entry: int
    journal_bytes: int
    accepted: int
    duplicates: int
    future: int
    orphan_requests: int
    orphan_responses: int
    lost_answers: int
    rejected: Mapping[str, int]
    first_row_at: int | None
    version: int
    published: int
    late: int
    corrupt: int
    closed_until: int | None
    last_close_at: int | None
    healthy: bool

    @property
    def changes(self) -> int:
        """Orders two readings of the same row."""
        return self.appends + self.version


def register(store: Store, names: Collection[str]) -> None:
    insert = sqlite.insert(models) if store.file else postgresql.insert(models)
    with store.writing() as connection:
        connection.execute(insert.on_conflict_do_nothing(), [{"name": name} for name in sorted(names)])


def read_statuses(store: Store, names: Collection[str]) -> dict[str, Status]:
    with store.reading() as connection:
        rows = connection.execute(models.select().where(models.c.name.in_(names))).mappings()
        return {row["name"]: Status(**row) for row in rows}
