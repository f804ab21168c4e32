"""Decides which of many tests to report, so that few of those reported are false."""

import numpy as np

from daews.arrays import Bools, Floats


def benjamini_hochberg(p_values: Floats, tested: Bools, rate: float) -> Bools:
    """Returns the discoveries among the tested, of which a share `rate` is expected to be false."""
    ordered = np.sort(p_values[tested])
    limits = rate * np.arange(1, len(ordered) + 1) / max(len(ordered), 1)
    passing = ordered[ordered <= limits]
    if not len(passing):
        return np.zeros_like(tested)
    discovered: Bools = tested & (p_values <= passing[-1])
    return discovered
