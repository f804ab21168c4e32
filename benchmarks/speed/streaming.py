"""The peak memory of `daews replay` as its data, or its reference, grows tenfold.

The rows have a time, a site and ten numbers. They always span 60 days, so larger data has larger windows. The
folder is partitioned by site, so its rows are not in order of time. Arguments choose among the sources.
"""

import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
import yaml

from benchmarks.speed.measuring import DAEWS, cost_of

SIZES = (1_000_000, 10_000_000)
SOURCES = ("folder", "parquet", "csv", "sqlite", "reference")
START, SECONDS, SITES, PART_ROWS = 1_767_571_200, 60 * 86_400, 5, 200_000
FEATURES = [f"x{number}" for number in range(10)]


def parts(rows: int, start: int = START) -> Iterator[pl.DataFrame]:
    rng = np.random.default_rng(start)
    for first in range(0, rows, PART_ROWS):
        times = start + (first + np.arange(PART_ROWS)) * SECONDS // rows
        sites = pl.Series([f"s{number}" for number in range(SITES)]).gather(rng.integers(0, SITES, PART_ROWS))
        numbers = {name: rng.normal(size=PART_ROWS).round(4) for name in FEATURES}
        yield pl.DataFrame({"t": times, "site": sites, **numbers})


def write_folder(folder: Path, rows: int, start: int = START) -> Path:
    for number, part in enumerate(parts(rows, start)):
        for (site,), of_site in part.partition_by("site", include_key=False, as_dict=True).items():
            of_site.write_parquet(folder / f"site={site}/{number}.parquet", mkdir=True, compression="lz4")
    return folder


def write_data(source: str, folder: Path, rows: int) -> list[str | Path]:
    """Returns the arguments that name the data."""
    if source == "parquet":
        pl.scan_parquet(write_folder(folder / "parts", rows)).sink_parquet(path := folder / "rows.parquet")
        return [path]
    if source == "csv":
        with (path := folder / "rows.csv").open("wb") as file:
            for number, part in enumerate(parts(rows)):
                part.write_csv(file, include_header=not number)
        return [path]
    if source == "sqlite":
        with closing(sqlite3.connect(path := folder / "rows.db")) as database, database:
            database.execute(f"create table scores (t, site, {', '.join(FEATURES)})")
            for part in parts(rows):
                database.executemany(
                    f"insert into scores values (?{', ?' * (part.width - 1)})", part.iter_rows()
                )
        return ["--query", "select * from scores", "--database", f"sqlite:///{path}"]
    return [write_folder(folder / "rows", PART_ROWS if source == "reference" else rows)]


if __name__ == "__main__":
    for source in sys.argv[1:] or SOURCES:
        for rows in SIZES:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                write_folder(folder / "past", rows if source == "reference" else PART_ROWS, START - SECONDS)
                model = {
                    "name": "m",
                    "reference": "past",
                    "timestamp": "t",
                    "window": "1d",
                    "cohorts": ["site"],
                }
                model["features"] = dict.fromkeys(FEATURES, "numeric")
                (config := folder / "daews.yaml").write_text(yaml.safe_dump({"models": [model]}))
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # A child inherits this peak.
                    data = pool.submit(write_data, source, folder, rows).result()
                cost = cost_of([DAEWS, "replay", *data, "--config", config, "--out", folder / "report"], 1)
            print(f"{source}, {rows:,} rows: {cost.seconds:.1f} s, {cost.mebibytes} MiB", flush=True)
