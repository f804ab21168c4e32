"""Traffic of a model whose releases score the same inputs differently."""

from collections.abc import Callable

import numpy as np
import polars as pl
from scipy.special import expit

START = 1_700_006_400  # a midnight
SITES = ("north", "south", "west")
HOUR = pl.col("hour")
CLASSES = np.array(["a", "b", "c", "d"])

# The weight that a release gives to `x` and to `z`, and its offset. The truth is (2, 1, 0).
RELEASES = {"v1": (1.5, 0.0, 0.0), "twin": (1.5, 0.0, 0.0), "v2": (2.0, 1.0, 0.0), "bad": (0.7, 0.0, 1.0)}


def inputs(first: int, end: int, seed: int, rows: int = 600) -> pl.DataFrame:
    """Sites differ in level and in the hour of their daily peak, and each hour has its weather."""
    rng, hours = np.random.default_rng([seed, first + 10_000]), end - first
    hour, site = np.arange(first, end).repeat(rows), rng.integers(0, len(SITES), hours * rows)
    x, z = rng.normal(size=(2, len(hour)))
    x += (
        0.6 * (site - 1)
        + 0.3 * np.sin(2 * np.pi * (hour + 8 * site) / 24)
        + rng.normal(0, 0.05, hours).repeat(rows)
    )
    z += 0.2 * np.cos(2 * np.pi * hour / 24)
    luck, draw = rng.random((2, len(hour)))
    return pl.DataFrame(
        {
            "id": first * rows + np.arange(len(hour)),
            "t": START + hour * 3600 + np.arange(len(hour)) % rows * 3600 // rows,
            "hour": hour,
            "site": np.array(SITES)[site],
            "x": x,
            "z": z,
            "luck": luck,  # routes the row
            "draw": draw,  # decides its label
            "release": "v1",
        }
    )


def routed(rows: pl.DataFrame, *routes: tuple[str, pl.Expr]) -> pl.DataFrame:
    for name, chosen in routes:
        rows = rows.with_columns(release=pl.when(chosen).then(pl.lit(name)).otherwise("release"))
    return rows


def ramp(first: int, end: int) -> pl.Expr:
    """From a twentieth of the rows at `first` to all of them at `end`."""
    return (first <= HOUR) & (pl.col("luck") < 0.05 + 0.95 * ((HOUR - first) / (end - first)) ** 2)


def scored(rows: pl.DataFrame, task: str = "binary", law: Callable = RELEASES.__getitem__) -> pl.DataFrame:
    names, codes = np.unique(rows["release"].to_numpy(), return_inverse=True)
    on_x, on_z, offset = np.array([law(name) for name in names])[codes].T
    x, z, draw = rows.select("x", "z", "draw").to_numpy().T
    score, truth = on_x * x + on_z * z + offset, 2 * x + z + np.log(draw / (1 - draw))
    if task == "binary":
        return rows.with_columns(p=expit(score), y=(truth > 0).astype(int))
    if task == "regression":
        return rows.with_columns(p=score, y=truth)
    # Only a release that reads `z` knows of the class d.
    said, true = np.digitize(score, [-1, 1]) + (on_z > 0) * (score > 3), np.digitize(truth, [-1, 1, 3])
    return rows.with_columns(p=CLASSES[said], sure=expit(np.abs(score) + on_z), y=CLASSES[true])


def released_model(directory, task="binary", *, reference=None, **settings) -> dict:
    directory.mkdir(parents=True, exist_ok=True)
    reference = scored(inputs(-168, 0, seed=99), task) if reference is None else reference
    reference.write_parquet(directory / "reference.parquet")
    model = {
        "name": "shop",
        "reference": str(directory / "reference.parquet"),
        "timestamp": "t",
        "id": "id",
        "window": "1h",
        "cohorts": ["site"],
        "version": "release",
        "features": {"x": "numeric", "z": "numeric"},
        "prediction": {"column": "p", "task": task}
        | ({"confidence": "sure"} if task == "multiclass" else {}),
        "label": "y",
    }
    return {key: value for key, value in (model | settings).items() if value is not None}
