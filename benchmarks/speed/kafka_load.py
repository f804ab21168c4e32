"""Feeds a sidecar through librdkafka's test cluster, which runs in the benchmark's own process."""

from collections.abc import Iterable
from contextlib import closing

import polars as pl

from benchmarks.speed import load
from support.kafka import Cluster
from support.sidecar import Sidecar

TOPIC, PARTITIONS = "rows", 12
_MOST_UNREAD = 80_000  # rows; the test cluster keeps only 5 MiB of each partition


def source_of(cluster: Cluster) -> dict[str, object]:
    """Creates the topic, and gives a model's `source`."""
    cluster.create_topic(TOPIC, PARTITIONS)
    return {"kafka": {"brokers": cluster.address, "topic": TOPIC, "start": "earliest"}}


def produce(cluster: Cluster, sidecar: Sidecar, tables: Iterable[pl.DataFrame]) -> None:
    """Sends one message for each row, to the partitions in turn, and waits until all are stored."""
    sent = 0
    with closing(cluster.producer(**{"linger.ms": 100})) as producer:
        for table in tables:
            load.wait_for(sidecar, "daews_rows_accepted_total", sent + len(table) - _MOST_UNREAD)
            for number, line in enumerate(table.write_ndjson().encode().splitlines()):
                producer.produce(TOPIC, line, partition=number % PARTITIONS)
            producer.flush()
            sent += len(table)
    load.wait_for(sidecar, "daews_rows_accepted_total", sent)
