"""The inputs of the golden replays. Each function gives a model's keys, its reference and its traffic."""

import os
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from support.layered import (
    BINARY,
    GROUNDING_SCORES,
    HOUR,
    LUCK,
    MULTICLASS,
    REGRESSION,
    SITE,
    START,
    changed,
    inputs,
    predicted,
)

X, Z, W = pl.col("x"), pl.col("z"), pl.col("w")
HOURLY = {"timestamp": "t", "window": "1h", "false_alert_every": "200h"}
NUMBERS = {"x": "numeric", "z": "numeric", "w": "numeric"}


def usual(hours: int = 96, rows: int = 60) -> pl.DataFrame:
    return predicted(inputs(-hours, 0, seed=99, rows=rows))


def cohorts_and_devices():
    """A site jumps, a device drifts, two columns part, the mix moves, and a boundary is crossed."""
    rows = inputs(0, 110, seed=1, rows=120)
    rows = changed(rows, HOUR.is_between(10, 22) & (SITE == "north"), x=X + 1.5)
    rows = changed(rows, HOUR.is_between(32, 46) & (pl.col("unit") == "unit-4"), z=Z + 3, w=W + 2.7)
    rows = changed(rows, HOUR.is_between(56, 66), w=-W)
    rows = changed(rows, HOUR.is_between(76, 86) & (LUCK < 0.6), channel="app")
    rows = changed(rows, (HOUR >= 96) & (pl.col("channel") == "web"), x=X + 4)
    keys = HOURLY | {
        "cohorts": ["site", "channel"],
        "device": "unit",
        "features": NUMBERS | {"kind": "categorical"},
        "boundaries": [{"quantity": "feature_mean", "feature": "x", "cohort": "channel=web", "above": 3}],
    }
    return keys, usual(rows=120), predicted(rows)


def encoders_warn():
    """A slow ramp and a wider spread, with settings that are not the defaults."""
    rows = changed(inputs(0, 80, seed=2), (HOUR >= 15) & (SITE == "west"), z=Z + (HOUR - 15) / 40)
    rows = changed(rows, HOUR >= 55, x=X * 1.8)
    keys = HOURLY | {
        "cohorts": ["site"],
        "features": {"x": "numeric", "z": "numeric"},
        "encoders": "warn",
        "risk": "high",
        "bins": 16,
        "persistence": {"q": 2, "k": 4},
        "detectors": {"psi": {"weight": 0}, "ks": {"eta": 0.5}},
    }
    return keys, usual(), predicted(rows)


def quality_faults():
    rows = predicted(inputs(0, 100, seed=3))
    rows = changed(rows, HOUR.is_between(5, 9) & (SITE == "south"), x=None)
    rows = changed(rows, HOUR.is_between(15, 19) & (LUCK < 0.5), x=99.0)
    rows = changed(rows, HOUR.is_between(25, 29), z=0.25)
    rows = changed(rows, HOUR.is_between(35, 39) & (LUCK < 0.5), kind="airport")
    rows = changed(rows, HOUR.is_between(45, 49) & (LUCK < 0.5), z=-200.0)
    rows = changed(rows, (HOUR == 52) & (LUCK < 0.1), t=None)
    rows = pl.concat([rows, rows.filter(HOUR.is_between(55, 59))]).sort("t", maintain_order=True)
    rows = rows.filter(~HOUR.is_between(66, 70), ~HOUR.is_between(77, 81) | (LUCK < 0.3))
    rows = rows.filter((HOUR < 88) | ~pl.col("unit").is_in(["unit-0", "unit-3", "unit-6"]))
    features = {"x": {"type": "numeric", "min": -9, "max": 9}, "z": {"type": "numeric", "missing": [-200]}}
    keys = {"id": "id", "cohorts": ["site"], "device": "unit", "features": features | {"kind": "categorical"}}
    return HOURLY | keys | {"encoders": "off"}, usual(), rows


