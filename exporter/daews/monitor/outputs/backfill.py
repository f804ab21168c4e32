"""Summarises rows whose own windows have closed, for the history alone. The monitor does not change."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

import numpy as np
import polars as pl

from daews.history.table import HistoryTable
from daews.ingest.validation import add_missing_columns
from daews.monitor.monitor import Monitor
from daews.windows.grid import Grid, cut, in_slices
from daews.windows.summaries.row_order import PreviousRows
from daews.windows.summaries.summarise import SummariserState, summarise


def history_of_past_rows(monitor: Monitor, rows: pl.DataFrame) -> Iterator[HistoryTable]:
    """Yields their entries by event time, a few windows at once. The model has windows of event time."""
    model, baseline = monitor.model, monitor.baseline
    basis = replace(baseline.basis, joint=None)  # the history has no use for the costly joint features
    summariser = SummariserState(
        deepcopy(monitor.cohort_index), PreviousRows(np.empty((len(basis.numeric), 0)))
    )
    rows, windows = cut(add_missing_columns(rows, model), model.window, Grid.of(model), longest_gap=0)
    for part in in_slices(windows, rows, lambda: monitor.max_windows):
        summary = summarise(model, basis, summariser, len(part.windows), [part.rows]).summary
        cohorts, expected_rows = summariser.cohort_index.names, np.zeros(summary.rows.shape)
        yield monitor.history_tabulator.table(baseline, cohorts, part.windows, summary, expected_rows)
