"""The sidecar's memory and CPU under steady traffic, from which the chart's resources are set. Linux only.

One model on SQLite with the chart's two threads: windows of 10 s, a reference of 300,000 rows in 300 windows,
ten JSON requests a second for a minute, and a scrape every 15 s.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import yaml
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.speed.measuring import DAEWS, THIS_CHECKOUT, cpu_seconds, mebibytes
from daews.stack.programs import free_address

WORKLOADS = [(10, 5, 100), (20, 20, 1000), (50, 100, 5000)]  # features, cohorts, rows a second
SECONDS, REFERENCE_ROWS = 60, 300_000
RNG = np.random.default_rng(0)


def rows(count: int, features: int, cohorts: int) -> pl.DataFrame:
    numbers = {f"x{number}": RNG.normal(size=count).round(4) for number in range(features)}
    return pl.DataFrame({"site": RNG.integers(cohorts, size=count).astype(str), **numbers})


def write_project(folder: Path, features: int, cohorts: int) -> None:
    times = 1_700_000_000 + np.arange(REFERENCE_ROWS) // 100
    reference = rows(REFERENCE_ROWS, features, cohorts)
    reference.with_columns(time=times).write_parquet(folder / "reference.parquet")
    model = {"name": "m", "reference": "reference.parquet", "timestamp": "time", "window": "10s"}
    watched = {"cohorts": ["site"], "features": dict.fromkeys(reference.columns[1:], "numeric")}
    (folder / "daews.yaml").write_text(yaml.safe_dump({"models": [model | watched]}))


def measure(process: subprocess.Popen[bytes], http: httpx.Client, body: str) -> str:
    while process.poll() is None:
        with suppress(httpx.TransportError):
            http.get("/readyz").raise_for_status()
            break
        time.sleep(0.2)
    else:
        sys.exit("the sidecar did not start")
    start_cpu, began, resident = cpu_seconds(process.pid), time.monotonic(), 0
    for tick in range(1, 10 * SECONDS + 1):
        http.post("/api/v1/models/m/rows", content=body).raise_for_status()
        if tick % 150 == 0:
            scrape = http.get("/metrics").text
        resident = max(resident, mebibytes(process.pid, "VmRSS"))
        time.sleep(max(0.0, began + tick / 10 - time.monotonic()))
    elapsed = time.monotonic() - began
    samples = [sample for family in text_string_to_metric_families(scrape) for sample in family.samples]
    if not any(sample.name == "daews_window_score" for sample in samples):
        sys.exit("no window was scored")
    return (
        f"start {start_cpu:.0f} CPU s, peak {mebibytes(process.pid, 'VmHWM')} MiB; running {resident} MiB, "
        f"{1000 * (cpu_seconds(process.pid) - start_cpu) / elapsed:.0f}m CPU over {elapsed:.0f} s, "
        f"{len(samples)} series"
    )


def main() -> None:
    for features, cohorts, rate in WORKLOADS:
        host, port = free_address().split(":")
        options = {"base_url": f"http://{host}:{port}", "headers": {"Content-Type": "application/json"}}
        with (
            tempfile.TemporaryDirectory() as folder,
            httpx.Client(timeout=60, trust_env=False, **options) as http,
        ):
            write_project(Path(folder), features, cohorts)
            command = [DAEWS, "serve", "--port", port]
            env = THIS_CHECKOUT | {"POLARS_MAX_THREADS": "2", "OMP_NUM_THREADS": "2"}
            with subprocess.Popen(command, cwd=folder, env=env) as process:
                try:
                    result = measure(process, http, rows(rate // 10, features, cohorts).write_json())
                finally:
                    process.kill()
        print(f"{features} features, {cohorts} cohorts, {rate} rows/s: {result}", flush=True)


if __name__ == "__main__":
    main()
