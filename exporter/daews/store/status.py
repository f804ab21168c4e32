"""Reads the counters that all replicas share for each model, and how far its windows have come."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib import import_module

from daews.store.database import Store
from daews.store.schema.tables import models


@dataclass(frozen=True)
class ModelProgress:
    """One row of the table `daews_models`. Times are in microseconds."""

    number: int
    name: str
    appends: int  # The number of writes to the journal.
    last_entry: int
    journal_bytes: int
    accepted: int
    duplicates: int
    future: int  # Rows whose timestamp lay too far ahead.
    orphan_requests: int  # KServe requests whose response never came, and the reverse below.
    orphan_responses: int
    lost_answers: int
    rejected: Mapping[str, int]  # Rows, by the reason.
    first_row_at: int | None
    version: int  # Rises with each commit of the window processor.
    published: int  # The version of the newest snapshot.
    late: int
    corrupt: int  # Journal entries that failed their checksum.
    closed_until: int | None
    last_close_at: int | None
    healthy: bool

    @property
    def changes(self) -> int:
        """A number that only rises, and so orders two readings of the same row."""
        return self.appends + self.version


def register(store: Store, names: Collection[str]) -> None:
    """Adds a row for each of these models that has none."""
    # Only the dialect in use is loaded.
    insert = import_module(f"sqlalchemy.dialects.{'sqlite' if store.file else 'postgresql'}").insert(models)
    with store.writing() as connection:
        connection.execute(insert.on_conflict_do_nothing(), [{"name": name} for name in sorted(names)])


def read_statuses(store: Store, names: Collection[str]) -> dict[str, ModelProgress]:
    with store.reading() as connection:
        rows = connection.execute(models.select().where(models.c.name.in_(names))).mappings()
        return {row["name"]: ModelProgress(**row) for row in rows}