def no_reference():
    rows = changed(predicted(inputs(0, 40, seed=4)), HOUR.is_between(25, 30), x=None)
    return HOURLY | {"cohorts": ["site"], "features": NUMBERS}, None, rows


def embeddings():
    rows = changed(inputs(0, 50, seed=5), HOUR.is_between(12, 24) & (SITE == "south"), z=Z + 2)
    rows = changed(rows, HOUR >= 38, x=X / 10, w=W / 10)
    return HOURLY | {"cohorts": ["site"], "features": {"vector": "embedding"}}, usual(72), predicted(rows)


def provisional_reference():
    """A large change comes before live windows have calibrated the model, and a small one after."""
    rows = changed(inputs(0, 200, seed=6), HOUR.is_between(20, 28), z=Z + 2)
    rows = changed(rows, HOUR >= 175, z=Z + 0.5)
    rows = predicted(rows).with_columns(t=START + (pl.col("t") - START) // 120)
    keys = {"timestamp": "t", "window": "30s", "false_alert_every": "100m"}
    return keys | {"features": {"z": "numeric", "kind": "categorical"}}, usual(48).drop("t"), rows


def pauses_and_changing_cohorts():
    """A paused change, a site that retires and returns, and passing names that must give up their places."""
    rows = changed(inputs(0, 90, seed=7, rows=90), HOUR.is_between(6, 14), x=X + 2)
    rows = changed(rows, HOUR.is_between(18, 26) & (SITE == "south"), x=X + 2)
    rows = changed(rows, HOUR.is_between(28, 44) & (LUCK < 0.03), site=pl.format("stall-{}", HOUR))
    rows = changed(rows, (HOUR >= 55) & (LUCK > 0.75), site="east", x=X + 2)
    rows = rows.filter((SITE != "west") | ~HOUR.is_between(32, 75))
    pauses = [
        {"from": "2023-11-15T06:00", "until": "2023-11-15T15:00", "reason": "a sale"},
        {
            "from": "2023-11-15T23:00",
            "until": "2023-11-16T04:00",
            "reason": "works",
            "cohorts": ["site=south", "all"],
        },
    ]
    keys = {"cohorts": ["site"], "features": {"x": "numeric"}, "retire_after": "8h", "max_cohorts": 10}
    return HOURLY | keys | {"pauses": pauses}, usual(rows=90), predicted(rows)


def binary_labels_and_proxies():
    rows = predicted(inputs(0, 70, seed=8, rows=120))
    rows = changed(rows, HOUR.is_between(8, 20) & (SITE == "south") & (LUCK < 0.6), y=1 - pl.col("y"))
    rows = changed(rows, HOUR.is_between(30, 40), p_other=(1 - pl.col("p_other")).round(3))
    rows = changed(rows, HOUR.is_between(46, 54) & (LUCK < 0.4), w=W + 2)
    rows = changed(rows, (HOUR >= 58) & (2 * X + Z + pl.col("error") > -1.5), y=1)
    keys = {
        "id": "id",
        "cohorts": ["site"],
        "features": {"x": "numeric", "z": "numeric"},
        "consistency": {"alike": "abs(z - w) < 0.8"},
        "boundaries": [{"quantity": "accuracy", "cohort": "site=south", "below": 0.55}],
    }
    return HOURLY | BINARY | keys, usual(72, rows=120), rows


def regression_releases():
    """A better release takes over. Later its labels move."""
    rows = changed(inputs(0, 80, seed=9, rows=120), (HOUR - 8) / 30 > LUCK, release="v2")
    rows = changed(predicted(rows), HOUR >= 62, price=pl.col("price") + 15)
    keys = {"cohorts": ["site"], "version": "release", "features": {"x": "numeric", "z": "numeric"}}
    return HOURLY | REGRESSION | keys, usual(72, rows=120), rows


def multiclass_row_windows():
    """No clock at all, a sensitive column, and a release that is the same model."""
    rows = changed(inputs(0, 60, seed=10), HOUR.is_between(10, 30) & (LUCK < 0.5), release="twin")
    rows = changed(rows, HOUR.is_between(14, 30), x=X + 1.5)
    rows = changed(predicted(rows), (HOUR >= 40) & (LUCK < 0.5), meant="low")
    features = {"x": "numeric", "z": {"type": "numeric", "sensitive": True, "round_to": 0.5}}
    keys = {"window": "120 rows", "version": "release", "features": features}
    return MULTICLASS | keys, usual().drop("t"), rows.drop("t")


def batches():
    """A nightly job with a shifted run, a faulty one, two that are missed, and a lasting change."""

    def nightly(rows):
        return rows.with_columns(t=START + HOUR * 86_400 + pl.col("t") % 3600)

    rows = changed(inputs(0, 40, seed=11, rows=200), (HOUR == 5) | (HOUR >= 30), z=Z + 1)
    rows = changed(predicted(rows), (HOUR == 12) & (LUCK < 0.5), z=None).filter(~HOUR.is_between(19, 20))
    keys = {"timestamp": "t", "window": "batch", "expect_every": "1d"}
    keys |= {"features": {"z": "numeric", "kind": "categorical"}}
    return keys, nightly(usual(30, rows=200)), nightly(rows)


def grounding_scores():
    faithfulness = pl.col("faithfulness")
    rows = inputs(0, 60, seed=12)
    rows = changed(rows, HOUR.is_between(8, 20) & (SITE == "west"), faithfulness=faithfulness * 0.75 + 0.25)
    rows = changed(rows, HOUR.is_between(28, 38), seconds=pl.col("seconds") * 1.6)
    rows = changed(rows, HOUR >= 50, faithfulness=1.2, corrected=1)
    grounding = {"scores": GROUNDING_SCORES, "critical_above": 0.7}
    return HOURLY | {"cohorts": ["site"], "grounding": grounding}, usual(), predicted(rows)


def public(name: str) -> pl.DataFrame:
    if "DAEWS_DATA_DIR" not in os.environ:
        pytest.skip(
            f"set DAEWS_DATA_DIR to a folder with {name}; benchmarks/results/README.md names its source"
        )
    return pl.read_parquet(Path(os.environ["DAEWS_DATA_DIR"]) / name)


def flights():
    """January is the reference. The two weeks that follow hold a blizzard."""
    rows, time = public("nyc_flights.parquet"), pl.col("timestamp")
    february, end = datetime(2013, 2, 1, 5, tzinfo=UTC), datetime(2013, 2, 15, 5, tzinfo=UTC)
    features = dict.fromkeys(["dep_delay", "air_time", "distance"], "numeric") | {"carrier": "categorical"}
    keys = {"timestamp": "timestamp", "timezone": "America/New_York", "window": "1h", "cohorts": ["origin"]}
    live = rows.filter(time >= february, time < end)
    return keys | {"features": features}, rows.filter(time < february), live


def tennessee_eastman():
    """The plant's first fault, in 52 channels that move together."""
    rows = public("tennessee_eastman.parquet").with_columns(t=START + 180 * pl.col("sample"))
    keys = {"timestamp": "t", "window": "30m", "false_alert_every": "100h"}
    keys["features"] = dict.fromkeys(rows.select("^X.*$").columns, "numeric")
    return keys, rows.filter(run="d00_te"), rows.filter(run="d01_te").head(400)


STREAMS = (
    cohorts_and_devices,
    encoders_warn,
    quality_faults,
    no_reference,
    embeddings,
    provisional_reference,
    pauses_and_changing_cohorts,
    binary_labels_and_proxies,
    regression_releases,
    multiclass_row_windows,
    batches,
    grounding_scores,
    flights,
    tennessee_eastman,
)
