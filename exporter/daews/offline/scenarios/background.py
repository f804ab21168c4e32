"""Draws a stable stream that resembles real ones, with daily cycles, autocorrelation and heavy tails."""

from typing import Any

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.special import expit, ndtr

from daews.arrays import Floats, Ints
from daews.config.durations import DAY, MINUTE, SECOND
from daews.config.schema import Model
from daews.offline.scenarios import tuning
from daews.offline.scenarios.settings import Settings, draw_count

START = 1_767_571_200 * SECOND  # a Monday's midnight
_DIMENSIONS = 8
_GROUNDING = ("unsupported_claims", "contradiction", "human_correction")


def autocorrelated_noise(rng: np.random.Generator, shape: tuple[int, ...], memory: float) -> Floats:
    """Returns standard normal values, each correlated by `memory` with the one before it on the last axis."""
    innovation = np.sqrt(1 - memory**2)
    noise = rng.standard_normal(shape)
    noise[..., 0] /= innovation
    return np.asarray(lfilter([innovation], [1, -memory], noise))


def seasons(rng: np.random.Generator, columns: int, times: Ints) -> Floats:
    """Returns each column's yearly cycle at these times, as [column, time]. The cycles peak near together."""
    phases = rng.random() + rng.normal(scale=tuning.SEASON_PHASE_SPREAD, size=(columns, 1))
    heights = rng.uniform(*tuning.SEASON_HEIGHT) * rng.normal(size=(columns, 1))
    return np.asarray(heights * np.sin(2 * np.pi * (times / (365 * DAY) + phases)))


def draw_model(settings: Settings, rng: np.random.Generator) -> Model:
    """Draws the config of a model: its features, and whether it has labels, an embedding and grounding."""
    chances = settings.label_chance, settings.embedding_chance, settings.grounding_chance
    labelled, embedded, grounded = rng.random(3) < chances
    features = {f"x{at}": "numeric" for at in range(draw_count(rng, settings.features))}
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
    """Draws the rows of the reference and then of the live windows, without predictions or labels."""
    windows, length = settings.reference_windows + settings.live_windows, settings.window_minutes * MINUTE
    cohorts, rows = draw_count(rng, settings.cohorts), draw_count(rng, settings.rows)
    numeric = [name for name, column in model.features.items() if column.type == "numeric"]
    embedded = _DIMENSIONS if "embedding" in model.features else 0
    columns = len(numeric) + embedded + (len(_GROUNDING) if model.grounding else 0)

    # Each row's cohort, window and time.
    traffic = rows * (1 + tuning.TRAFFIC_CYCLE * np.sin(2 * np.pi * np.arange(windows) * length / DAY))
    sizes = rng.poisson(np.outer(rng.uniform(*tuning.COHORT_SIZE, cohorts), traffic))
    cohort, window = np.divmod(np.arange(sizes.size).repeat(sizes.ravel()), windows)
    times = window * length + rng.integers(length, size=len(window))
    times = times[np.lexsort((times, cohort))]

    # Each row's own noise, with Student's t tails. The first series is common to all columns.
    memory, tail = rng.uniform(*settings.window_memory), rng.uniform(*settings.tail)
    row_noise = autocorrelated_noise(rng, (columns + 1, len(times)), rng.uniform(*settings.row_memory))
    correlated = row_noise[1:] + rng.uniform(*tuning.COMMON_ROW_LOADING, (columns, 1)) * row_noise[0]
    values = correlated * np.sqrt((tail - 2) / rng.chisquare(tail, len(times)))

    # The levels that whole windows share, and the daily cycle.
    slow_noise = autocorrelated_noise(rng, (columns + 1, 1, windows), memory)
    shared_level = tuning.OWN_LEVEL_LOADING * slow_noise[1:] + tuning.COMMON_LEVEL_LOADING * slow_noise[0]
    levels = (
        rng.uniform(*settings.shared_noise) * shared_level
        + rng.uniform(*settings.cohort_noise) * autocorrelated_noise(rng, (columns, cohorts, windows), memory)
        + rng.normal(scale=tuning.COHORT_OFFSET, size=(columns, cohorts, 1))
    )
    phase = 2 * np.pi * (times / DAY + rng.random((columns, 1)))
    values += levels[:, cohort, window] + rng.uniform(*settings.cycle, (columns, 1)) * np.sin(phase)

    table: dict[str, Any] = {
        "timestamp": pl.Series(START + times).cast(pl.Datetime("us", "UTC")),
        "site": pl.Series([f"s{number}" for number in range(cohorts)]).gather(cohort),
    }
    for name, column in zip(numeric, values, strict=False):
        table[name] = np.exp(tuning.SKEWED_SCALE * column) if rng.random() < tuning.SKEWED_CHANCE else column
    if embedded:
        table["embedding"] = np.ascontiguousarray(values[len(numeric) :][:embedded].T, np.float32)
    if model.grounding:
        unsupported, contradiction, corrected = values[-len(_GROUNDING) :]
        scores = (
            expit(unsupported - 1),
            expit(contradiction - 2),
            (ndtr(corrected) > tuning.CORRECTION_QUANTILE).astype(float),
        )
        table |= zip(_GROUNDING, scores, strict=True)
    return pl.DataFrame(table).sort("timestamp", maintain_order=True).with_row_index("id")


def with_outcomes(
    rows: pl.DataFrame, model: Model, reference_rows: int, rng: np.random.Generator
) -> pl.DataFrame:
    """Adds predictions and labels, which follow one fixed function of the features."""
    if not model.label:
        return rows
    values = rows.select(name for name, each in model.features.items() if each.type == "numeric").to_numpy()
    signal = ((values - values[:reference_rows].mean(0)) / values[:reference_rows].std(0)) @ rng.normal(
        size=values.shape[1]
    )
    odds = tuning.LOG_ODDS_SPREAD * signal / signal[:reference_rows].std() - rng.uniform(
        *tuning.LOG_ODDS_OFFSET
    )
    truth = expit(
        odds + rng.normal(scale=tuning.LABEL_NOISE, size=len(odds))
    )  # the model does not see everything
    return rows.with_columns(p=expit(odds), y=(rng.random(len(odds)) < truth).astype(np.int8))
