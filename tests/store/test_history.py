"""The history in both kinds of store: thinning, its bound, backfill, sensitive columns and backups."""

import io
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sa

from daews.config.durations import DAY, HOUR, WEEK
from daews.history import thinning
from daews.history.source import TimeRange
from daews.store import checkpoints
from daews.store.access.roles import SYSTEM
from daews.store.checkpoints import Commit, SupersededError
from daews.store.database import Store
from daews.store.history import writer as history_writer
from daews.store.history.reader import StoredHistory
from daews.store.history.writer import HistoryWriter
from daews.store.maintenance import backup
from daews.store.schema.history_tables import history, history_layouts
from daews.store.status import read_statuses
from support.history import NOW, START, entries_of, hourly, monitor_of

HOURS = 24 * 70
_RNG = np.random.default_rng(0)
COLUMNS = {"x": lambda n: _RNG.normal(1000, 1, n), "town": lambda n: _RNG.choice(["Ulm", "Aue"], n)}


@pytest.fixture(scope="module")
def monitor():
    return monitor_of(hourly(range(-40, 0), 40, **COLUMNS), timezone="Europe/Berlin")


@pytest.fixture(scope="module")
def past(monitor):
    return entries_of(monitor, hourly(range(HOURS), **COLUMNS))


@pytest.fixture(autouse=True)
def few_buckets(monkeypatch):
    monkeypatch.setattr(thinning, "_MAX_BUCKETS", 12)


def commit(store, model, *tables):
    """Each table has a commit, and all have one writer."""
    writer = HistoryWriter(store, model)
    for table in tables:
        writer.add(table, NOW)
        version = read_statuses(store, ["m"])["m"].version
        checkpoints.commit(store, "m", version, Commit(history=writer.take_changes()), NOW)


def read(store, cohort="all", sensitive=()):
    (table,) = StoredHistory(store, ["m"], sensitive).read(cohort, TimeRange(0, NOW))
    return table[np.argsort(table.ends)]


def entries(store):
    with store.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(history))


@pytest.mark.parametrize("order", [1, -1], ids=["live", "backfilled"])
def test_old_windows_merge_and_no_row_is_lost_or_counted_twice(store, monitor, past, order):
    parts = [past[first : first + 3 * 157] for first in range(0, len(past), 3 * 157)][::order]
    commit(store, monitor.model, *parts[:5])
    commit(store, monitor.model, *parts[5:])  # as after a restart
    kept, original = read(store, "site=a"), past[past.cohorts == past.cohort_names.index("site=a")]
    lengths = kept.ends - kept.starts
    assert (kept.starts[0], kept.ends[-1]) == (START, START + HOURS * HOUR)
    assert kept.starts[1:].tolist() == kept.ends[:-1].tolist()
    assert (lengths[1], set(lengths[-12:])) == (WEEK, {HOUR})
    assert len(kept) <= (12 + 6) + (12 + 4) + (12 + 7) + 10  # hours, quarters of days, days and weeks
    assert {6 * HOUR, DAY} < set(lengths)
    assert kept.rows.tolist() == (2 * lengths // HOUR).tolist()
    assert kept.counts.sum(axis=0).tolist() == original.counts.sum(axis=0).tolist()
    assert kept.totals.sum(axis=0) == pytest.approx(original.totals.sum(axis=0), rel=1e-12)
    assert kept.expected_counts.sum(axis=0) == pytest.approx(original.expected_counts.sum(axis=0), rel=0.01)


def test_a_row_dated_1970_is_not_kept_and_one_from_the_future_erases_nothing(store, monitor, past):
    recent, late = past[-30:], NOW + 80 * 365 * DAY
    commit(store, monitor.model, recent, past[:3].moved_to(0, HOUR), past[:3].moved_to(late, late + HOUR))
    assert read(store).rows.sum() == 40


def test_cohorts_that_come_and_go_cannot_outgrow_the_bound(store, monitor, monkeypatch):
    monkeypatch.setattr(history_writer, "MAX_BYTES", 50 * (2 * 32 * 4 + 200))
    rows = hourly(range(40), **COLUMNS)
    parts = [part.with_columns(site=part["site"] + str(at)) for at, part in enumerate(rows.iter_slices(4))]
    commit(store, monitor.model, *(entries_of(monitor, part) for part in parts))
    assert (entries(store), read(store).rows.sum(), read(store, "site=a39").rows.sum()) == (50, 160, 2)


def test_a_replica_that_was_overtaken_adds_nothing(store, monitor, past):
    stale = HistoryWriter(store, monitor.model)
    stale.add(past[:30], NOW)
    commit(store, monitor.model, past[:30])
    with pytest.raises(SupersededError):
        checkpoints.commit(store, "m", 0, Commit(history=stale.take_changes()), NOW)
    assert read(store).rows.sum() == 40


def test_marking_columns_as_sensitive_erases_their_past_values(store, monitor, past):
    commit(store, monitor.model, past[:30])
    assert read(store).totals.any()
    assert not read(store, sensitive={"x"}).totals.any()

    keys = monitor.model.model_dump(include={"name", "timestamp", "cohorts", "features", "timezone"})
    commit(store, type(monitor.model)(**keys, window="1h", sensitive=["x", "town"]), past[30:33])
    kept = read(store)
    assert (kept.rows.sum(), kept.totals.any(), np.isnan(kept.high).all()) == (44, False, True)
    with store.reading() as connection:
        (layout,) = connection.scalars(sa.select(history_layouts.c.body))
    assert "Ulm" not in layout
    assert "1000." not in layout


def test_a_damaged_entry_is_a_gap(store, monitor, past):
    commit(store, monitor.model, past[:30])
    with store.writing() as connection:
        connection.execute(history.update().where(history.c.starts_at == START).values(content=b"torn"))
    assert read(store).rows.sum() == 36
    commit(store, monitor.model, past[-30:])
    assert read(store).rows.sum() == 76


def test_a_backup_holds_the_history(store, monitor, past, tmp_path):
    commit(store, monitor.model, past)
    packed = io.BytesIO()
    with backup.copied(store, tmp_path) as copy:
        backup.pack(copy, packed)
    packed.seek(0)
    with closing(Store(f"sqlite:///{tmp_path}/new.db")) as new, backup.unpacked(packed, tmp_path) as copy:
        backup.restore(copy, new, SYSTEM, replace=False)
        assert read(new).totals.tolist() == read(store).totals.tolist()
