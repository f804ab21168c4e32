"""Tennessee Eastman's 21 faults, and Beijing's air quality in its natural order.

DAEWS_DATA_DIR=... PYTHONPATH=tests python benchmarks/real_streams.py
"""

import os
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from daews.config.schema import Model
from support.streams import START, incidents_of, run, warnings_of, window_of

DATA = Path(os.environ["DAEWS_DATA_DIR"])
ONSET, PER_WINDOW = 16, 10  # the fault begins after 160 samples of 3 minutes


def tennessee_eastman() -> None:
    rows = pl.read_parquet(DATA / "tennessee_eastman.parquet").with_columns(t=START + 180 * pl.col("sample"))
    channels = dict.fromkeys(rows.select("^X.*$").columns, "numeric")
    model = Model(name="plant", timestamp="t", window="30m", false_alert_every="100h", features=channels)
    runs = rows.partition_by("run", as_dict=True)
    clean = pl.concat([runs.pop(("d00",)), runs.pop(("d00_te",)).with_columns(pl.col("t") + 500 * 180)])
    print(
        "| fault | delay, hours | windows at level 2 | named first | alerts: before, after |"
        "\n|---|---|---|---|---|"
    )
    for (name,), live in sorted(runs.items()):
        history = run(model, clean, live)
        alerts = [*warnings_of(history), *incidents_of(history)]
        after = sorted(
            (each for each in alerts if window_of(history, each.raised_at) >= ONSET),
            key=lambda each: each.raised_at,
        )
        delay = f"{(window_of(history, after[0].raised_at) - ONSET + 1) / 2:g}" if after else "missed"
        first = f"{after[0].features[0]}{' (quality)' * (after[0].kind == 'quality')}" if after else ""
        share = (history.timeline.levels[ONSET:, 0] >= 2).mean()
        print(
            f"| {int(name[1:3])} | {delay} | {share:.0%} | {first} | "
            f"{len(alerts) - len(after)}, {len(after)} |"
        )


def beijing() -> None:
    rows = pl.read_parquet(DATA / "beijing_air.parquet")
    features = dict.fromkeys(["PM2.5", "PM10", "SO2", "NO2", "CO", "O3", "TEMP", "PRES"], "numeric")
    model = Model(
        name="air",
        timestamp="timestamp",
        timezone="Asia/Shanghai",
        window="1d",
        cohorts=["station"],
        features=features,
    )
    past = pl.col("timestamp") < datetime(2014, 2, 28, 16, tzinfo=UTC)
    history = run(model, rows.filter(past), rows.filter(~past))
    days = len(history.timeline.ends)
    print(f"\nBeijing: {days} days; {(history.timeline.levels >= 2).mean():.0%} of station-days at level 2")
    for each in warnings_of(history):
        print(f"{each.raised_at:%F} to {str(each.resolved_at)[:10]}: {each.summary}")
    incidents = incidents_of(history)
    print(
        f"{30 * len(incidents) / days:.1f} quality incidents in 30 days:",
        Counter(each.evidence[0].signal for each in incidents),
    )
    longest = sorted(
        (each for each in incidents if each.resolved_at), key=lambda each: each.raised_at - each.resolved_at
    )
    for each in longest[:5]:
        print(f"{each.raised_at:%F} to {each.resolved_at:%F}: {each.summary}")


if __name__ == "__main__":
    tennessee_eastman()
    beijing()
