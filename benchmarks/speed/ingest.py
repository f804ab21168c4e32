"""Five million rows of 30 features with UUIDs, as JSON in batches of 1,000, beside whylogs in process.

Each is on disk before its answer. The sidecar's time runs until all 50 windows of 20 cohorts are scored.
whylogs profiles a data frame that is in memory already, at the batch size that suits it best.
"""

import sys
import time
from collections.abc import Iterator

from benchmarks.speed import load
from benchmarks.speed.measuring import cpu_seconds, mebibytes
from benchmarks.speed.peers import number_from, peer
from benchmarks.speed.served import rows, served

EACH, CONNECTIONS = 100_000, 4
WHYLOGS = """
import time, numpy as np, pandas as pd, whylogs
rates = []
for rows in (1000, 10_000, 100_000, 100_000, 300_000):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 30))).add_prefix("x")
    start = time.process_time(); whylogs.log(table); rates.append(rows / (time.process_time() - start))
print(max(rates))
"""


def requests(windows: int) -> Iterator[bytes]:
    for first in range(0, windows * EACH, 10_000):
        part = rows(first * load.MINUTE / EACH, 10_000 * load.MINUTE / EACH, 10_000)
        yield from load.in_batches(load.with_ids(part))


if __name__ == "__main__":
    windows = int(sys.argv[1]) if sys.argv[1:] else 50
    with served(load.past(), id="id") as sidecar, load.on_first_core():
        pid = sidecar.process.pid
        before, start = cpu_seconds(pid), time.monotonic()
        load.fire(sidecar.port, requests(windows), CONNECTIONS)
        later = load.close_through(sidecar, windows, EACH)
        seconds, wall, memory = cpu_seconds(pid) - before, time.monotonic() - start, mebibytes(pid)
        load.check_scored(sidecar, windows * EACH, EACH, later)
    ours = windows * EACH / seconds
    print(
        f"daews: {ours:,.0f} rows a second of CPU, {windows * EACH / wall:,.0f} by the clock; {memory} MiB",
        flush=True,
    )
    theirs = number_from(peer("whylogs", WHYLOGS))
    print(f"whylogs: {theirs:,.0f} rows a second of CPU; daews is {ours / theirs:.1f} times as fast")
