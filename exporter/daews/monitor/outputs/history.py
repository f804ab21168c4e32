"""Turns the summaries of windows into entries of the history, each beside what the reference expects."""

from collections.abc import Mapping, Sequence

import numpy as np

from daews.arrays import Floats, shares
from daews.config.schema import Model
from daews.history.layout import HistoryLayout
from daews.history.table import HistoryTable
from daews.monitor.fitting.baseline import Baseline
from daews.windows.grid import Windows
from daews.windows.summaries.summary import Summary


class HistoryTabulator:
    """It serves one basis, and so one monitor."""

    def __init__(self, model: Model, baseline: Baseline, importance: Mapping[str, float]) -> None:
        layer = model.name.partition("/")[2] or None
        self._layout = HistoryLayout.of(layer, baseline.basis, importance)
        self._sensitive = model.hidden

    def table(
        self,
        baseline: Baseline,
        cohorts: Sequence[str],
        windows: Windows,
        summary: Summary,
        expected_rows: Floats,
    ) -> HistoryTable:
        columns = len(self._layout.columns)
        counts = summary.counts[:, :, :columns]
        values = counts.sum(axis=-1)
        expected, expected_totals = np.zeros_like(counts), np.zeros(values.shape)
        if drift := baseline.drift:
            sources = drift.anchor.sources(counts.shape[1])
            usual = drift.anchor.profile.at(baseline.calendar.slots(windows), len(windows))
            expected = shares(usual[:, sources, :columns]) * values[..., None]
            expected_totals = np.einsum("wcsb,sb->wcs", expected, drift.anchor.signals.centres[:columns])
            expected_totals += drift.mean_bias[sources, :columns] * values
        table = HistoryTable.of_windows(
            self._layout,
            cohorts,
            windows.starts,
            windows.ends,
            rows=summary.rows,
            expected_rows=expected_rows,
            counts=counts,
            expected_counts=expected,
            totals=summary.totals,
            expected_totals=expected_totals,
            low=summary.low,
            high=summary.high,
        )
        return table.hiding(self._sensitive)
