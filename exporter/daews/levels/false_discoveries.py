"""Which of many tests to report."""

import numpy as np

from daews.arrays import Bools, Floats


def benjamini_hochberg(p_values: Floats, tested: Bools, rate: float) -> Bools:
    """The discoveries among the tested, of which a share `rate` is expected to be false."""
    ordered = np.sort(p_values[tested])
    passing = np.flatnonzero(ordered <= rate * np.arange(1, len(ordered) + 1) / max(len(ordered), 1))
    return tested & (p_values <= ordered[passing[-1]]) if len(passing) else np.zeros_like(tested)
