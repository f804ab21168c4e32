"""The sidecar's resident memory at 20 cohorts x 30 features: at more traffic, and after many windows.

The reference has 300,000 rows in 300 windows of a minute. Rows are dated in the past, so that windows close
as fast as they are sent. Each figure is the highest of the readings taken after each scrape.
"""

import sys
from pathlib import Path

from benchmarks.speed.measuring import cpu_seconds, mebibytes
from benchmarks.speed.served import rows, send, served
from support.sidecar import Sidecar

MINUTE = 60


def play(sidecar: Sidecar, first: int, count: int, each: int, together: int = 1) -> int:
    highest = 0
    for window in range(first, first + count, together):
        send(sidecar, rows(window * MINUTE, together * MINUTE, together * each))
        if (window - first) // together % 10 == 9:
            sidecar.wait_for("daews_windows_closed_total", window - 2 * together - 20)
            highest = max(highest, mebibytes(sidecar.process.pid))
    return highest


def store_mebibytes(sidecar: Sidecar) -> float:
    folder = Path(sidecar.process.args[3]).parent
    return sum(path.stat().st_size for path in folder.glob("daews.db*")) / 2**20


if __name__ == "__main__":
    many = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with served(rows(-300 * MINUTE, 300 * MINUTE, 300_000)) as sidecar:
        pid = sidecar.process.pid
        print(f"first start: {cpu_seconds(pid):.1f} s of CPU, peak {mebibytes(pid, 'VmHWM')} MiB")
        print(f"1,000 rows a window: {play(sidecar, 0, 60, 1000)} MiB")
        print(f"10,000 rows a window: {play(sidecar, 60, 40, 10_000)} MiB", flush=True)
        play(sidecar, 100, 400, 400, together=10)
        early = store_mebibytes(sidecar)
        play(sidecar, 500, many, 400, together=10)
        print(f"after {many:,} more windows: {play(sidecar, 500 + many, 30, 1000)} MiB")
        print(f"store: {early:.0f} MiB after 500 windows, and {store_mebibytes(sidecar):.0f} MiB at the end")
        sidecar.stop()
        sidecar.start()
        print(
            f"restart: {cpu_seconds(sidecar.process.pid):.1f} s of CPU, {mebibytes(sidecar.process.pid)} MiB"
        )
