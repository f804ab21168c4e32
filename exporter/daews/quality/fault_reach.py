"""How much of a column's distribution the known faults could have moved."""

from typing import cast

import numpy as np

from daews.arrays import Bools, Floats, ratio
from daews.quality.checks import ROW_CHECKS, VALUE_CHECKS, Checklist
from daews.quality.limits import CheckResults
from daews.windows.cohorts import CohortIndex

NO_FAULT = -1.0
_NEGLIGIBLE = 0.01


def reach(
    verdict: CheckResults, faulty: Bools, checklist: Checklist, rows: Floats, cohort_index: CohortIndex
) -> Floats:
    """The largest Kolmogorov-Smirnov distance that faults explain, as [window, cohort, column].

    Losing or spoiling a share m of the values moves no cumulative share by more than m.
    """
    excess = ratio(np.maximum(verdict.share - verdict.usual, 0), 1 - verdict.usual)
    spoilt = np.where(faulty & checklist.distorting, excess, NO_FAULT)
    of_rows = spoilt[..., : len(ROW_CHECKS)].max(axis=-1)
    of_values = spoilt[..., len(ROW_CHECKS) :].reshape(*rows.shape, -1, len(VALUE_CHECKS)).max(axis=-1)
    own = np.maximum(of_values, of_rows[..., None])
    total = own.copy()
    # The same rows also belong to cohorts of the other splits. `all` is summed from the first.
    splits = np.maximum(cohort_index.splits, 0)
    for members in cohort_index.groups():
        others = splits != splits[members[0]]
        share = np.maximum(own[:, members], 0)
        hit = (rows[:, members, None] * share / np.maximum(1 - share, 0.05)).sum(axis=1, keepdims=True)
        spread = np.minimum(ratio(hit, rows[:, others, None]), share.max(axis=1, keepdims=True))
        total[:, others] = np.maximum(total[:, others], np.where(spread >= _NEGLIGIBLE, spread, NO_FAULT))
    return cast(Floats, total)
