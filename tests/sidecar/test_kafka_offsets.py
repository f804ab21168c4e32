"""Offsets, lag and windows, on a real store and a simulated clock. tests/outside has the real client."""

import io
import json
from contextlib import closing

import numpy as np
import pytest

from daews.config.durations import MINUTE, SECOND
from daews.config.load import model_from
from daews.layers.registry import layers_of
from daews.metrics import catalog
from daews.runtime import clock
from daews.runtime.kafka.batches import BatchWriter, Messages
from daews.runtime.kafka.lag import BrokerOffsets, LagTracker
from daews.runtime.kafka.topics import topics_of
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.processing.window_processor import WindowProcessor
from daews.runtime.processing.window_sources import ForwardedWindows
from daews.runtime.writing.errors import BacklogError
from daews.runtime.writing.journal_writer import JournalWriter
from daews.store.checkpoints import Commit
from daews.store.database import Store
from daews.store.journal import kafka_offsets
from daews.store.journal.kafka_offsets import FencedError
from daews.store.maintenance import backup
from daews.store.status import register

START = 30_000_000 * MINUTE
STEP = 10 * SECOND
KEYS = {"name": "m", "timestamp": "time", "window": "1m", "features": {"x": "numeric"}, "encoders": "off"}


class Reading:
    """Stands where the threads of a topic's reader and the supervisor do. `logs` are the partitions."""

    def __init__(self, store, model):
        self.store, self.now, self.topic_id = store, START, "first"
        self.logs, self.first = [[], []], {}
        (self.topic,) = topics_of([model])
        register(store, {"m", self.topic.journal})
        self.cache = MetricsCache(store)
        self.cache.track({"m", self.topic.journal})
        self.cache.kafka.topics = [self.topic]
        self.journal_writer = JournalWriter(store, self.cache, 1 << 30)
        self.writer, self.tracker = BatchWriter(self.topic, self.journal_writer), LagTracker(store)
        self.processor = None

    @property
    def key(self):
        return self.topic.key(self.topic_id)

    @property
    def status(self):
        self.cache.refresh()
        return self.cache.statuses[self.topic.journal]

    @property
    def minutes_closed(self):
        return ((self.status.closed_until or START) - START) // MINUTE

    def offsets(self):
        with self.store.reading() as connection:
            return {
                number: each.next_offset for number, each in kafka_offsets.read(connection, self.key).items()
            }

    def gauge(self, metric):
        self.cache.refresh()
        return next(
            (each.value for each in self.cache.kafka.samples(self.now) if each.metric is metric), None
        )

    def produce(self, partition, age=0):
        self.logs[partition] += [json.dumps({"time": (self.now - age) // SECOND, "x": 1}).encode()] * 15

    def check(self, out_of_range=frozenset()):
        self.cache.refresh()
        ends = dict(enumerate(map(len, self.logs)))
        found = BrokerOffsets(self.now, self.topic_id, dict.fromkeys(ends, 0) | self.first, ends)
        self.tracker.record(self.topic, found, self.cache.kafka.partitions(self.key), out_of_range)

    def consume(self, partition, offsets=None, most=None):
        offsets = offsets or self.offsets()
        if values := self.logs[partition][offsets[partition] :][:most]:
            numbers = np.arange(len(values))
            batch = Messages(values, 0 * numbers + partition, offsets[partition] + numbers, 0 * numbers)
            self.writer.write(self.key, batch, offsets, batch.ends(), None)

    def run(self, minutes, produced=(), consumed=(), checked=True, age=0, most=None):
        if self.processor is None:
            self.processor = WindowProcessor(self.store, self.topic.model)
            self.processor.start()
        for _ in range(minutes * MINUTE // STEP):
            self.now += STEP // 2
            for partition in produced:
                self.produce(partition, age)
            for partition in consumed:
                self.consume(partition, most=most)
            self.now += STEP // 2
            if checked:
                self.check()
            while self.processor.advance(self.status.last_entry, self.now, [], self.cache.kafka.of("m")):
                pass


@pytest.fixture
def reading_of(tmp_path, monkeypatch):
    with closing(Store(f"sqlite:///{tmp_path}/daews.db")) as store:

        def reading_of(keys, **kafka):
            reading = Reading(store, model_from(keys | {"source": {"kafka": {"brokers": "a:1", **kafka}}}))
            monkeypatch.setattr(clock, "now", lambda: reading.now)
            reading.check()
            return reading

        yield reading_of


@pytest.fixture
def reading(reading_of):
    return reading_of(KEYS, topic="rows")


def test_a_lagging_partition_holds_its_windows_open_and_lets_them_go_as_it_catches_up(reading):
    reading.run(2, produced=(0, 1), consumed=(0, 1))
    reading.run(4, produced=(0, 1), consumed=(0,))
    assert reading.minutes_closed == 1
    assert (reading.gauge(catalog.KAFKA_LAG_MESSAGES), reading.gauge(catalog.KAFKA_LAG_SECONDS)) == (360, 240)
    reading.run(2, produced=(0, 1), consumed=(0, 1), most=30)
    assert reading.gauge(catalog.KAFKA_LAG_SECONDS) == 120
    assert 3 <= reading.minutes_closed <= 5
    reading.run(3, produced=(0, 1), consumed=(0, 1))
    assert (reading.minutes_closed, reading.gauge(catalog.KAFKA_LAG_SECONDS)) == (10, 0)


def test_an_idle_partition_holds_nothing_and_a_silent_topic_closes_empty_windows(reading):
    reading.run(3, produced=(0,), consumed=(0,))
    assert reading.minutes_closed == 2
    reading.run(3)
    assert reading.minutes_closed == 5


@pytest.mark.parametrize("age", [0, 2 * MINUTE])
def test_while_the_brokers_are_away_silence_closes_nothing_and_the_lag_is_unknown(reading, age):
    reading.run(4, produced=(0, 1), consumed=(0, 1), age=age)
    reading.run(8, produced=(0, 1), checked=False, age=age)
    assert reading.minutes_closed == 3 - age // MINUTE
    assert (reading.gauge(catalog.KAFKA_UP), reading.gauge(catalog.KAFKA_LAG_MESSAGES)) == (0, None)


def test_a_stale_owner_writes_nothing(reading):
    reading.produce(0)
    stale = reading.offsets()
    reading.consume(0, most=5)
    with pytest.raises(FencedError):
        reading.consume(0, stale)
    assert (reading.status.accepted, reading.offsets()[0]) == (5, 5)


def test_a_full_journal_moves_no_offset(reading, monkeypatch):
    monkeypatch.setattr("daews.runtime.kafka.batches.CATCH_UP_BYTES", 0)
    reading.produce(0)
    reading.consume(0, most=5)
    reading.journal_writer.max_journal_bytes = 1
    with pytest.raises(BacklogError):
        reading.consume(0)
    assert reading.offsets()[0] == 5


def test_a_message_beyond_a_limit_costs_only_itself(reading, monkeypatch):
    monkeypatch.setattr("daews.ingest.protocols.kafka.MAX_ROWS", 100)
    reading.produce(0)
    reading.logs[0].append(json.dumps([{"x": 1}] * 101).encode())
    reading.produce(0)
    reading.consume(0)
    assert (reading.status.accepted, reading.status.rejected) == (30, {"too_long": 1})
    assert reading.offsets()[0] == 31


def test_what_retention_took_is_counted_once_and_passed_over(reading):
    reading.produce(0)
    reading.consume(0, most=4)
    reading.first[0] = 10
    reading.run(1, consumed=())
    reading.consume(0)
    assert (reading.gauge(catalog.KAFKA_LOST), reading.status.accepted) == (6, 9)
    assert reading.gauge(catalog.KAFKA_LAST_LOSS) == (START + STEP) // SECOND


def test_a_log_that_was_cut_is_followed_only_once_a_broker_refuses_the_offset(reading):
    reading.produce(0)
    reading.consume(0)
    del reading.logs[0][10:]
    reading.run(1)
    assert reading.offsets()[0] == 15
    reading.check(out_of_range={0})
    assert reading.offsets()[0] == 10


def test_an_added_partition_is_read_from_its_beginning_and_holds_windows_until_then(reading):
    reading.run(2, produced=(0,), consumed=(0,))
    reading.logs.append([])
    reading.run(3, produced=(0, 2), consumed=(0,))
    assert (reading.offsets()[2], reading.minutes_closed) == (0, 1)


def test_a_backup_has_the_offsets_of_its_own_rows(reading, tmp_path):
    reading.produce(0)
    reading.consume(0, most=5)
    file = io.BytesIO()
    with backup.copied(reading.store, tmp_path) as copy:
        backup.pack(copy, file)
    reading.consume(0)
    file.seek(0)
    with backup.unpacked(file, tmp_path) as copy:
        restored = Reading(copy, reading.topic.model)
        restored.logs = reading.logs
        assert restored.status.accepted == 5
        restored.consume(0)
        assert restored.status.accepted == 15


def test_labels_count_as_complete_only_as_far_as_their_topic_was_read(reading_of):
    outcomes = {"id": "id", "prediction": {"column": "p", "task": "binary"}, "label": "y"}
    reading = reading_of(KEYS | outcomes, labels_topic="labels")
    (layer,) = (each for each in layers_of(reading.topic.model) if each.model.name == reading.topic.journal)
    source = ForwardedWindows(reading.store, layer, reading.status)

    def sent_until():
        reading.now += MINUTE
        reading.check()
        last_entry, source.progress = reading.status.last_entry, reading.cache.kafka.of(layer.model.name)
        return source.read(last_entry, reading.now, lambda: 1, Commit()).sent_until

    reading.logs[1].append(b'{"id": 1, "label": 1}')
    assert sent_until() == START
    reading.consume(1)
    assert sent_until() == reading.now
    assert reading.cache.kafka.of("m") is None
