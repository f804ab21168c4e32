"""`daews replay` of a year of flights by origin, whole process, beside NannyML doing the same.

Both learn from January and February, and check six columns of each airport in the other ten months.
"""

import tempfile
from pathlib import Path

import polars as pl
import yaml

from benchmarks.speed.measuring import DAEWS, cost_of, public_data
from benchmarks.speed.peers import peer

NUMERIC, CATEGORICAL = ["dep_delay", "arr_delay", "air_time", "distance"], ["carrier", "dest"]
NANNYML = f"""
import sys, nannyml, pandas as pd
folder, period = sys.argv[1:]
past, live = (pd.read_parquet(f"{{folder}}/{{name}}.parquet") for name in ("reference", "live"))
for rows in (past, live):
    rows["timestamp"] = rows["timestamp"].dt.tz_convert("America/New_York").dt.tz_localize(None)
for origin in past["origin"].unique():
    check = nannyml.UnivariateDriftCalculator(
        column_names={NUMERIC + CATEGORICAL}, treat_as_categorical={CATEGORICAL},
        timestamp_column_name="timestamp", chunk_period=period,
    ).fit(past[past["origin"] == origin].reset_index(drop=True))
    found = check.calculate(live[live["origin"] == origin].reset_index(drop=True))
    found.to_df().to_json(f"{{folder}}/{{origin}}.json")
"""


def write_project(folder: Path, window: str) -> None:
    rows = pl.read_parquet(public_data("nyc_flights.parquet"))
    watched = rows.select("timestamp", "origin", *NUMERIC, *CATEGORICAL)
    watched.filter(rows["month"] <= 2).write_parquet(folder / "reference.parquet")
    watched.filter(rows["month"] > 2).write_parquet(folder / "live.parquet")
    model = {
        "name": "flights",
        "reference": "reference.parquet",
        "timestamp": "timestamp",
        "timezone": "America/New_York",
        "window": window,
        "cohorts": ["origin"],
        "features": dict.fromkeys(NUMERIC, "numeric") | dict.fromkeys(CATEGORICAL, "categorical"),
    }
    (folder / "daews.yaml").write_text(yaml.safe_dump({"models": [model]}))


if __name__ == "__main__":
    for window, period, repeats in (("1d", "D", 3), ("1h", "h", 1)):
        with tempfile.TemporaryDirectory() as name:
            write_project(folder := Path(name), window)
            files = ("--config", folder / "daews.yaml", "--out", folder / "report")
            ours = cost_of([DAEWS, "replay", folder / "live.parquet", *files])
            theirs = cost_of(peer("nannyml", NANNYML, folder, period), repeats)
        print(
            f"windows of {window}: daews {ours.seconds:.1f} s and {ours.mebibytes} MiB; "
            f"NannyML {theirs.seconds:.1f} s and {theirs.mebibytes} MiB, "
            f"{theirs.seconds / ours.seconds:.1f} times as long",
            flush=True,
        )
