"""Traffic whose labels follow a known law. The model sees `x` but not `hidden`, which matters too."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from daews.config.load import load_config
from daews.ingest.input_table import InputTable
from daews.ingest.reference_file import read_reference
from daews.ingest.traffic_file import Traffic
from daews.layers.registry import replay_with_layers
from daews.monitor.outputs.timeline import History
from support.sidecar import write_config

ROWS = 900  # in a window
START = 1_700_006_400  # a midnight
SITES = ("north", "south", "west")
HOUR = (pl.col("t") - START) // 3600


def population(task: str, rows: int, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    x, hidden = rng.normal(size=(2, rows))
    table = pl.DataFrame({"site": rng.choice(SITES, rows), "x": x, "hidden": hidden})
    table = table.with_columns(luck=rng.random(rows))
    if task == "binary":
        return table.with_columns(
            p=expit(2 * x), y=(rng.random(rows) < expit(3 * x + 0.7 * hidden)).astype(int)
        )
    if task == "regression":
        return table.with_columns(
            p=2 * x, y=2 * x + 0.4 * hidden + rng.normal(size=rows) * (1 + 0.6 * (x > 0.5))
        )
    scores, names = np.stack([2.5 * x, np.full(rows, 0.8), -2.5 * x], axis=1), np.array(["a", "b", "c"])
    true = (scores + np.outer(hidden, [0.5, 0, 0]) + rng.gumbel(size=scores.shape)).argmax(axis=1)
    sure = np.exp(scores).max(axis=1) / np.exp(scores).sum(axis=1)
    return table.with_columns(p=names[scores.argmax(axis=1)], sure=sure, y=names[true])


def traffic(task: str, hours: int, seed: int, keep: pl.Expr | None = None, since: int = 0) -> pl.DataFrame:
    """From hour `since`, the rows are drawn from those that `keep` selects."""
    parts = [population(task, hours * ROWS, seed)]
    if keep is not None:
        parts = [parts[0].head(since * ROWS), population(task, 6 * hours * ROWS, seed + 100).filter(keep)]
    rows = pl.concat(parts).head(hours * ROWS).with_row_index("id")
    return rows.with_columns(t=START + pl.col("id").cast(pl.Int64) * 3600 // ROWS)


def flipped(rows: pl.DataFrame, since: int) -> pl.DataFrame:
    """15% of one site's binary labels."""
    hit = (since <= HOUR) & (pl.col("site") == "south") & (pl.col("luck") < 0.15)
    return rows.with_columns(y=pl.when(hit).then(1 - pl.col("y")).otherwise("y"))


def labelled_model(directory: Path, task: str, *, timed: bool = True, **settings: object) -> dict:
    reference = traffic(task, 100, seed=99).with_columns(pl.col("t") - 120 * 3600)
    directory.mkdir(parents=True, exist_ok=True)
    (reference if timed else reference.drop("t")).write_parquet(directory / "reference.parquet")
    return {
        "name": "shop",
        "reference": str(directory / "reference.parquet"),
        "timestamp": "t",
        "id": "id",
        "window": "1h",
        "false_alert_every": "200h",
        "cohorts": ["site"],
        "features": {"x": "numeric", "hidden": "numeric"},
        "prediction": {"column": "p", "task": task}
        | ({"confidence": "sure"} if task == "multiclass" else {}),
        "label": "y",
    } | settings


def replayed(directory: Path, settings: dict, rows: pl.DataFrame) -> History:
    (model,) = load_config(write_config(directory, settings)).models
    reference = read_reference(model) if model.reference else None
    return replay_with_layers(model, reference, Traffic.of_table(InputTable(rows), "rows", model))
