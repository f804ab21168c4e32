"""Checks a reference's windows as live ones are checked, so that its flaws compare with live flaws."""

import numpy as np

from daews.arrays import Bools, Floats, mean_where, quantile_where, ratio
from daews.quality import tuning
from daews.quality.accumulation import FailureCusum
from daews.quality.checks import Checklist, FailureCounts
from daews.quality.limits import CheckResults, compare_with_limits
from daews.quality.shortfall import Shortfall, ShortfallCusum


def check_as_if_live(
    counts: FailureCounts,
    checklist: Checklist,
    usual: Floats,
    margin: Floats,
    rows: Floats,
    expected_rows: Floats,
) -> CheckResults:
    dispersion = _dispersion(rows, expected_rows)
    results = compare_with_limits(counts, checklist, usual, margin, dispersion)
    results = FailureCusum.empty(checklist).advance(results, counts, margin, checklist)
    _shortfall(rows, expected_rows, dispersion).apply_to(results)
    results.set_silence(_silent(rows, expected_rows, dispersion), has_rows=rows > 0)
    results.judged[..., checklist.named("unseen")] = False  # they are the reference's own rare categories
    return results


def _dispersion(rows: Floats, expected_rows: Floats) -> Floats:
    """Returns the variance of the rows over their mean, without the outliers, as [window, cohort]."""
    comparable = (rows > 0) & (expected_rows >= 1)
    squares = ratio((rows - expected_rows) ** 2, expected_rows)
    squares = np.minimum(squares, quantile_where(squares, comparable, tuning.COMMON_RISE_QUANTILE))
    lowest = np.where(expected_rows < tuning.MIN_ROWS_FOR_STEADINESS, 1, tuning.MIN_DISPERSION)
    return np.maximum(mean_where(squares, comparable), lowest)


def _shortfall(rows: Floats, expected_rows: Floats, dispersion: Floats) -> Shortfall:
    cusum = ShortfallCusum()
    cusum.resize(rows.shape[1])
    by_window = [cusum.advance(*window)[0] for window in zip(rows, expected_rows, dispersion, strict=True)]
    return Shortfall(*np.stack(by_window, axis=1))


def _silent(rows: Floats, expected_rows: Floats, dispersion: Floats) -> Bools:
    missed = np.cumsum(expected_rows / np.maximum(dispersion, 1), axis=0)
    before_the_gap = np.maximum.accumulate(missed * (rows > 0))
    silent: Bools = missed - before_the_gap >= tuning.SILENCE_SURPRISE
    return silent
