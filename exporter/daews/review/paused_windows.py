"""Leaves paused windows out of stored rows and performance figures, since a pause may be added late."""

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


def pause_spans(pauses: Iterable[StoredPause]) -> list[PauseSpan]:
    return spans_of([pause.as_pause() for pause in pauses if not pause.cancelled], "UTC")


def unpaused_rows(
    rows: pl.DataFrame, paused: Sequence[PauseSpan], model: Model, *, by_cohort: bool = False
) -> pl.DataFrame:
    """Returns the rows outside the paused windows.

    A window that lacks one cohort misstates the mix and the volume, so it goes whole, unless `by_cohort`.
    """
    if rows.is_empty():
        return rows
    first, last = rows.select(first=pl.min(TIME), last=pl.max(TIME)).row(0)
    for span in paused:
        if span.start > last or span.until <= first:
            continue
        is_paused = pl.col(TIME).is_between(span.start, span.until, closed="left").any().over(WINDOW)
        if by_cohort and span.cohorts:
            is_paused &= in_cohorts(span.cohorts, model)
        rows = rows.filter(~is_paused)
    return rows


def unpaused_performance(
    past: Mapping[int, Measures], paused: Sequence[PauseSpan], model: Model
) -> dict[int, Measures]:
    """Returns the measures, by the window's end, without paused cohorts and those that share their rows."""
    remaining = dict(past)
    ends = np.array(list(past), np.int64)
    starts = ends - max(model.window.micros, 1)
    for span in paused:
        for end in ends[span.covers(starts, ends)].tolist():
            remaining[end] = {
                cohort: measures
                for cohort, measures in remaining[end].items()
                if not covers_cohort(span, cohort)
            }
    return {end: measures for end, measures in remaining.items() if measures or not past[end]}


def covers_cohort(span: PauseSpan, cohort: str) -> bool:
    """Returns whether the pause covers rows of the cohort. Only a cohort's peers share no row with it."""
    column = cohort.partition("=")[0]
    return not span.cohorts or any(
        name == cohort or name.partition("=")[0] != column for name in span.cohorts
    )
