"""How far each Kafka partition has been read into a journal.

An offset moves in the transaction that appends its rows, and only from the value at which the reader began.
So of two replicas that both believe that they own a partition, only one can write any message.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from daews.store.database import Store, replace_rows
from daews.store.schema.tables import kafka_partitions, models


class FencedError(Exception):
    """The messages may not be the ones that follow the stored offsets."""


class TopicKey(NamedTuple):
    model: str  # The model or layer whose journal takes the topic.
    topic: str
    topic_id: str  # A topic that is made again under its old name gets another.


@dataclass
class Partition:
    """One row of `daews_kafka_partitions`. Times are by the host's clock, except for `reached`."""

    model: str
    topic: str
    topic_id: str
    number: int
    next_offset: int
    end_offset: int
    found_at: int
    checked_at: int  # When a broker last gave the end offset.
    caught_up_at: int | None = None  # Every message from before then is in the journal.
    read_at: int | None = None  # When it last gave rows.
    reached: int | None = None  # The event time up to which its rows are in the journal.
    lost: int = 0  # Messages that the broker deleted before they were read.
    lost_at: int | None = None

    def reach(self, event_time: int) -> None:
        self.reached = event_time if self.reached is None else max(self.reached, event_time)


class Advance(NamedTuple):
    """What one batch has read of one partition."""

    first_offset: int
    next_offset: int
    reached: int | None  # None if it gave no row.


def read(connection: sa.Connection, key: TopicKey) -> dict[int, Partition]:
    rows = connection.execute(kafka_partitions.select().filter_by(**key._asdict())).mappings()
    return {row["number"]: Partition(**row) for row in rows}


def read_topics(store: Store) -> dict[TopicKey, list[Partition]]:
    topics = defaultdict(list)
    with store.reading() as connection:
        for row in connection.execute(kafka_partitions.select()).mappings():
            topics[TopicKey(row["model"], row["topic"], row["topic_id"])].append(Partition(**row))
    return dict(topics)


def is_known(connection: sa.Connection, key: TopicKey) -> bool:
    """Whether this topic, or an earlier one of its name, has offsets."""
    query = sa.select(kafka_partitions.c.number).filter_by(model=key.model, topic=key.topic)
    return connection.scalar(query.limit(1)) is not None


def lock(connection: sa.Connection, key: TopicKey) -> None:
    """Takes the lock that an append to the journal holds."""
    connection.execute(sa.select(models.c.number).filter_by(name=key.model).with_for_update())


def write(connection: sa.Connection, partitions: Sequence[Partition]) -> None:
    """Stores partitions that were read under the lock."""
    replace_rows(connection, kafka_partitions, list(map(vars, partitions)))


def advance(connection: sa.Connection, key: TopicKey, advances: Mapping[int, Advance], now: int) -> None:
    """Moves offsets, under the lock. Raises FencedError."""
    stored = read(connection, key)
    for number, (first_offset, next_offset, reached) in advances.items():
        partition = stored.get(number)
        if partition is None or partition.next_offset != first_offset:
            raise FencedError
        partition.next_offset = next_offset
        if reached is not None:
            partition.read_at = now
            partition.reach(reached)
    write(connection, [stored[number] for number in advances])
