"""Compares a topic's end offsets with the stored ones, which tells an idle partition from a lagging one.

It asks about every partition, whoever owns it, so the lag stays true while the group is rebalancing or stuck.
"""

import logging
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from daews.runtime.kafka.topics import Topic
from daews.store.database import Store
from daews.store.journal import kafka_offsets
from daews.store.journal.kafka_offsets import Partition

_MOST_CHECKS = 64  # that are remembered; older ones are thinned

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BrokerOffsets:
    """What the brokers said of a topic, when asked at `at`."""

    at: int
    topic_id: str  # Empty if the brokers give none.
    first: Mapping[int, int]  # by partition
    end: Mapping[int, int]


@dataclass(frozen=True)
class _Check:
    offsets: BrokerOffsets
    reached: int | None  # The latest event time that any partition had reached before it.


class LagTracker:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._checks: list[_Check] = []  # oldest first
        self.topic_was_missing = False

    def record(
        self, topic: Topic, offsets: BrokerOffsets, before: Sequence[Partition], out_of_range: Set[int]
    ) -> None:
        """Stores a check, unless another replica just has.

        `before` are the partitions as they were stored before the brokers were asked, and `out_of_range`
        are those whose stored offset a broker had refused by then.
        """
        self._remember(offsets, before)
        is_fresh = all(abs(offsets.at - each.checked_at) < topic.check_interval / 2 for each in before)
        if is_fresh and len(before) >= len(offsets.end) and not out_of_range:
            return
        key = topic.key(offsets.topic_id)
        refused = {each.number: each.next_offset for each in before if each.number in out_of_range}
        with self._store.writing() as connection:
            kafka_offsets.lock(connection, key)
            stored = kafka_offsets.read(connection, key)
            # All of a partition or a topic that appears later is news.
            is_new = not (self.topic_was_missing or stored or kafka_offsets.is_known(connection, key))
            start = offsets.end if is_new and topic.kafka.start == "latest" else offsets.first
            for number, end in offsets.end.items():
                if number not in stored:
                    stored[number] = Partition(*key, number, start[number], end, offsets.at, offsets.at)
                partition = stored[number]
                partition.end_offset, partition.checked_at = end, offsets.at
                _move_into_range(topic, partition, offsets, refused.get(number) == partition.next_offset)
                self._note_catching_up(partition)
            kafka_offsets.write(connection, list(stored.values()))

    def _remember(self, offsets: BrokerOffsets, before: Sequence[Partition]) -> None:
        checks = [check for check in self._checks if check.offsets.topic_id == offsets.topic_id]
        if len(checks) >= _MOST_CHECKS:
            gaps = [
                (checks[index + 1].offsets.at - checks[index - 1].offsets.at)
                / max(offsets.at - checks[index].offsets.at, 1)
                for index in range(1, len(checks) - 1)
            ]
            del checks[1 + gaps.index(min(gaps))]  # This keeps each gap a similar share of its age.
        reached = max((each.reached for each in before if each.reached is not None), default=None)
        self._checks = [*checks, _Check(offsets, reached)]

    def _note_catching_up(self, partition: Partition) -> None:
        """A partition that has no message left from before a check is as far as any other was by then."""
        for check in reversed(self._checks):
            if check.offsets.end.get(partition.number, 0) <= partition.next_offset:
                if check is self._checks[-1] or check.offsets.at > (partition.caught_up_at or 0):
                    partition.caught_up_at = check.offsets.at
                if check.reached is not None:
                    partition.reach(check.reached)
                return


def _move_into_range(topic: Topic, partition: Partition, offsets: BrokerOffsets, was_refused: bool) -> None:
    first, end = offsets.first[partition.number], offsets.end[partition.number]
    if partition.next_offset < first:
        lost = first - partition.next_offset
        log.error("%s: partition %d deleted %d messages before they were read", topic, partition.number, lost)
        partition.lost += lost
        partition.next_offset, partition.lost_at = first, offsets.at
    elif was_refused and partition.next_offset > end:
        # Under the same id the log was cut, and what is left has been read. Without ids it was made again.
        partition.next_offset = end if offsets.topic_id else first
        message = "%s: partition %d now ends before its stored offset, and is read from %d"
        log.warning(message, topic, partition.number, partition.next_offset)
