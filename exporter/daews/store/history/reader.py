"""Reads a model's history from the store, together with that of its layers."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from daews.history.source import TimeRange
from daews.history.table import HistoryTable
from daews.store.database import Store
from daews.store.history.encoding import StoredEntry
from daews.store.history.rows import as_tables, read_layouts, select_entries
from daews.store.schema.history_tables import history
from daews.windows.cohorts import ALL


class StoredHistory:
    """It serves one request, and reads the same cohort and period only once."""

    def __init__(self, store: Store, names: Sequence[str], sensitive: Collection[str]) -> None:
        """`names` are the model's and then its layers'."""
        self._store, self._names, self._sensitive = store, names, sensitive
        self._tables: dict[tuple[str, TimeRange], list[HistoryTable]] = {}

    def extent(self) -> TimeRange | None:
        query = sa.select(sa.func.min(history.c.starts_at), sa.func.max(history.c.ends_at)).where(
            history.c.model.in_(self._names), history.c.cohort == ALL.encode()
        )
        with self._store.reading() as connection:
            start, end = connection.execute(query).one()
        return None if start is None else TimeRange(start, end)

    def cohorts(self) -> list[str]:
        query = sa.select(history.c.cohort).where(history.c.model == self._names[0]).distinct()
        with self._store.reading() as connection:
            return sorted(cohort.decode() for cohort in connection.scalars(query))

    def has_cohort(self, cohort: str) -> bool:
        found = sa.exists().where(history.c.model == self._names[0], history.c.cohort == cohort.encode())
        with self._store.reading() as connection:
            return bool(connection.scalar(sa.select(found)))

    def columns(self) -> set[str]:
        """Gives every column that has ever been recorded."""
        with self._store.reading() as connection:
            layouts = [layout for name in self._names for layout in read_layouts(connection, name).values()]
        return {column.name for layout in layouts for column in layout.columns if not column.is_loss}

    def first_rows(self, prefix: str) -> dict[str, int]:
        # No UTF-8 text has the byte 0xff.
        named = history.c.cohort.between(prefix.encode(), prefix.encode() + b"\xff")
        query = sa.select(history.c.cohort, sa.func.min(history.c.starts_at)).group_by(history.c.cohort)
        with self._store.reading() as connection:
            rows = connection.execute(query.where(history.c.model == self._names[0], named))
            return {cohort.decode(): start for cohort, start in rows}

    def read(self, cohort: str, period: TimeRange) -> list[HistoryTable]:
        if (cohort, period) not in self._tables:
            self._tables[cohort, period] = self._read(cohort, period)
        return self._tables[cohort, period]

    def _read(self, cohort: str, period: TimeRange) -> list[HistoryTable]:
        wanted = (
            history.c.cohort == cohort.encode(),
            history.c.ends_at > period.start,
            history.c.starts_at < period.end,
        )
        tables: list[HistoryTable] = []
        with self._store.frozen() as connection:
            for name in self._names:
                entries = [StoredEntry(*row) for row in connection.execute(select_entries(name, *wanted))]
                tables += as_tables(entries, read_layouts(connection, name))
        # The writer takes a while to rewrite what was stored before a column was marked as sensitive.
        return [table.hiding(self._sensitive) for table in tables]
