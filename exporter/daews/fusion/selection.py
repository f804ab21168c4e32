"""Which of many cells to name."""

import numpy as np

from daews.arrays import Bools, Floats, Ints, pick


def benjamini_hochberg(p_values: Floats, tested: Bools, rate: float) -> Bools:
    """The discoveries among the tested, of which a share `rate` is expected to be false."""
    ordered = np.sort(p_values[tested])
    passing = np.flatnonzero(ordered <= rate * np.arange(1, len(ordered) + 1) / max(len(ordered), 1))
    return tested & (p_values <= ordered[passing[-1]]) if len(passing) else np.zeros_like(tested)


def echoes(trend: Floats, leader: Ints, alarming: Bools, groups: list[Ints]) -> Bools:
    """Cells whose gap from their peers only mirrors another cohort's change, as [window, cohort, signal].

    `trend` is the recent score against peers, [window, cohort, contrast]. `leader` is each cell's strongest.
    """
    echo = np.zeros(alarming.shape, bool)
    own = np.take_along_axis(trend, leader, axis=-1)
    for members in groups:
        source = np.argmax(np.abs(own[:, members]) * alarming[:, members], axis=1)
        contrast, moved = pick(leader[:, members], source, 1), pick(own[:, members], source, 1)
        theirs = np.take_along_axis(trend[:, members], contrast[:, None], axis=-1)
        echo[:, members] = pick(alarming[:, members], source, 1)[:, None] & (theirs * moved[:, None] < 0)
    return echo
