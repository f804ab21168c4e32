from dataclasses import dataclass
from typing import Annotated

import numpy as np

from daews.arrays import Floats
from daews.checkpoint.component import COHORT, OTHER, SIGNAL, Axes, Component, matching_positions


@dataclass
class Inner(Component):
    lags: Annotated[Floats, Axes(OTHER, COHORT, SIGNAL, empty=-1)]


@dataclass
class Outer(Component):
    counts: Annotated[Floats, Axes(COHORT)]
    inner: list[Inner]


def two_cohorts():
    return Outer(np.array([5.0, 6.0]), [Inner(np.array([[[1.0, 2.0], [3.0, 4.0]]]))])


def test_new_cohorts_start_empty_in_every_part():
    state = two_cohorts()
    state.resize(3)
    assert state.counts.tolist() == [5, 6, 0]
    assert state.inner[0].lags.tolist() == [[[1, 2], [3, 4], [-1, -1]]]


def test_a_reset_cohort_is_as_a_new_one_and_earlier_results_keep_their_values():
    state = two_cohorts()
    earlier = state.counts
    state.reset(np.array([True, False]))
    assert state.counts.tolist() == [0, 6]
    assert state.inner[0].lags.tolist() == [[[-1, -1], [3, 4]]]
    assert earlier.tolist() == [5, 6]


def test_a_remapping_follows_names_along_each_axis():
    state = two_cohorts()
    cohorts, signals = matching_positions("ab", "ba"), matching_positions("xy", "yzx")
    state.remap({COHORT: cohorts, SIGNAL: signals})
    assert state.counts.tolist() == [6, 5]
    assert state.inner[0].lags.tolist() == [[[4, -1, 3], [2, -1, 1]]]
