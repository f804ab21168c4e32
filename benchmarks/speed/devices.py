"""Closing one window of a fleet with 30 features, in the sidecar's steps, beside the bare-NumPy floor.

Each device sends 10 rows a window. The floor bins them by device, and scores the bins with four distances.
"""

import multiprocessing
import os
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.measuring import least_cpu, mebibytes
from daews.monitor.monitor import Monitor
from daews.store.snapshots import snapshot_parts
from daews.windows.grid import Grid, cut
from support.streams import HOUR, Stream, as_reference, batch

FEATURES, SITES, ROWS_EACH, BINS, WINDOWS = 30, 10, 10, 64, 12


def fleet(devices: int, windows: int, seed: int) -> pl.DataFrame:
    rows = Stream(FEATURES, SITES, devices * ROWS_EACH // SITES).draw(windows, seed)
    return rows.with_columns(unit=pl.col("id") % devices).drop("id")


def close(devices: int) -> tuple[float, int]:
    """Returns the median CPU time of the later windows, in which devices are checked, and the peak memory."""
    model = Stream(FEATURES, SITES).model(device="unit", id=None)
    monitor = Monitor.start(model, as_reference(model, fleet(500, 24, 0)))
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again after the fit
    times = []
    for window in range(WINDOWS):
        sent = fleet(devices, 1, window + 1).with_columns(pl.col("t") + (24 + window) * HOUR)
        rows, windows = cut(batch(model, sent), model.window, Grid.of(model), 0)
        del sent
        start = time.process_time()
        monitor.advance(windows, rows.iter_slices(20_000))
        monitor.save()
        snapshot_parts(monitor.snapshot())
        times.append(time.process_time() - start)
    return float(np.median(times[-3:])), mebibytes(os.getpid(), "VmHWM")


def floor(devices: int) -> float:
    rng = np.random.default_rng(0)
    values, owners = (
        rng.normal(size=(FEATURES, devices * ROWS_EACH)),
        np.arange(devices * ROWS_EACH) % devices,
    )
    edges, usual = np.quantile(values[0], np.linspace(0, 1, BINS + 1)[1:-1]), np.float32(1 / BINS)

    def work() -> None:
        for column in values:
            cells = np.bincount(owners * BINS + np.searchsorted(edges, column), minlength=devices * BINS)
            seen = (cells.reshape(devices, BINS).astype(np.float32) + 0.5) / (ROWS_EACH + BINS / 2)
            lead, log_ratio = np.abs(np.cumsum(seen - usual, axis=1)), np.log(seen / usual)
            lead.max(axis=1), lead.sum(axis=1), ((seen - usual) * log_ratio).sum(axis=1)
            (seen * log_ratio - (seen + usual) * np.log((seen + usual) / (2 * usual))).sum(axis=1)

    return least_cpu(work, 3)


if __name__ == "__main__":
    for devices in (10_000, 100_000):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds, memory = pool.apply(close, (devices,))
        bare = floor(devices)
        print(f"{devices:,} devices: {seconds:.2f} s and {memory} MiB;", end=" ")
        print(f"floor {bare:.2f} s; ratio {seconds / bare:.1f}")
