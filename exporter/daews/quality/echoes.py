"""Finds the breaches in `all` that only repeat those of a few cohorts."""

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.quality import tuning
from daews.quality.checks import FRESHNESS, VOLUME, FailureCounts
from daews.quality.limits import CheckResults


def find_echoes(
    results: CheckResults, counts: FailureCounts, expected_rows: Floats, splits: list[Ints]
) -> Bools:
    """Returns, as [window, check], where `all` would pass without the few cohorts that breach the check."""
    echoes = np.zeros(results.breached[:, 0].shape, bool)
    if not results.breached[:, 0].any():
        return echoes
    totals = counts.total.copy()
    totals[..., VOLUME] = expected_rows
    excess = (results.share - results.usual) * results.breached
    excess[..., VOLUME] = np.maximum(excess[..., VOLUME], excess[..., FRESHNESS])
    spare = (results.share - results.limit)[:, 0] * totals[:, 0]  # the failures above the limit of `all`
    for members in splits:
        breaching, present = (excess[:, members] > 0).sum(axis=1), (totals[:, members] > 0).sum(axis=1)
        are_few = (breaching > 0) & (breaching <= np.maximum(tuning.FEW_COHORTS * present, 1))
        echoes |= are_few & ((excess * totals)[:, members].sum(axis=1) >= spare)
    echoes[:, FRESHNESS] = False
    return echoes & results.breached[:, 0]
