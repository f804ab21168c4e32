import polars as pl
import sqlalchemy as sa

from daews.config.durations import DAY
from daews.store import checkpoints, model_registry
from daews.store.access import sessions
from daews.store.journal import log
from daews.store.maintenance import retention
from daews.store.schema import tables
from daews.store.status import read_statuses


def test_retention_ends_sessions_and_what_a_retired_model_left_behind(store):
    for name in ("m", "other"):
        write_batch = log.WriteBatch(pl.DataFrame({"time": [1]}), 0, [log.RequestRows(1, 0, {})])
        log.append(store, name, [write_batch], 1 << 20)
        checkpoints.commit(store, name, 0, checkpoints.Commit(parts={"frames/ledger": b"ids"}), 0)
    with store.writing() as connection:
        model_registry.register_models(
            connection, {name: model_registry.RegisteredModel(settings="") for name in ("m", "other")}, 0
        )
        model_registry.retire(connection, ["m"], DAY)
    sessions.open_session(store, "a token", 0, 10 * DAY + 1)

    def left(now):
        retention.prune(store, now, 10 * DAY)
        columns = tables.journal.c.model, tables.parts.c.model, tables.sessions.c.ends_at
        with store.reading() as connection:
            return [set(connection.scalars(sa.select(each))) - {""} for each in columns]

    assert left(10 * DAY) == [{"m", "other"}, {"m", "other"}, {10 * DAY + 1}]
    assert left(12 * DAY) == [{"other"}, {"other"}, set()]
    assert read_statuses(store, ["m"])["m"].journal_bytes == 0
