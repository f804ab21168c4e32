"""Five million rows of 30 features with UUIDs, beside whylogs in process.

They come as JSON in requests of 1,000, as Arrow in requests of 10,000, and as one Kafka message each. All are
made durable.
The sidecar's time runs until all 50 windows of 20 cohorts are scored.
whylogs profiles a data frame that is in memory already, at the batch size that suits it best.
"""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain

import polars as pl

from benchmarks.speed import kafka_load, load
from benchmarks.speed.measuring import cpu_seconds, mebibytes
from benchmarks.speed.peers import number_from, peer
from benchmarks.speed.served import rows, served
from support.kafka import Cluster
from support.sidecar import Sidecar

EACH, CONNECTIONS = 100_000, 4
WHYLOGS = """
import time, numpy as np, pandas as pd, whylogs
rates = []
for rows in (1000, 10_000, 100_000, 100_000, 300_000):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 30))).add_prefix("x")
    start = time.process_time(); whylogs.log(table); rates.append(rows / (time.process_time() - start))
print(max(rates))
"""


def tables(windows: int) -> Iterator[pl.DataFrame]:
    for first in range(0, windows * EACH, 10_000):
        yield load.with_ids(rows(first * load.MINUTE / EACH, 10_000 * load.MINUTE / EACH, 10_000))


def measure(
    name: str, windows: int, send: Callable[[Sidecar, Iterable[pl.DataFrame]], object], **keys
) -> float:
    """Returns the rows that a sidecar with these keys stores and scores in a second of its CPU."""
    later = load.closing_rows(windows, EACH)
    with served(load.past(), id="id", **keys) as sidecar, load.on_first_core():
        pid = sidecar.process.pid
        before, start = cpu_seconds(pid), time.monotonic()
        send(sidecar, chain(tables(windows), [later]))
        load.wait_for(sidecar, "daews_windows_closed_total", windows)
        seconds, wall, memory = cpu_seconds(pid) - before, time.monotonic() - start, mebibytes(pid)
        load.check_scored(sidecar, windows * EACH, EACH, len(later))
    rate = windows * EACH / seconds
    by_clock = windows * EACH / wall
    print(f"{name}: {rate:,.0f} rows a second of CPU, {by_clock:,.0f} by the clock; {memory} MiB", flush=True)
    return rate


def post_json(sidecar: Sidecar, parts: Iterable[pl.DataFrame]) -> None:
    load.fire(sidecar.port, chain.from_iterable(map(load.in_batches, parts)), CONNECTIONS)


def post_arrow(sidecar: Sidecar, parts: Iterable[pl.DataFrame]) -> None:
    headers = {"Content-Type": "application/vnd.apache.arrow.stream"}
    bodies = (part.write_ipc_stream(None).getvalue() for part in parts)
    load.fire(sidecar.port, (load.request(load.ROWS_PATH, body, headers) for body in bodies), CONNECTIONS)


if __name__ == "__main__":
    windows = int(sys.argv[1]) if sys.argv[1:] else 50
    ours = {"JSON": measure("JSON", windows, post_json), "Arrow": measure("Arrow", windows, post_arrow)}
    with load.on_first_core():
        cluster = Cluster()
    with closing(cluster):
        source = kafka_load.source_of(cluster)
        ours["Kafka"] = measure("Kafka", windows, partial(kafka_load.produce, cluster), source=source)
    theirs = number_from(peer("whylogs", WHYLOGS))
    ratios = ", ".join(f"{name} {rate / theirs:.1f}" for name, rate in ours.items())
    print(f"whylogs: {theirs:,.0f} rows a second of CPU; daews is so many times as fast: {ratios}")
