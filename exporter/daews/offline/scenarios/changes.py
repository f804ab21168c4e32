"""Applies changes to rows. A change is one effect on one cohort, with a strength that varies over time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints
from daews.offline.scenarios.effects import EFFECTS, EffectContext
from daews.offline.scenarios.events import ALL


@dataclass(frozen=True)
class Change:
    effect: str  # a key of EFFECTS
    columns: tuple[str, ...]
    cohort: str
    start: int  # microseconds since the epoch
    step: int  # how long each strength lasts
    strengths: Floats


def times_of(rows: pl.DataFrame, context: EffectContext) -> Ints:
    assert context.model.timestamp
    return rows[context.model.timestamp].dt.epoch("us").to_numpy()


def apply(rows: pl.DataFrame, changes: Iterable[Change], context: EffectContext) -> pl.DataFrame:
    """Returns the rows with the changes applied.

    The rows must be in order of time, and their timestamp must have a zone.
    """
    for change in changes:
        times = times_of(rows, context)
        first, end = map(
            int, np.searchsorted(times, [change.start, change.start + change.step * len(change.strengths)])
        )
        if first == end:
            continue
        part, strength = rows[first:end], change.strengths[(times[first:end] - change.start) // change.step]
        if change.cohort != ALL:
            column, _, value = change.cohort.partition("=")
            strength = strength * (part[column].cast(pl.String) == value).fill_null(False).to_numpy()
        part = EFFECTS[change.effect](part, change.columns, strength, context)
        rows = pl.concat([rows[:first].cast(part.schema), part, rows[end:].cast(part.schema)])
    return rows.rechunk()
