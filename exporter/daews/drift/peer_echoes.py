"""Finds cohorts that only seem to leave their peers, because one of those peers moved."""

import numpy as np

from daews.arrays import Bools, Floats, Ints, pick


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
