"""Turns the published files into those that the scorecards read, each with a `timestamp` in UTC.

README.md beside this file says where to download them.
"""

import argparse
import shutil
from datetime import UTC, datetime
from pathlib import Path

import polars as pl


def find(folder: Path, pattern: str) -> list[Path]:
    paths = sorted(path for path in folder.rglob(pattern) if not path.name.startswith("."))
    if not paths:
        raise SystemExit(f"{folder} has no file {pattern}; benchmarks/results/README.md names its source")
    return paths


def read(folder: Path, pattern: str) -> pl.DataFrame:
    files = [pl.read_csv(path, null_values="NA", infer_schema_length=None) for path in find(folder, pattern)]
    return pl.concat(files, how="vertical_relaxed")


def timed(rows: pl.DataFrame, local_time: pl.Expr, zone: str) -> pl.DataFrame:
    """Rows of one moment keep their order, because the scorecards' injections count rows."""
    timestamp = local_time.dt.replace_time_zone(zone, ambiguous="earliest").dt.convert_time_zone("UTC")
    return rows.select(timestamp.alias("timestamp"), pl.all()).sort("timestamp", maintain_order=True)


def flights(folder: Path) -> pl.DataFrame:
    scheduled = pl.datetime("year", "month", "day", "hour", "minute")
    return timed(read(folder, "flights.csv"), scheduled, "America/New_York")


def beijing_air(folder: Path) -> pl.DataFrame:
    hour = pl.datetime("year", "month", "day", "hour")
    return timed(read(folder, "PRSA_Data_*.csv"), hour, "Asia/Shanghai")


def road_traffic(folder: Path) -> pl.DataFrame:
    rows = read(folder, "Metro_Interstate_Traffic_Volume.csv*")
    return timed(rows, pl.col("date_time").str.to_datetime(), "America/Chicago")


def electricity(folder: Path) -> pl.DataFrame:
    """The file has no times. Its rows are the half hours from 7 May 1996."""
    rows = read(folder, "elec.csv").rename({"class": "up"})
    half_hours = pl.duration(minutes=30 * pl.int_range(pl.len()))
    return timed(rows, pl.lit(datetime(1996, 5, 7, tzinfo=UTC)) + half_hours, "UTC")


STREAMS = {
    "nyc_flights": flights,
    "beijing_air": beijing_air,
    "metro_traffic": road_traffic,
    "nsw_electricity": electricity,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("downloads", type=Path, help="the folder with the unpacked downloads")
    parser.add_argument("out", type=Path, help="the folder to write, which DAEWS_DATA_DIR will name")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for name, stream in STREAMS.items():
        rows = stream(args.downloads)
        rows.write_parquet(args.out / f"{name}.parquet")
        print(f"{name}.parquet: {len(rows):,} rows")
    shutil.copy(find(args.downloads, "AirQualityUCI.csv")[0], args.out)


if __name__ == "__main__":
    main()
