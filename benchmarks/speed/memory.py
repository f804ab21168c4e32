"""The sidecar's resident memory at 20 cohorts x 30 features: at more traffic, and after many windows.

The reference has 300,000 rows in 300 windows of a minute. Rows are dated in the past, so that windows close
as fast as they are sent. So each stage gives the highest of the readings taken while the sidecar catches up,
and a reading once it is at rest. Part of the latter is the code of libraries, which the system can reclaim.
"""

import sys
import time
from pathlib import Path

from benchmarks.speed.measuring import cpu_seconds, mebibytes
from benchmarks.speed.served import rows, send, served
from support.sidecar import Sidecar

MINUTE = 60
SETTLING_SECONDS = 3  # the sidecar returns freed memory once a second


def play(sidecar: Sidecar, first: int, count: int, each: int, together: int = 1) -> str:
    highest = 0
    for window in range(first, first + count, together):
        send(sidecar, rows(window * MINUTE, together * MINUTE, together * each))
        if (window - first) // together % 10 == 9:
            sidecar.wait_for("daews_windows_closed_total", window - 2 * together - 20)
            highest = max(highest, mebibytes(sidecar.process.pid))
    sidecar.wait_for("daews_windows_closed_total", first + count - 2)
    time.sleep(SETTLING_SECONDS)
    pid = sidecar.process.pid
    return (
        f"{mebibytes(pid)} MiB at rest, {mebibytes(pid, 'RssFile')} of them code; {highest} while catching up"
    )


def store_mebibytes(sidecar: Sidecar) -> float:
    folder = Path(sidecar.process.args[3]).parent
    return sum(path.stat().st_size for path in folder.glob("daews.db*")) / 2**20


if __name__ == "__main__":
    many = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with served(rows(-300 * MINUTE, 300 * MINUTE, 300_000)) as sidecar:
        pid = sidecar.process.pid
        print(f"after the first start: {mebibytes(pid)} MiB")
        print(f"1,000 rows a window: {play(sidecar, 0, 60, 1000)}")
        print(f"10,000 rows a window: {play(sidecar, 60, 40, 10_000)}", flush=True)
        play(sidecar, 100, 400, 400, together=10)
        early = store_mebibytes(sidecar)
        play(sidecar, 500, many, 400, together=10)
        print(f"after {many:,} more windows: {play(sidecar, 500 + many, 30, 1000)}")
        print(f"store: {early:.0f} MiB after 500 windows, and {store_mebibytes(sidecar):.0f} MiB at the end")
        sidecar.stop()
        sidecar.start()
        print(
            f"restart: {cpu_seconds(sidecar.process.pid):.1f} s of CPU, {mebibytes(sidecar.process.pid)} MiB"
        )
