"""What the stored offsets say of each topic: how far windows may close, and its metrics."""

from collections.abc import Iterator, Mapping, Sequence

from daews.config.durations import SECOND
from daews.layers.interface import parent_of
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.runtime.kafka.topics import LONGEST_CHECK_INTERVAL, Topic
from daews.store.journal.kafka_offsets import Partition, TopicKey
from daews.windows.schedules.watermark import SourceProgress

_UNKNOWN_AFTER = 6 * LONGEST_CHECK_INTERVAL  # without an answer from a broker


class KafkaProgress:
    """Attributes are replaced, never changed in place, so any thread may read them."""

    def __init__(self) -> None:
        self.topics: Sequence[Topic] = ()
        self.stored: Mapping[TopicKey, list[Partition]] = {}

    def partitions(self, key: TopicKey) -> list[Partition]:
        return self.stored.get(key, [])

    def of(self, name: str) -> SourceProgress | None:
        """How far the topic has been read that feeds a model or layer, or None if there is no such topic."""
        own = [topic for topic in self.topics if topic.journal == name]
        of_rows = [topic for topic in self.topics if topic.journal == parent_of(name)]
        return next((_progress(self._current(topic)) for topic in own or of_rows), None)

    def samples(self, now: int) -> Iterator[Sample]:
        for topic in self.topics:
            labels = topic.model.name, "labels" if topic.has_labels else "rows"
            partitions = self._current(topic)
            is_up = bool(partitions) and all(now - each.checked_at < _UNKNOWN_AFTER for each in partitions)
            yield Sample(catalog.KAFKA_UP, labels, is_up)
            ever = [each for version in self._versions(topic) for each in version]
            yield Sample(catalog.KAFKA_LOST, labels, sum(each.lost for each in ever))
            if lost_at := max((each.lost_at or 0 for each in ever), default=0):
                yield Sample(catalog.KAFKA_LAST_LOSS, labels, lost_at // SECOND)
            if is_up:
                messages = sum(max(each.end_offset - each.next_offset, 0) for each in partitions)
                yield Sample(catalog.KAFKA_LAG_MESSAGES, labels, messages)
                lag = max(each.checked_at - (each.caught_up_at or each.found_at) for each in partitions)
                yield Sample(catalog.KAFKA_LAG_SECONDS, labels, max(round(lag / SECOND), 0))

    def _versions(self, topic: Topic) -> list[list[Partition]]:
        """The partitions of each topic that has had this name."""
        return [found for key, found in self.stored.items() if key == topic.key(key.topic_id)]

    def _current(self, topic: Topic) -> list[Partition]:
        return max(self._versions(topic), key=lambda found: max(p.checked_at for p in found), default=[])


def _progress(partitions: Sequence[Partition]) -> SourceProgress:
    reached = _least([each.reached for each in partitions])
    caught_up_at = _least([each.caught_up_at for each in partitions])
    is_quiet = all((each.read_at or 0) <= (caught_up_at or 0) for each in partitions)
    return SourceProgress(reached, caught_up_at, is_quiet)


def _least(times: Sequence[int | None]) -> int | None:
    """None if any of them is unknown."""
    known = [time for time in times if time is not None]
    return min(known) if known and len(known) == len(times) else None
