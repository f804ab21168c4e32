"""Bounds how much of a column's distribution the known faults could have moved."""

from typing import cast

import numpy as np

from daews.arrays import Bools, Floats, ratio
from daews.quality import tuning
from daews.quality.checks import ROW_CHECKS, VALUE_CHECKS, Checklist
from daews.quality.limits import CheckResults
from daews.windows.cohorts import CohortIndex

NO_FAULT = -1.0  # the reach where there is no fault; a fault may have a reach of 0


def fault_reach(
    results: CheckResults,
    faulty: Bools,
    checklist: Checklist,
    rows: Floats,
    cohort_index: CohortIndex,
    broken: Bools | bool = False,
) -> Floats:
    """Returns the largest Kolmogorov-Smirnov distance that faults explain, as [window, cohort, column].

    Losing or corrupting a share m of the values moves no cumulative share by more than m.
    A gross break explains any distance in the cells that it has `broken`.
    """
    excess = ratio(np.maximum(results.share - results.usual, 0), 1 - results.usual)
    affected = np.where(faulty & checklist.distorting, excess, NO_FAULT)
    of_rows = affected[..., : len(ROW_CHECKS)].max(axis=-1)
    of_values = affected[..., len(ROW_CHECKS) :].reshape(*rows.shape, -1, len(VALUE_CHECKS)).max(axis=-1)
    direct = np.where(broken, 1, np.maximum(of_values, of_rows[..., None]))

    # The same rows also belong to cohorts of the other splits. `all` is summed from the first split.
    reach = direct.copy()
    splits = np.maximum(cohort_index.splits, 0)
    for members in cohort_index.groups():
        others = splits != splits[members[0]]
        share = np.maximum(direct[:, members], 0)
        affected_rows = rows[:, members, None] * share / np.maximum(1 - share, tuning.MIN_SURVIVING_SHARE)
        spread = ratio(affected_rows.sum(axis=1, keepdims=True), rows[:, others, None])
        spread = np.minimum(spread, share.max(axis=1, keepdims=True))
        spread = np.where(spread >= tuning.MIN_FAULT_SPREAD, spread, NO_FAULT)
        reach[:, others] = np.maximum(reach[:, others], spread)
    return cast(Floats, reach)
