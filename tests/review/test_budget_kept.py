"""The test of the budget, and what pauses leave of the follow-up's measures."""

import numpy as np

from daews.references.budget_monitor import PERIODS_PER_MISTAKE, evidence
from daews.review import paused_windows
from daews.windows.pauses import PauseSpan
from support.streams import Stream

HOUR = 3_600_000_000


def share_noticed(rate, periods, quiet_before=0):
    rng = np.random.default_rng(0)
    runs = (rng.uniform(0, periods, rng.poisson(rate * periods)) + quiet_before for _ in range(300))
    return np.mean([evidence(times) >= PERIODS_PER_MISTAKE for times in runs])


def test_a_model_right_at_its_budget_is_seldom_accused_however_often_it_is_looked_at():
    assert share_noticed(1, 12) <= 12 / PERIODS_PER_MISTAKE


def test_five_times_the_budget_is_noticed_within_three_periods_even_after_quiet_years():
    assert share_noticed(5, 3) > 0.8
    assert share_noticed(5, 3, quiet_before=36) > 0.8


def test_three_alerts_can_be_bad_luck():
    assert evidence([]) == 0
    assert evidence([5, 5.01, 5.02]) < PERIODS_PER_MISTAKE < evidence([5, 5.01, 5.02, 5.03])


def test_follow_up_compares_no_cohort_that_shares_rows_with_a_paused_one():
    window = {name: {"accuracy": 0.9} for name in ("all", "site=a", "site=b", "shift=night")}
    past = {hour * HOUR: window for hour in (1, 2, 3, 4)}
    spans = [PauseSpan(HOUR, 2 * HOUR, ()), PauseSpan(2 * HOUR, 3 * HOUR, ("site=a",))]
    left = paused_windows.unpaused_performance(past, spans, Stream().model())
    assert left == {HOUR: window, 3 * HOUR: {"site=b": {"accuracy": 0.9}}, 4 * HOUR: window}
