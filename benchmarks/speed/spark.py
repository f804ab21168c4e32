"""`daews.spark.replay` of 50 million rows, on two executors against one.

Each executor is a process of its own with one core, and the driver has no further core. So the whole cluster
is pinned to as many cores as it has executors. `python -m benchmarks.speed.spark ROWS` runs another size.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import yaml

from benchmarks.speed.measuring import cpu_seconds, mebibytes

ROWS, REFERENCE_ROWS = 50_000_000, 500_000
HOURS, REFERENCE_HOURS, FILES, SITES = 72, 336, 48, 8
START, HOUR = 1_577_836_800_000_000, 3_600_000_000
NUMERIC = ["a", "b", "c", "d"]
MODEL = {
    "name": "fleet",
    "reference": "reference.parquet",
    "timestamp": "time",
    "window": "1h",
    "cohorts": ["site"],
    "features": dict.fromkeys(NUMERIC, "numeric") | {"mode": "categorical"},
}


def table(rows: int, first_hour: int, hours: int, seed: int) -> pl.DataFrame:
    """Rows in no order, so every file has some of every window. In the last day, one site has drifted."""
    rng = np.random.default_rng(seed)
    times, sites = (
        START + first_hour * HOUR + rng.integers(hours * HOUR, size=rows),
        rng.integers(SITES, size=rows),
    )
    columns = dict(zip(NUMERIC, rng.standard_normal((len(NUMERIC), rows)), strict=True))
    columns["a"] += (sites == 0) & (times >= START + (HOURS - 24) * HOUR)
    return pl.DataFrame(columns).with_columns(
        time=pl.Series(times).cast(pl.Datetime("us", "UTC")),
        site=pl.Series([f"site-{site}" for site in range(SITES)]).gather(sites),
        mode=pl.Series(["auto", "manual", "test"]).gather(rng.integers(3, size=rows)),
    )


def write_project(folder: Path, rows: int) -> None:
    (folder / "daews.yaml").write_text(yaml.safe_dump({"models": [MODEL]}))
    table(REFERENCE_ROWS, -REFERENCE_HOURS, REFERENCE_HOURS, FILES).write_parquet(
        folder / "reference.parquet"
    )
    (folder / "live").mkdir()
    for file in range(FILES):
        table(rows // FILES, 0, HOURS, file).write_parquet(
            folder / f"live/{file}.parquet", compression="snappy"
        )


def cpu_of_cluster(pid: int) -> float:
    """Returns the CPU seconds of a process and all its descendants, which live as long as the cluster."""
    children = (each.read_text().split() for each in Path(f"/proc/{pid}/task").glob("*/children"))
    return cpu_seconds(pid) + sum(cpu_of_cluster(int(child)) for each in children for child in each)


def measure(folder: Path, executors: int) -> dict:
    """Runs in a process of its own, which is the driver."""
    import pyspark

    import daews
    from support.spark import spark_session

    os.environ |= {
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_WORKER_DIR": str(folder / "work"),
    }
    # The driver's JVM, which here holds the master and the workers too, only plans and relays.
    settings = {
        "spark.driver.memory": "512m",
        "spark.driver.extraJavaOptions": "-XX:+UseSerialGC -XX:TieredStopAtLevel=1",
        "spark.executor.memory": "1g",
    }
    with spark_session(f"local-cluster[{executors},1,1024]", folder, settings) as session:
        # The cluster starts, and its Python workers load daews, before the clock does.
        session.range(0, 8, 1, 8).mapInArrow(load_daews, "id long").collect()
        frame, jvm = session.read.parquet(str(folder / "live")), session.sparkContext._gateway.proc.pid
        start, cpu, own, of_jvm = (
            time.monotonic(),
            cpu_of_cluster(os.getpid()),
            time.process_time(),
            cpu_seconds(jvm),
        )
        report = daews.spark.replay(frame, config=folder / "daews.yaml")
        return {
            "seconds": time.monotonic() - start,
            "cpu": cpu_of_cluster(os.getpid()) - cpu,
            "driver_cpu": time.process_time() - own + cpu_seconds(jvm) - of_jvm,
            "python": mebibytes(os.getpid(), "VmHWM"),
            "jvm": mebibytes(jvm, "VmHWM"),
            "rows": report.results[0].rows,
            "alerts": [alert["summary"] for alert in report.fired()],
        }


def load_daews(batches):
    import daews.spark  # noqa: F401

    yield from batches


def run_on(cores: list[int], folder: Path) -> dict:
    command = [sys.executable, "-m", "benchmarks.speed.spark", "--driver", folder]
    done = subprocess.run(
        command,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    found = json.loads(done.stdout.splitlines()[-1])
    print(
        f"{len(cores)} executor(s), {found['rows']:,} rows: {found['seconds']:.0f} s, "
        f"{1e6 * found['cpu'] / found['rows']:.2f} µs of CPU a row; "
        f"the driver took {found['driver_cpu']:.0f} s of CPU, "
        f"and its peak is {found['python']} MiB of Python and {found['jvm']} MiB of JVM",
        flush=True,
    )
    return found


def main(rows: int) -> None:
    cores = sorted(os.sched_getaffinity(os.getppid()))  # `make bench` pins each benchmark to one
    if len(cores) < 2:
        sys.exit("two executors need two cores")
    with tempfile.TemporaryDirectory() as name:
        write_project(folder := Path(name), rows)
        one, two = (run_on(cores[-executors:], folder) for executors in (1, 2))
    if not one["alerts"] or one["alerts"] != two["alerts"]:
        sys.exit(f"the drift must be found, and alike: {one['alerts']} and {two['alerts']}")
    print(f"two executors are {one['seconds'] / two['seconds']:.2f} times as fast as one")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--driver"]:
        print(json.dumps(measure(Path(sys.argv[2]), len(os.sched_getaffinity(0)))))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else ROWS)
