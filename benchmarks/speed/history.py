"""The size of a year's history at 100 cohorts, 30 columns and hourly windows, and how fast its pages answer.

The sidecar scores two days of rows, 30 for each cohort and hour. To score the year before them would take
long, so it repeats the summaries of a week of such rows, which the sidecar's own writer thins and stores.
"""

import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from benchmarks.speed import load
from benchmarks.speed.measuring import cpu_seconds
from benchmarks.speed.served import rows, served
from daews.config.durations import HOUR, SECOND, WEEK
from daews.config.load import load_config
from daews.history.table import HistoryTable
from daews.ingest.input_table import InputTable
from daews.ingest.validation import validate_rows
from daews.monitor.monitor import Monitor
from daews.monitor.outputs.backfill import history_of_past_rows
from daews.runtime import clock
from daews.store import checkpoints
from daews.store.database import Store
from daews.store.history.rows import write_history
from daews.store.history.writer import HistoryWriter
from daews.store.schema.history_tables import history

COHORTS, EACH, LIVE_HOURS, WEEKS, REPEATS = 100, 3000, 48, 52, 9
PATHS = (
    "/",
    "/models/m",
    "/models/m?last=1y",
    "/models/m?last=1y&cohort=site%3D7&feature=x3",
    "/api/v1/models/m/history?cohort=site%3D7&feature=x3",
)


def hours(first: int, count: int):
    return rows(first * HOUR / SECOND, count * HOUR / SECOND, count * EACH, cohorts=COHORTS)


def add_past_year(config: Path, store: Store) -> None:
    (model,) = load_config(config).models
    monitor = Monitor.open(model, checkpoints.read_monitor(store, model.name))
    batch = validate_rows(InputTable(hours(-168, 168)), model, clock.now()).batch
    week = HistoryTable.joined(list(history_of_past_rows(monitor, batch)))
    writer = HistoryWriter(store, model)
    for number in range(WEEKS):
        earlier = number * WEEK
        writer.add(replace(week, starts=week.starts - earlier, ends=week.ends - earlier), clock.now())
        changes = writer.take_changes()
        with store.writing() as connection:
            write_history(connection, model.name, changes)


def used_bytes(store: Store) -> int:
    with store.reading() as connection:
        pages, size = (connection.scalar(sa.text(f"PRAGMA {name}")) for name in ("page_count", "page_size"))
    return pages * size


if __name__ == "__main__":
    with served(hours(-72, 72), window="1h") as sidecar:
        load.fire(sidecar.port, load.in_batches(hours(0, LIVE_HOURS + 1)))
        load.wait_for(sidecar, "daews_windows_closed_total", LIVE_HOURS)
        config = Path(sidecar.process.args[3])
        with closing(Store(f"sqlite:///{config.with_name('daews.db')}")) as store:
            add_past_year(config, store)
            with store.reading() as connection:
                entries = connection.scalar(sa.select(sa.func.count()).select_from(history))
            print(f"{entries:,} entries; the whole store takes {used_bytes(store) >> 20} MiB")
        windows = sidecar.get("/api/v1/models/m/history")["windows"]
        if sum(window["rows"] for window in windows) != (168 * WEEKS + LIVE_HOURS) * EACH:
            raise RuntimeError("the history does not hold every row once")
        for path in PATHS:
            latencies, cpu = [], cpu_seconds(sidecar.process.pid)
            for _ in range(REPEATS):
                start = time.perf_counter()
                size = len(sidecar.http.get(path).raise_for_status().content)
                latencies.append(1000 * (time.perf_counter() - start))
            cpu = 1000 * (cpu_seconds(sidecar.process.pid) - cpu) / REPEATS
            print(
                f"{path}: median {np.median(latencies):.0f} ms, slowest {max(latencies):.0f} ms, "
                f"{cpu:.0f} ms of CPU, {size >> 10} KiB"
            )
