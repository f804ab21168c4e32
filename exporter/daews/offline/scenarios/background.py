"""A stable stream with the habits of real ones: daily cycles, memory, heavy tails and shared noise."""

from typing import Any

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import expit, ndtr

from daews.arrays import Floats
from daews.config.durations import DAY, MINUTE, SECOND
from daews.config.schema import Model
from daews.offline.scenarios.settings import Settings, count

START = 1_767_571_200 * SECOND  # a Monday's midnight
_DIMENSIONS = 8
_GROUNDING = ("unsupported_claims", "contradiction", "human_correction")


def wander(rng: np.random.Generator, shape: tuple[int, ...], memory: float) -> Floats:
    """Standard normal values, each correlated by `memory` with the one before it on the last axis."""
    fresh = np.sqrt(1 - memory**2)
    noise = rng.standard_normal(shape)
    noise[..., 0] /= fresh
    return np.asarray(lfilter([fresh], [1, -memory], noise))


def draw_model(settings: Settings, rng: np.random.Generator) -> Model:
    chances = settings.label_chance, settings.embedding_chance, settings.grounding_chance
    labelled, embedded, grounded = rng.random(3) < chances
    features = {f"x{at}": "numeric" for at in range(count(rng, settings.features))}
    keys: dict[str, Any] = {
        "name": "scenario",
        "timestamp": "timestamp",
        "id": "id",
        "window": f"{settings.window_minutes}m",
        "false_alert_every": f"{settings.window_minutes * settings.budget_windows}m",
        "cohorts": ["site"],
        "features": features | ({"embedding": "embedding"} if embedded else {}),
    }
    if labelled:
        keys |= {"prediction": {"column": "p", "task": "binary"}, "label": "y"}
    if grounded:
        keys["grounding"] = {"scores": {name: name for name in _GROUNDING}}
    return Model(**keys)


def draw_rows(model: Model, settings: Settings, rng: np.random.Generator) -> pl.DataFrame:
    """The reference's windows and then the live ones, as yet without predictions and labels."""
    windows, length = settings.reference_windows + settings.live_windows, settings.window_minutes * MINUTE
    cohorts, rows = count(rng, settings.cohorts), count(rng, settings.rows)
    numeric = [name for name, each in model.features.items() if each.type == "numeric"]
    embedded = _DIMENSIONS * ("embedding" in model.features)
    columns = len(numeric) + embedded + len(_GROUNDING) * bool(model.grounding)

    traffic = rows * (1 + 0.2 * np.sin(2 * np.pi * np.arange(windows) * length / DAY))
    sizes = rng.poisson(np.outer(rng.uniform(0.8, 1.2, cohorts), traffic))
    cohort, window = np.divmod(np.arange(sizes.size).repeat(sizes.ravel()), windows)
    times = window * length + rng.integers(length, size=len(window))
    times = times[np.lexsort((times, cohort))]

    memory, tail = rng.uniform(*settings.window_memory), rng.uniform(*settings.tail)
    own = wander(rng, (columns + 1, len(times)), rng.uniform(*settings.row_memory))
    values = (own[1:] + rng.uniform(-0.6, 0.6, (columns, 1)) * own[0]) * np.sqrt(
        (tail - 2) / rng.chisquare(tail, len(times))
    )
    weather = wander(rng, (columns + 1, 1, windows), memory)
    levels = (
        rng.uniform(*settings.shared_noise) * (0.8 * weather[1:] + 0.6 * weather[0])
        + rng.uniform(*settings.cohort_noise) * wander(rng, (columns, cohorts, windows), memory)
        + rng.normal(scale=0.2, size=(columns, cohorts, 1))
    )
    phase = 2 * np.pi * (times / DAY + rng.random((columns, 1)))
    values += levels[:, cohort, window] + rng.uniform(*settings.cycle, (columns, 1)) * np.sin(phase)

    table: dict[str, Any] = {
        "timestamp": pl.Series(START + times).cast(pl.Datetime("us", "UTC")),
        "site": pl.Series([f"s{at}" for at in range(cohorts)]).gather(cohort),
    }
    for name, each in zip(numeric, values, strict=False):
        table[name] = np.exp(0.3 * each) if rng.random() < 0.3 else each
    if embedded:
        table["embedding"] = np.ascontiguousarray(values[len(numeric) :][:embedded].T, np.float32)
    if model.grounding:
        unsupported, contradiction, corrected = values[-len(_GROUNDING) :]
        scores = expit(unsupported - 1), expit(contradiction - 2), (ndtr(corrected) > 0.9).astype(float)
        table |= zip(_GROUNDING, scores, strict=True)
    return pl.DataFrame(table).sort("timestamp", maintain_order=True).with_row_index("id")


def with_outcomes(rows: pl.DataFrame, model: Model, past: int, rng: np.random.Generator) -> pl.DataFrame:
    """Predictions and labels by one fixed law of the features, scaled on the first `past` rows."""
    if not model.label:
        return rows
    values = rows.select(name for name, each in model.features.items() if each.type == "numeric").to_numpy()
    signal = ((values - values[:past].mean(0)) / values[:past].std(0)) @ rng.normal(size=values.shape[1])
    odds = 2 * signal / signal[:past].std() - rng.uniform(0, 1.5)
    truth = expit(odds + rng.normal(scale=0.5, size=len(odds)))  # the model does not see everything
    return rows.with_columns(p=expit(odds), y=(rng.random(len(odds)) < truth).astype(np.int8))
