"""A change: one effect, on some columns of one cohort, with a strength that varies over time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints
from daews.offline.scenarios.effects import EFFECTS, Material
from daews.offline.scenarios.events import ALL


@dataclass(frozen=True)
class Change:
    effect: str  # a key of EFFECTS
    columns: tuple[str, ...]
    cohort: str
    start: int  # microseconds since the epoch
    step: int  # how long each strength lasts
    strengths: Floats


def times_of(rows: pl.DataFrame, material: Material) -> Ints:
    assert material.model.timestamp
    return rows[material.model.timestamp].dt.epoch("us").to_numpy()


def apply(rows: pl.DataFrame, changes: Iterable[Change], material: Material) -> pl.DataFrame:
    """`rows` are in order of time, with a timestamp that has a zone. Rows before a change are untouched."""
    for change in changes:
        times = times_of(rows, material)
        first, end = map(
            int, np.searchsorted(times, [change.start, change.start + change.step * len(change.strengths)])
        )
        if first == end:
            continue
        part, strength = rows[first:end], change.strengths[(times[first:end] - change.start) // change.step]
        if change.cohort != ALL:
            column, _, value = change.cohort.partition("=")
            strength = strength * (part[column].cast(pl.String) == value).fill_null(False).to_numpy()
        part = EFFECTS[change.effect](part, change.columns, strength, material)
        rows = pl.concat([rows[:first].cast(part.schema), part, rows[end:].cast(part.schema)])
    return rows.rechunk()
