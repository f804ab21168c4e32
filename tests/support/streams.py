"""Seeded synthetic streams, and a short way to replay them."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.signal import lfilter

from daews.config.schema import Model
from daews.ingest.input_table import InputTable
from daews.ingest.reference_file import Reference
from daews.ingest.validation import validate_rows
from daews.monitor.replay import replay

START = 1_767_571_200  # Monday 2026-01-05, in seconds
HOUR = 3600


@dataclass(frozen=True)
class Stream:
    """Rows of standard normal features f0, f1, ... in windows `w`, for cohorts `site` = s0, s1, ..."""

    features: int = 3
    cohorts: int = 1
    rows: int = 50  # per cohort and window
    seconds: int = HOUR  # in a window
    row_memory: float = 0.0  # AR(1) from row to row
    window_memory: float = 0.0  # AR(1) of a level that all rows of a window share
    daily: float = 0.0  # amplitude of a cycle

    def draw(self, windows, seed=0):
        rng = np.random.default_rng(seed)
        count = windows * self.rows
        seconds = np.arange(count) * self.seconds / self.rows
        values = _ar1(rng, (self.features, self.cohorts, count), self.row_memory)
        if self.window_memory:
            values += 0.5 * _ar1(rng, (*values.shape[:2], windows), self.window_memory).repeat(self.rows, -1)
        values += self.daily * np.sin(2 * np.pi * seconds / (24 * HOUR))
        columns = {
            "t": (START + seconds).repeat(self.cohorts),
            "w": (np.arange(count) // self.rows).repeat(self.cohorts),
            "site": pl.Series([f"s{at}" for at in range(self.cohorts)]).gather(
                np.tile(np.arange(self.cohorts), count)
            ),
        }
        features = {f"f{at}": each.T.ravel() for at, each in enumerate(values)}
        return pl.DataFrame(columns | features).with_row_index("id")

    def split(self, reference, live, seed=0):
        """Live windows are numbered from 0."""
        rows = self.draw(reference + live, seed).with_columns(pl.col("w") - reference)
        return rows.filter(pl.col("w") < 0), rows.filter(pl.col("w") >= 0)

    def model(self, **settings):
        defaults = {
            "name": "m",
            "timestamp": "t",
            "id": "id",
            "window": f"{self.seconds}s",
            "cohorts": ["site"] if self.cohorts > 1 else [],
            "features": {f"f{at}": "numeric" for at in range(self.features)},
        }
        return Model(**defaults | settings)


def _ar1(rng, shape, memory):
    noise = rng.standard_normal(shape, np.float32)
    if not memory:
        return noise
    noise[..., 0] /= np.sqrt(1 - memory**2)
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)


def batch(model, rows):
    return validate_rows(InputTable(rows), model, None).batch


def as_reference(model, rows):
    timed = model.timestamp in rows.columns
    return Reference(batch(model if timed else model.model_copy(update={"timestamp": None}), rows), timed, [])


def run(model, reference, live):
    return replay(model, None if reference is None else as_reference(model, reference), batch(model, live))


def during(first, end, site=None):
    inside = pl.col("w").is_between(first, end, closed="left")
    return inside & (pl.col("site") == site) if site else inside


def changed(rows, where, **columns):
    return rows.with_columns(
        pl.when(where).then(value).otherwise(name).alias(name) for name, value in columns.items()
    )


def warnings_of(history):
    return [each for each in history.episodes if each.kind == "drift" and each.level >= 2]


def incidents_of(history):
    return [each for each in history.episodes if each.kind == "quality"]


def window_of(history, instant):
    """The number of the live window that ends at an instant."""
    return int(np.searchsorted(history.timeline.ends, round(instant.timestamp() * 1e6)))
