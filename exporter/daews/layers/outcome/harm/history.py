"""Turns the losses of windows into entries of the history, each beside the reference's loss."""

import numpy as np

from daews.arrays import Floats
from daews.history.layout import HistoryColumn, HistoryLayout
from daews.history.table import HistoryTable
from daews.layers.outcome.columns import OUTCOME
from daews.layers.outcome.harm.losses import WindowLosses
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows


def loss_history(
    measure: str, cohort_index: CohortIndex, windows: Windows, losses: WindowLosses, usual: Floats
) -> HistoryTable:
    """`usual` is the reference's loss in each cohort. The measured and the estimated loss are the columns."""
    layout = HistoryLayout(
        OUTCOME, (HistoryColumn(measure, "loss"), HistoryColumn(measure, "estimated_loss")), width=1
    )
    counts = np.stack([losses.labelled, losses.estimated], axis=-1)
    return HistoryTable.of_windows(
        layout,
        cohort_index.names,
        windows.starts,
        windows.ends,
        rows=losses.rows,
        expected_rows=np.zeros_like(losses.rows),
        counts=counts[..., None],
        expected_counts=counts[..., None],
        totals=np.stack([losses.total, losses.estimated_total], axis=-1),
        expected_totals=counts * usual[:, None],
        low=np.full(counts.shape, np.nan),
        high=np.full(counts.shape, np.nan),
    )
