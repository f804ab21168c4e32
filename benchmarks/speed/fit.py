"""A sidecar's first start with large references: its CPU time, and the peak of its memory with its child's.

Windows are a minute long. The memory is read every 20 ms, as the sidecar itself reads it to stop a fit.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.measuring import cpu_seconds, mebibytes
from benchmarks.speed.served import rows, sidecar_for
from support.sidecar import Sidecar

MINUTE, MOST_ROWS_IN_A_FILE = 60, 500_000
WORKLOADS = [  # features, cohorts, rows, windows
    (100, 200, 100_000, 192),
    (1000, 5, 20_000, 192),
    (30, 1000, 100_000, 192),
    (30, 20, 5_000_000, 500),
]


def write_reference(folder: Path, features: int, cohorts: int, count: int, windows: int) -> None:
    folder.mkdir()
    files = -(-count // MOST_ROWS_IN_A_FILE)
    seconds = windows * MINUTE / files
    for file in range(files):
        part = rows((file - files) * seconds, seconds, count // files, features, cohorts)
        sites = part["site"].gather(np.random.default_rng(file).permutation(part.height))
        part.with_columns(sites).write_parquet(folder / f"{file:03}.parquet")


def held(sidecar: Sidecar) -> int:
    """A child's libraries are the sidecar's, and count once."""
    try:
        return mebibytes(sidecar.process.pid) + sum(
            mebibytes(child, "RssAnon") for child in sidecar.children()
        )
    except (OSError, IndexError):  # the child has just ended
        return 0


def measure(features: int, cohorts: int, count: int, windows: int) -> str:
    with tempfile.TemporaryDirectory() as name:
        reference = Path(name) / "reference"
        write_reference(reference, features, cohorts, count, windows)
        sidecar = sidecar_for(
            reference, pl.scan_parquet(reference).collect_schema().names(), max_cohorts=1000
        )
        sidecar.launch()
        try:
            pid, peak = sidecar.process.pid, 0
            while "serving" not in sidecar.log and sidecar.process.poll() is None:
                peak = max(peak, held(sidecar))
                time.sleep(0.02)
            sidecar.wait_until_ready()
            if sidecar.value("daews_reference_version") != 1:
                sys.exit(f"the model was not fitted:\n{sidecar.log}")
            return (
                f"{cpu_seconds(pid, with_children=True):.0f} s of CPU, peak {peak} MiB "
                f"({mebibytes(pid, 'VmHWM')} in the sidecar alone), then {mebibytes(pid)} MiB"
            )
        finally:
            sidecar.kill()


if __name__ == "__main__":
    for workload in [tuple(map(int, sys.argv[1:]))] if sys.argv[1:] else WORKLOADS:
        print(
            "{:,} features, {:,} cohorts, {:,} rows in {} windows:".format(*workload),
            measure(*workload),
            flush=True,
        )
