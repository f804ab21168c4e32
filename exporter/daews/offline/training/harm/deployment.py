"""Deploys a random model on a stream: it learns from some weeks, and the next ones are its reference."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Floats
from daews.config.durations import DAY, WEEK
from daews.config.schema import Model
from daews.layers.outcome.estimation.boosted_trees import BoostedTrees, huber
from daews.layers.outcome.tuning import TREE_BINS
from daews.offline.training.harm import tuning
from daews.offline.training.harm.streams import COHORT, TIME, Stream

_MICROS = pl.col(TIME).dt.epoch("us")
_Predict = Callable[[Floats], Floats]  # from [column, row] to [row]


@dataclass(frozen=True)
class Deployment:
    """A model's config and rows, with its predictions and labels."""

    model: Model
    reference: pl.DataFrame
    live: pl.DataFrame


def deploy(stream: Stream, rng: np.random.Generator) -> Deployment:
    """Draws the target, the features, the kind of model, the weeks and the window."""
    target = str(rng.choice(stream.targets))
    others = [name for name in stream.columns if name != target]
    count = rng.integers(max(len(others) // 2, 2), len(others), endpoint=True)
    features = [str(name) for name in rng.choice(others, count, replace=False)]
    rows, reference_start, live_start = _drawn_weeks(_fewer_rows(stream.rows, rng), rng)
    rows = rows.with_columns(y=target)

    is_training = (reference_start > _MICROS) & pl.col("y").is_not_null()
    past = rows.filter(is_training)["y"].to_numpy()
    is_binary = len(np.unique(past)) == 2
    if not is_binary and rng.random() < tuning.BINARY_CHANCE:
        is_binary, limit = True, np.quantile(past, rng.uniform(*tuning.BINARY_QUANTILE))
        rows = rows.with_columns(y=(pl.col("y") > limit).cast(pl.Float64))
    elif not is_binary and past.min() >= 0 and rng.random() < tuning.LOGARITHM_CHANCE:
        rows = rows.with_columns(pl.col("y").log1p())

    training = rows.filter(is_training)
    fit = _fit_trees if rng.random() < tuning.TREES_CHANCE else _fit_line
    centre, scale = training["y"].to_numpy().mean(), training["y"].to_numpy().std() or 1.0
    predict = fit(_inputs(training, features, training), (training["y"].to_numpy() - centre) / scale)
    if rng.random() < tuning.BREAKS_CHANCE:
        rows = _with_breaks(rows, features, live_start, rng)
    predicted = centre + scale * predict(_inputs(rows, features, training))
    rows = rows.with_columns(p=predicted.clip(0.01, 0.99) if is_binary else predicted)

    cohorts = [COHORT] if COHORT in rows else []
    # A window must hold enough rows to be scored.
    hourly_rows = rows.height / (np.ptp(rows.select(_MICROS).to_numpy()) / DAY) / 24
    hours = [each for each in tuning.WINDOW_HOURS if each * hourly_rows >= tuning.FEWEST_WINDOW_ROWS]
    keys = {
        "name": stream.name,
        "timestamp": TIME,
        "window": f"{rng.choice(hours or [24])}h",
        "cohorts": cohorts,
        "features": dict.fromkeys(features, "numeric"),
        "prediction": {"column": "p", "task": "binary" if is_binary else "regression"},
        "id": "id",
        "label": "y",
        "loss_tolerance": float(rng.choice(tuning.LOSS_TOLERANCES)),
    }
    rows = rows.select(TIME, *cohorts, *features, "p", "y").with_row_index("id")
    reference = rows.filter(_MICROS.is_between(reference_start, live_start, closed="left"))
    return Deployment(Model.model_validate(keys), reference, rows.filter(live_start <= _MICROS))


def _fewer_rows(rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Keeps a few of the cohorts, which mostly move alike and would only slow the replay."""
    if COHORT not in rows:
        return rows
    names = rng.permutation(rows[COHORT].unique().sort().to_list())
    kept = names[: rng.integers(*tuning.COHORTS, endpoint=True)].tolist()
    rows = rows.filter(pl.col(COHORT).is_in(kept))
    return rows if len(kept) > 1 else rows.drop(COHORT)


def _drawn_weeks(rows: pl.DataFrame, rng: np.random.Generator) -> tuple[pl.DataFrame, int, int]:
    """Returns the rows of the drawn weeks, and the times at which the reference and the live rows begin."""
    first, last = (rows.select(_MICROS).to_numpy()[[0, -1], 0] // DAY * DAY).tolist()
    spare = (last - first) // WEEK - tuning.LIVE_WEEKS
    reference = int(rng.choice([each for each in tuning.REFERENCE_WEEKS if each < spare]))
    training = min(int(rng.choice(tuning.TRAINING_WEEKS)), spare - reference)
    start = first + int(rng.integers(spare - reference - training, endpoint=True)) * WEEK
    live_start = start + (training + reference) * WEEK
    rows = rows.filter(_MICROS.is_between(start, live_start + tuning.LIVE_WEEKS * WEEK, closed="left"))
    return rows, start + training * WEEK, live_start


def _with_breaks(
    rows: pl.DataFrame, features: list[str], start: int, rng: np.random.Generator
) -> pl.DataFrame:
    """Breaks inputs before the model reads them. That harms it only as far as it depends on them."""
    for onset in start + rng.integers(tuning.LIVE_WEEKS * WEEK, size=tuning.BREAKS):
        name = str(rng.choice(features))
        value = pl.col(name)
        broken = (value * 10, -value, value + value.std() * rng.normal(), value * rng.uniform(0.5, 1.5))
        hit = _MICROS.is_between(int(onset), int(onset + rng.integers(*tuning.BREAK_DAYS) * DAY))
        if COHORT in rows and rng.random() < tuning.CONFINED_CHANCE:
            hit &= pl.col(COHORT) == rows[COHORT][int(rng.integers(rows.height))]
        rows = rows.with_columns(
            pl.when(hit).then(broken[rng.integers(len(broken))]).otherwise(value).alias(name)
        )
    return rows


def _inputs(rows: pl.DataFrame, features: list[str], training: pl.DataFrame) -> Floats:
    """Returns the features, in units of their spread in training, and the time of day, as [column, row]."""
    known = training.select(features)
    values = (rows.select(features).to_numpy() - known.mean().to_numpy()) / (known.std().to_numpy() + 1e-9)
    angle = 2 * np.pi * rows.select(_MICROS % DAY / DAY).to_numpy()
    return np.asarray(np.nan_to_num(np.hstack([values, np.sin(angle), np.cos(angle)]).T))


def _fit_line(inputs: Floats, targets: Floats) -> _Predict:
    penalty = tuning.RIDGE * len(targets) * np.eye(len(inputs))
    coefficients = np.linalg.solve(inputs @ inputs.T + penalty, inputs @ targets)
    return lambda values: coefficients @ values


def _fit_trees(inputs: Floats, targets: Floats) -> _Predict:
    edges = np.quantile(inputs, np.linspace(0, 1, TREE_BINS + 1)[1:-1], axis=1).T

    def binned(values: Floats) -> np.ndarray:
        return np.array([np.searchsorted(*pair) for pair in zip(edges, values, strict=True)])

    held_out, start = np.arange(len(targets)) % 5 == 0, np.zeros((1, len(targets)))
    trees = BoostedTrees.fit(
        binned(inputs), np.ones(len(inputs), bool), start, targets[None], huber, held_out
    )
    return lambda values: trees(binned(values), np.zeros((1, values.shape[1])))[0]
