"""Deletes what is older than its retention. The journal is trimmed as windows close."""

import sqlalchemy as sa

from daews.config.durations import DAY
from daews.store.database import Store
from daews.store.model_registry import read_registry
from daews.store.schema.history_tables import history, history_layouts
from daews.store.schema.review_tables import episode_versions, performance
from daews.store.schema.tables import (
    batch_keys,
    episodes,
    journal,
    kafka_partitions,
    models,
    pairs,
    parts,
    sessions,
    waiting_text,
)

KEY_LIFETIME = DAY
MAX_KEYS = 1_000_000


def prune(store: Store, now: int, retention: int, max_keys: int = MAX_KEYS) -> None:
    """Ages are by the clock, not by event time, so that a backfill's episodes last as long as any."""
    newest_first = sa.select(batch_keys.c.arrived_at).order_by(batch_keys.c.arrived_at.desc())
    with store.reading() as connection:
        one_too_many = connection.scalar(newest_first.offset(max_keys).limit(1))
    with store.writing() as connection:
        cutoff = max(now - KEY_LIFETIME, one_too_many or 0)
        connection.execute(batch_keys.delete().where(batch_keys.c.arrived_at <= cutoff))
        connection.execute(episodes.delete().where(~episodes.c.open, episodes.c.written_at < now - retention))
        orphaned = episode_versions.c.id.not_in(sa.select(episodes.c.id))
        connection.execute(episode_versions.delete().where(orphaned))
        connection.execute(sessions.delete().where(sessions.c.ends_at <= now))
    _forget_retired(store, now - retention)


def _forget_retired(store: Store, before: int) -> None:
    """No window processor trims what retired models left behind. Their references and counters stay."""
    with store.writing() as connection:
        for name, entry in sorted(read_registry(connection).items()):
            if not entry.retired or entry.ends[-1].at >= before:
                continue
            emptied = {"journal_bytes": 0, "closed_until": None, "version": models.c.version + 1}
            connection.execute(models.update().where(models.c.name == name).values(emptied))
            inputs = journal, pairs, waiting_text, kafka_partitions
            for table in (*inputs, parts, performance, history, history_layouts):
                connection.execute(table.delete().where(table.c.model == name))
