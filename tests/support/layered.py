"""Traffic with a column for every layer and task. The golden outputs depend on each of its numbers."""

import numpy as np
import polars as pl
from scipy.special import expit

START = 1_700_006_400  # a midnight
HOUR, SITE, LUCK = pl.col("hour"), pl.col("site"), pl.col("luck")

BINARY = {"prediction": {"column": "p", "task": "binary", "redundant": "p_other"}, "label": "y"}
MULTICLASS = {"prediction": {"column": "said", "task": "multiclass", "confidence": "sure"}, "label": "meant"}
REGRESSION = {"prediction": {"column": "quote", "task": "regression"}, "label": "price"}
GROUNDING_SCORES = {
    "unsupported_claims": {"name": "faithfulness", "range": [1, 5], "higher_is": "better"},
    "human_correction": "corrected",
    "latency": "seconds",
}


def inputs(first: int, end: int, seed: int, rows: int = 60) -> pl.DataFrame:
    """`rows` for each hour. `x` has a daily cycle, and `w` follows `z`."""
    rng = np.random.RandomState(seed)  # unlike a Generator's, its numbers are the same in every NumPy
    hour = np.arange(first, end).repeat(rows)
    count, place = len(hour), np.arange(len(hour)) % rows
    x, z, w, error = rng.normal(size=(4, count))
    site = place % 3
    return pl.DataFrame(
        {
            "id": hour * rows + place,
            "t": START + hour * 3600 + place * 3600 // rows,
            "hour": hour,
            "site": np.array(["north", "south", "west"])[site],
            "channel": rng.choice(["app", "web"], count),
            "unit": [f"unit-{number}" for number in place % 12],
            "release": "v1",
            "x": x + 0.4 * (site - 1) + 0.5 * np.sin(2 * np.pi * hour / 24),
            "z": z,
            "w": 0.9 * z + 0.4 * w,
            "kind": rng.choice(["mall", "street", "kiosk"], count, p=[0.5, 0.35, 0.15]),
            "faithfulness": 1 + 4 * rng.beta(6, 2, count),
            "corrected": (rng.random_sample(count) < 0.05).astype(int),
            "seconds": rng.lognormal(0, 0.3, count),
            "error": error,  # of the label
            "luck": rng.random_sample(count),  # picks the rows of a fault or a release
        }
    )


def changed(rows: pl.DataFrame, where: pl.Expr, **values: object) -> pl.DataFrame:
    """Each value is an expression or a constant."""
    expressions = {name: each if isinstance(each, pl.Expr) else pl.lit(each) for name, each in values.items()}
    return rows.with_columns(
        pl.when(where).then(each).otherwise(name).alias(name) for name, each in expressions.items()
    )


def predicted(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds the three tasks and an embedding. Only the release v2 reads `z`, on which the truth depends."""
    x, z, w, error, luck = rows.select("x", "z", "w", "error", "luck").to_numpy().T
    score, truth = 2 * x + z * (rows["release"] == "v2").to_numpy(), 2 * x + z + error
    classes = np.array(["low", "middle", "high"])
    vectors = np.stack([x, z, w, error, x * z, luck], axis=1).round(2)
    return rows.with_columns(
        p=expit(score),
        p_other=expit(score + luck - 0.5),
        y=(truth > 0).astype(int),
        said=classes[np.digitize(score, [-1, 1])],
        sure=expit(np.abs(score)),
        meant=classes[np.digitize(truth, [-1, 1])],
        quote=100 + 10 * score,
        price=100 + 10 * truth,
        vector=pl.Series(vectors).arr.to_list(),
    ).with_columns(pl.col(pl.Float64).round(3))  # so that the last bits of a CPU's sine do not matter
