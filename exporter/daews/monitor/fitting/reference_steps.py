"""Runs the test for steps over a reference's own windows, which say how clear a step may be by chance."""

import numpy as np

from daews.breaks.column_steps import gaps_from_the_anchor, step_threshold
from daews.breaks.tuning import LASTING_STEP_SCORE
from daews.config.schema import Model
from daews.drift.multivariate import discrepancy_histogram, feature_means_of
from daews.drift.scorable import eligible_cells, merge_thin_cells
from daews.drift.thin_windows import ThinWindows
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.fitting.fit import ReferenceWindows
from daews.windows.cohorts import CohortIndex


def threshold_of_steps(
    model: Model, baseline: Baseline, cohort_index: CohortIndex, reference: ReferenceWindows
) -> float:
    if not baseline.drift:
        return LASTING_STEP_SCORE
    anchor, summary, windows = baseline.drift.anchor, reference.summary, reference.windows
    # Only the columns' histograms matter here, so the multivariate signals get no discrepancy.
    discrepancies = [
        discrepancy_histogram(np.zeros((*means.rows.shape, 1)), means)
        for means in feature_means_of(baseline.basis, summary)
    ]
    usual = anchor.profile.at(baseline.calendar.slots(windows), len(windows))
    cells = anchor.compare(anchor.signals.histograms(summary, discrepancies), usual, cohort_index)
    eligible = eligible_cells(anchor, cells, summary, cells.rows > 0, cohort_index, model.min_rows)
    comparison, totals, _ = merge_thin_cells(eligible, ThinWindows([]), model.min_rows)
    gaps = gaps_from_the_anchor(comparison, totals, summary.low, baseline.basis.numeric)
    is_feature = [baseline.basis.names[column] in model.features for column in baseline.basis.numeric]
    return step_threshold(gaps[:, :, is_feature], cohort_index.groups())
