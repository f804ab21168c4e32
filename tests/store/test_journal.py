"""The journal and the closing transaction, on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import polars as pl
import pytest

from daews.config.durations import DAY
from daews.episodes.episode import Episode, instant
from daews.store import checkpoints
from daews.store.database import Store, StoreError
from daews.store.episodes import EpisodeQuery, find_episodes
from daews.store.journal import log
from daews.store.journal.entries import CorruptEntryError, decode_times
from daews.store.journal.log import AppendResult, RequestRows, WriteBatch
from daews.store.maintenance.retention import prune
from daews.store.schema import tables
from daews.store.status import read_statuses

ROOMY = 1 << 30


def write_batch(
    *times: int, key: bytes | None = None, digest: bytes | None = None, at: int = 1
) -> WriteBatch:
    return WriteBatch(pl.DataFrame({"time": times}), at, [RequestRows(len(times), 0, {}, key, digest)])


def status(store):
    return read_statuses(store, ["m"])["m"]


def stored_times(store) -> list[int]:
    found = log.batches(store, "m", range(status(store).last_entry + 1))
    return [time for batch in found.values() for time in batch["time"]]


def episode(name: str, raised: int, resolved: int | None = None, level: int = 2) -> Episode:
    words = {"kind": "drift", "diagnosis": "covariate", "summary": "", "next_step": ""}
    times = {"raised_at": instant(raised), "since": instant(0), "resolved_at": resolved and instant(resolved)}
    return Episode(id=name, model="m", level=level, layers=[], cohorts=[], features=[], **words, **times)


def ids(store, **filters) -> list[str]:
    return [
        Episode.model_validate_json(body).id for body in find_episodes(store, EpisodeQuery(["m"], **filters))
    ]


def test_a_retry_is_dropped_from_among_its_neighbours(store):
    log.append(store, "m", [write_batch(1, key=b"a")], ROOMY)
    deliveries = [RequestRows(1, 0, {}, key) for key in (b"b", b"a", b"b", None)]
    outcomes, after = log.append(
        store, "m", [WriteBatch(pl.DataFrame({"time": [2, 3, 4, 5]}), 1, deliveries)], ROOMY
    )
    assert outcomes == [
        [AppendResult.WRITTEN, AppendResult.REPEATED, AppendResult.REPEATED, AppendResult.WRITTEN]
    ]
    assert (after.accepted, after.duplicates, stored_times(store)) == (3, 2, [1, 2, 5])
    assert after == status(store)


def test_a_key_belongs_to_one_body_and_one_model(store):
    log.append(store, "m", [write_batch(1, key=b"a", digest=b"1")], ROOMY)
    again = [write_batch(2, key=b"a", digest=b"2")]
    assert log.append(store, "m", again, ROOMY)[0] == [[AppendResult.KEY_REUSED]]
    assert log.append(store, "other", again, ROOMY)[0] == [[AppendResult.WRITTEN]]
    assert stored_times(store) == [1]


def test_a_reader_that_follows_concurrent_writers_misses_nothing_and_sees_each_retry_once(store, url):
    def write():
        with closing(Store(url)) as own:
            for time in range(80):
                log.append(own, "m", [write_batch(time, key=b"%d" % time)], ROOMY)

    seen, cursor = [], 0
    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write) for _ in range(3)]
        finished = False
        while not finished:
            finished = not wait(writers, timeout=0.002).not_done
            last = status(store).last_entry
            for header in log.headers(store, "m", cursor, last):
                seen += decode_times(header.number, header.times).tolist()
            cursor = last
    assert [writer.exception() for writer in writers] == [None] * 3
    assert seen == list(range(80))
    assert (status(store).accepted, status(store).duplicates) == (80, 160)


def test_a_large_batch_is_split_into_entries(store):
    rows = 2 * log.CHUNK_ROWS + 1
    _, after = log.append(store, "m", [write_batch(*range(rows))], ROOMY)
    assert (after.last_entry, stored_times(store)) == (3, list(range(rows)))


def test_a_full_journal_refuses_rows_without_remembering_their_key(store):
    log.append(store, "m", [write_batch(1, key=b"a")], 1)
    with pytest.raises(log.JournalFullError):
        log.append(store, "m", [write_batch(2, key=b"b")], 1)
    assert log.append(store, "m", [write_batch(1, key=b"a")], 1)[0] == [[AppendResult.REPEATED]]
    assert log.append(store, "m", [write_batch(2, key=b"b")], ROOMY)[0] == [[AppendResult.WRITTEN]]


def test_of_two_processors_only_the_first_commits(store):
    log.append(store, "m", [write_batch(1), write_batch(2)], ROOMY)
    checkpoints.commit(store, "m", 0, checkpoints.Commit({"monitor/state": b"first"}, removed=[1]), 1)
    with pytest.raises(checkpoints.SupersededError):
        checkpoints.commit(
            store, "m", 0, checkpoints.Commit({"monitor/state": b"second"}, removed=[2], late=1), 1
        )
    assert checkpoints.read_monitor(store, "m") == {"state": b"first"}
    assert (stored_times(store), status(store).late) == ([2], 0)


def test_a_step_that_fails_at_its_last_write_leaves_nothing_behind(store):
    _, before = log.append(store, "m", [write_batch(1)], ROOMY)
    with store.writing() as connection:
        tables.episodes.drop(connection)
    step = checkpoints.Commit({"monitor/state": b"new"}, [episode("e", 1)], removed=[1], closed=True)
    with pytest.raises(StoreError):
        checkpoints.commit(store, "m", 0, step, 1)
    assert (status(store), stored_times(store), checkpoints.read_monitor(store, "m")) == (before, [1], {})


def test_a_flipped_bit_is_noticed_and_the_entry_can_be_skipped(store):
    entry = write_batch(*range(100)).entries[0]
    log.append(store, "m", [write_batch(*range(100)), write_batch(7)], ROOMY)
    damaged = bytearray(entry.batch)
    damaged[len(damaged) // 2] ^= 1
    with store.writing() as connection:
        connection.execute(tables.journal.update().where(tables.journal.c.number == 1).values(batch=damaged))
    with pytest.raises(CorruptEntryError) as caught:
        stored_times(store)
    for _ in range(2):
        checkpoints.skip_corrupt(store, "m", caught.value.number)
    assert (stored_times(store), status(store).corrupt) == ([7], 1)
    assert status(store).journal_bytes == write_batch(7).entries[0].size


def test_open_episodes_are_listed_first_and_filters_narrow_the_list(store):
    listed = [episode("old", 1), episode("mid", 2, 5, level=1), episode("new", 3)]
    checkpoints.commit(store, "m", 0, checkpoints.Commit(episodes=listed), 1)
    checkpoints.commit(store, "m", 1, checkpoints.Commit(episodes=[episode("new", 3, 9)]), 1)
    assert ids(store) == ["old", "new", "mid"]
    assert ids(store, open=False, min_level=2) == ["new"]
    assert ids(store, since=instant(2), offset=1, limit=1) == ["mid"]
    assert ids(store, kind="quality") == []


def test_retention_forgets_old_keys_and_resolved_episodes_but_no_open_one(store):
    checkpoints.commit(
        store, "m", 0, checkpoints.Commit(episodes=[episode("open", 1), episode("gone", 1, 2)]), DAY
    )
    checkpoints.commit(store, "m", 1, checkpoints.Commit(episodes=[episode("backfilled", 1, 2)]), 9 * DAY)
    arrivals = {b"expired": DAY, b"crowded out": 10 * DAY - 2, b"kept": 10 * DAY - 1}
    write_batches = [write_batch(1, key=key, at=at) for key, at in arrivals.items()]
    log.append(store, "m", write_batches, ROOMY)
    prune(store, 10 * DAY, retention=5 * DAY)
    assert log.append(store, "m", write_batches[:2], ROOMY)[0] == [
        [AppendResult.WRITTEN],
        [AppendResult.REPEATED],
    ]
    prune(store, 10 * DAY, retention=5 * DAY, max_keys=1)
    assert log.append(store, "m", write_batches[1:], ROOMY)[0] == [
        [AppendResult.WRITTEN],
        [AppendResult.REPEATED],
    ]
    assert ids(store) == ["open", "backfilled"]
