"""Summarises two sets of rows on one basis, which is fitted on both together."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from daews.config.schema import Model
from daews.drift.signals import Signals, signals_of
from daews.ingest.batch import TIME
from daews.ingest.row_sample import RowSample
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW
from daews.windows.summaries.basis import fit_basis
from daews.windows.summaries.row_order import PreviousRows
from daews.windows.summaries.summarise import SummariserState, summarise
from daews.windows.summaries.summary import Summary

REFERENCE, CURRENT = 0, 1  # the two windows
_FITTED_ROWS = 20_000


@dataclass(frozen=True)
class TwoSummaries:
    summary: Summary
    signals: Signals
    cohorts: list[str]
    notes: list[str]


def pooled_sample(reference: Iterable[pl.DataFrame], current: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Draws rows without regard to their side. Bins from one side alone would make the other look changed."""
    sample = RowSample(_FITTED_ROWS)
    for batch in chain(reference, current):
        sample.add(batch)
    shuffled = sample.rows().sample(fraction=1, shuffle=True, seed=0)
    return shuffled.with_columns(pl.int_range(pl.len()).alias(TIME))


def summarise_both(
    model: Model, pooled: pl.DataFrame, reference: Iterable[pl.DataFrame], current: Iterable[pl.DataFrame]
) -> TwoSummaries:
    basis, cohort_index = fit_basis(model, pooled), CohortIndex()
    cohort_index.admit_largest(pooled, model)
    summariser = SummariserState(cohort_index, PreviousRows(np.empty((len(basis.numeric), 0))))
    # All rows get one time, because the map that reconstructs a row depends on its time.
    chunks = (
        batch.with_columns(
            pl.lit(window, pl.Int64).alias(WINDOW), pl.lit(pooled.height, pl.Int64).alias(TIME)
        )
        for window, batches in ((REFERENCE, reference), (CURRENT, current))
        for batch in batches
    )
    summary = summarise(model, basis, summariser, 2, chunks).summary
    signals = signals_of(basis, cohort_index, model.cohorts, summary.rows.sum(axis=0))
    notes = []
    if rows := summariser.cohort_overflow:
        notes.append(f"{rows:,} rows belong to cohorts beyond `max_cohorts`, and count in `all` only.")
    return TwoSummaries(summary, signals, cohort_index.names, notes)
