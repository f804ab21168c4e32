"""Leaves paused windows out of what is learned from or compared. A pause may come after its windows."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from daews.config.schema import Model
from daews.ingest.batch import TIME
from daews.store.actions import Measures
from daews.store.pauses import StoredPause
from daews.windows.grid import WINDOW
from daews.windows.pauses import PauseSpan, spans_of
from daews.windows.sampling import in_cohorts


def spans(pauses: Iterable[StoredPause]) -> list[PauseSpan]:
    return spans_of([each.as_pause() for each in pauses if not each.cancelled], "UTC")


def sample(
    kept: pl.DataFrame, paused: Sequence[PauseSpan], model: Model, *, by_cohort: bool = False
) -> pl.DataFrame:
    """A window without one cohort misstates the mix and the volume, so it goes whole, unless `by_cohort`."""
    if kept.is_empty():
        return kept
    first, last = kept.select(first=pl.min(TIME), last=pl.max(TIME)).row(0)
    for span in (each for each in paused if each.start <= last and each.until > first):
        touched = pl.col(TIME).is_between(span.start, span.until, closed="left").any().over(WINDOW)
        kept = kept.filter(
            ~(touched & in_cohorts(span.cohorts, model) if by_cohort and span.cohorts else touched)
        )
    return kept


def performance(
    past: Mapping[int, Measures], paused: Sequence[PauseSpan], model: Model
) -> dict[int, Measures]:
    """`past` is by the window's end. A paused cohort takes with it those that share its rows."""
    left, ends = dict(past), np.array(list(past), np.int64)
    for span in paused:
        for end in ends[span.covers(ends - max(model.window.micros, 1), ends)].tolist():
            left[end] = {name: each for name, each in left[end].items() if not touches(span, name)}
    return {end: measures for end, measures in left.items() if measures or not past[end]}


def touches(span: PauseSpan, cohort: str) -> bool:
    """Only another value of the same column shares no row with a cohort."""
    column = cohort.partition("=")[0]
    return not span.cohorts or any(
        name == cohort or name.partition("=")[0] != column for name in span.cohorts
    )
