"""A small plant's readings from 2020, and how far two sidecars agree about them."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from daews.metrics import catalog
from support.sidecar import Series, Sidecar

HOUR_ZERO = 1_577_836_800
_OF_THE_PROCESS = {
    metric.name
    for metric in (
        catalog.CLOSER,
        catalog.JOURNAL_BYTES,
        catalog.LAST_CLOSE,
        catalog.ROWS_DUPLICATE,
        catalog.STORE_INFO,
    )
}


def hourly_rows(hours: range, seed: int = 0, shift: float = 0) -> list[dict]:
    """120 rows for each of these hours of 2020, for `hourly_model`. `shift` moves `x` at the site `north`."""
    numbers = np.arange(hours.start * 120, hours.stop * 120)
    rng = np.random.default_rng([seed, hours.start])
    north = numbers % 2 == 0
    columns = {
        "id": [f"row-{number}" for number in numbers],
        "time": HOUR_ZERO + 30 * numbers,
        "site": np.where(north, "north", "south"),
        "unit": [f"unit-{number % 12}" for number in numbers],
        "x": rng.normal(size=len(numbers)) + shift * north,
        "mode": rng.choice(["auto", "manual"], len(numbers)),
    }
    return pl.DataFrame(columns).to_dicts()


def hourly_model(directory: Path) -> dict[str, object]:
    """A model's config. Its reference, which this writes, is the 300 hours before `hourly_rows` begins."""
    directory.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(hourly_rows(range(300), seed=1)).with_columns(pl.col("time") - 300 * 3600).write_parquet(
        directory / "reference.parquet"
    )
    return {
        "name": "plant",
        "reference": str(directory / "reference.parquet"),
        "timestamp": "time",
        "id": "id",
        "window": "1h",
        "cohorts": ["site"],
        "device": "unit",
        "features": {"x": "numeric", "mode": "categorical"},
    }


def incident_hours() -> list[list[dict]]:
    """Ten quiet hours, and then fourteen in which one site has drifted."""
    return [hourly_rows(range(hour, hour + 1), shift=1.5 * (hour >= 10)) for hour in range(24)]


def results(sidecar: Sidecar) -> Series:
    """The plant's series that depend on the rows alone, and its history in the form of series."""
    found = sidecar.series(model="plant")
    for window in sidecar.get("/api/v1/models/plant/history", feature="x")["windows"]:
        labels = frozenset({("end", window["end"])})
        found |= {(f"history_{name}", labels): window[name] or 0 for name in ("rows", "mean")}
    return {key: value for key, value in found.items() if key[0] not in _OF_THE_PROCESS}


def assert_same_results(sidecar: Sidecar, expected: Series) -> None:
    assert any(name == catalog.WINDOW_SCORE.name for name, _ in expected)
    found = results(sidecar)
    differing = {
        key: (found.get(key), expected.get(key))
        for key in found.keys() | expected.keys()
        if found.get(key, np.nan) != pytest.approx(expected.get(key, np.nan), rel=1e-6, abs=1e-9)
    }
    assert not differing, differing
