"""The comparison's intervals hold however often they are looked at. benchmarks/releases.py has more seeds."""

import pytest
from scipy.stats import norm

from support.canaries import Canary

FAIR = {
    "random": Canary(rows=600),
    "mostly one cohort": Canary(shares=(0.5, 0.02, 0), rows=600),
    "sticky users": Canary(burst=10, rows=600),
}


@pytest.mark.parametrize("canary", FAIR.values(), ids=FAIR)
def test_an_equal_candidate_is_seldom_called_better_or_worse_and_never_different(canary):
    wrong = [
        any(each.state != "undecided" for each in canary.looks("outcomes", 25, seed)) for seed in range(12)
    ]
    assert sum(wrong) <= 2
    states = [each.state for each in canary.looks("predictions", 100, seed=0)]
    assert (states[0], states[-1]) == ("not_enough_data", "alike")
    assert "differs" not in states


@pytest.mark.parametrize(("shift", "state"), [(0.3, "worse"), (-0.3, "better")])
def test_a_real_difference_is_found_and_lies_in_the_interval(shift, state):
    canary = Canary(shift, shares=(0.5, 0.02, 0), levels=0)
    *_, loss = canary.looks("outcomes", 30, seed=1)
    assert loss.state == state
    assert loss.lower < shift < loss.upper < loss.lower + 0.2
    *_, distance = canary.looks("predictions", 30, seed=1)
    assert distance.state == "differs"
    assert distance.lower < 2 * norm.cdf(0.15) - 1 < distance.upper


def test_releases_that_share_no_cohort_cannot_be_compared():
    *_, last = Canary(shares=(1, 0, 0)).looks("predictions", 10, seed=0)
    assert (last.state, last.rows, last.upper) == ("not_enough_data", 0, None)
