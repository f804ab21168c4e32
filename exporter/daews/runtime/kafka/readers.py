"""Runs a reader for each topic of the config, and changes them over on a reload."""

import asyncio
import time
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING

from daews.config.schema import Model
from daews.errors import InputError
from daews.runtime.kafka.topics import topics_of
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.writing.journal_writer import JournalWriter
from daews.store.database import Store

if TYPE_CHECKING:
    from daews.runtime.kafka.reader import TopicReader

_LEAVING_SECONDS = 5

Readers = Mapping[str, "TopicReader"]  # by journal


class KafkaReaders:
    def __init__(self, store: Store, metrics_cache: MetricsCache, journal_writer: JournalWriter) -> None:
        self._parts = store, metrics_cache, journal_writer
        self._running: Readers = {}

    def prepare(self, models: Iterable[Model]) -> Readers:
        """Returns the readers of a config, which have yet to start. Raises InputError."""
        topics = topics_of(models)
        if not topics:
            return {}
        if not find_spec("confluent_kafka"):
            raise InputError(
                f"model {topics[0].model.name}: source.kafka needs confluent-kafka; "
                "install daews with the extra `kafka`"
            )
        from daews.runtime.kafka.reader import TopicReader

        return {topic.journal: TopicReader(topic, *self._parts) for topic in topics}

    def adopt(self, prepared: Readers, loop: asyncio.AbstractEventLoop) -> None:
        """A reader whose `source` is unchanged stays in its group, so that a reload rebalances nothing."""
        replaced, running = dict(self._running), dict(prepared)
        for journal, reader in prepared.items():
            if journal in replaced and replaced[journal].topic.kafka == reader.topic.kafka:
                running[journal] = replaced.pop(journal)
                running[journal].batch_writer = reader.batch_writer
            else:
                reader.start(loop)
        for reader in replaced.values():
            reader.stop()
        self._running = running

    def stop(self) -> None:
        """Call it off the event loop, which must go on meanwhile."""
        for reader in self._running.values():
            reader.stop()
        deadline = time.monotonic() + _LEAVING_SECONDS
        for reader in self._running.values():
            reader.join(deadline)
