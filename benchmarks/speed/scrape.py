"""The latency of /metrics at 5,000 series: idle, and while the sidecar's one core ingests and closes windows.

Batches of 1,000 rows come from another process, first at 10,000 rows a second, and then as fast as they are
taken. A window has 20,000 rows.
"""

import itertools
import multiprocessing
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.speed import load
from benchmarks.speed.served import rows, served

COHORTS, EACH, SECONDS, PAUSE = 14, 20_000, 12, 0.007


def ingest(port: int, first: int, rate: float) -> None:
    def paced() -> Iterator[bytes]:
        start, sent = time.monotonic(), 0
        for window in itertools.count(first):
            for each in load.in_batches(rows(window * load.MINUTE, load.MINUTE, EACH, cohorts=COHORTS)):
                time.sleep(max(start + sent / rate - time.monotonic(), 0))
                if time.monotonic() > start + SECONDS + 3:
                    return
                sent += 1000
                yield each

    load.fire(port, paced(), 2)


def scrapes(port: int) -> np.ndarray:
    """Returns the median and the 99th percentile of a scrape's time, in milliseconds."""
    end = time.monotonic() + SECONDS
    requests = itertools.takewhile(
        lambda _: time.monotonic() < end, itertools.repeat(load.request("/metrics"))
    )
    return 1000 * np.percentile(load.fire(port, requests, pause=PAUSE), [50, 99])


if __name__ == "__main__":
    with served(load.past(EACH // 4, 30, cohorts=COHORTS)) as sidecar, load.on_first_core():
        load.fire(sidecar.port, load.in_batches(rows(0, 8 * load.MINUTE, 8 * EACH, cohorts=COHORTS)))
        load.close_through(sidecar, 8, EACH, cohorts=COHORTS)
        print(f"{len(sidecar.series()):,} series")
        idle = scrapes(sidecar.port)
        print(f"idle: median {idle[0]:.2f} ms, p99 {idle[1]:.2f} ms", flush=True)
        for name, rate in (("10,000 rows a second", 10_000), ("flat out", np.inf)):
            closed = int(load.reading(sidecar, "daews_windows_closed_total"))
            sender = multiprocessing.get_context("spawn").Process(
                target=ingest, args=(sidecar.port, closed + 3, rate)
            )
            sender.start()
            load.wait_for(
                sidecar, "daews_rows_accepted_total", load.reading(sidecar, "daews_rows_accepted_total") + 1
            )
            busy = scrapes(sidecar.port)
            closed = int(load.reading(sidecar, "daews_windows_closed_total")) - closed
            sender.join()
            if sender.exitcode or not closed:
                raise RuntimeError("the sidecar was not both ingesting and closing")
            print(
                f"{name}, {closed} windows closed: median {busy[0]:.2f} ms, p99 {busy[1]:.2f} ms, "
                f"{busy[1] / idle[1]:.1f} times idle",
                flush=True,
            )
