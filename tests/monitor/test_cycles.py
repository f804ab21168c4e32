"""Monthly and yearly cycles: expected where the reference shows them, and never invented."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from daews.monitor.fitting.from_reference import learn_baseline
from daews.windows.cycle_tests import has_monthly_swing, has_yearly_swing, unusual_month_days
from daews.windows.month_days import is_month_day
from support.calendars import DAY, FIRST, dates, model, seasons, traffic
from support.regimes import Accepting
from support.sensors import ar1
from support.streams import as_reference, run


def notified(rows, reference_days, window="1d"):
    """The budget is so long that these runs should have no false alert."""
    history = run(
        model(window, false_alert_every="1000d"),
        rows.filter(reference_days > DAY),
        rows.filter(reference_days <= DAY),
    )
    return [episode for episode in history.episodes if episode.firing]


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("1", [date(2024, 2, 1), date(2024, 3, 1)]),
        ("31", [date(2024, 3, 31)]),
        ("last", [date(2024, 2, 29), date(2024, 3, 31)]),
        ("second last", [date(2024, 2, 28), date(2024, 3, 30)]),
        ("last working", [date(2024, 2, 29), date(2024, 3, 29)]),
    ],
)
def test_the_days_of_february_and_march(name, wanted):
    days = dates(91)[31:]
    assert days[is_month_day(name, days)].astype("datetime64[D]").tolist() == wanted


@pytest.mark.parametrize("names", [("1",), ("last",), ("last working",), ("first working",), ("15", "last")])
def test_the_days_that_stand_out_are_named(names):
    days = dates(366)
    series = ar1(0.5, np.random.default_rng(0), len(days)) + 3.0 * (days % 7 == 2)
    series += 5 * sum(is_month_day(name, days) for name in names)
    assert set(unusual_month_days(days, series[:, None])) == set(names)


@pytest.mark.parametrize(("window", "rows", "months"), [("1d", 30, 12), ("1d", 30, 4), ("6h", 80, 4)])
def test_a_large_first_of_the_month_is_expected_and_its_absence_is_noticed(window, rows, months):
    days = dates(months * 30 + 100)
    first, weekend = is_month_day("1", days), (days - 4) % 7 >= 5
    usual = traffic(3.0 * first, rows * (1 + 5 * first - 0.5 * weekend))
    assert not notified(usual, months * 30, window)

    last_run = int(np.flatnonzero(first)[-2])
    without_it = usual.filter((last_run != DAY) | (pl.int_range(pl.len()) % 6 == 0))
    assert [episode.diagnosis for episode in notified(without_it, months * 30, window)] == ["ingestion"]


def test_a_swing_within_each_month_hides_no_small_change():
    days = dates(300)
    since_payday = (
        days.astype("datetime64[D]") - days.astype("datetime64[D]").astype("datetime64[M]")
    ).astype(int)
    rows = traffic(-0.15 * since_payday + 0.5 * (np.arange(300) >= 250), rows=100)
    (warning,) = notified(rows, 182)
    assert warning.raised_at.timestamp() / 86_400 - FIRST > 250


def test_the_yearly_swing_is_expected_and_a_lasting_change_smaller_than_it_is_found():
    means = seasons(800)
    assert not notified(traffic(means), 365)
    warning, *_ = notified(traffic(means - 0.8 * (np.arange(len(means)) >= 500)), 365)
    assert 500 < warning.raised_at.timestamp() / 86_400 - FIRST < 700


def test_less_than_a_year_gives_no_yearly_cycle():
    reference = as_reference(model(), traffic(seasons(300)))
    assert not learn_baseline(model(), reference).baseline.calendar.yearly


@pytest.mark.parametrize(
    "kind", ["shuffled weeks", "trend", "curved trend", "level shift", "random walk", "heavy tails"]
)
def test_no_cycle_is_invented(kind):
    rng, days = np.random.default_rng(0), dates(364)
    draw = {
        "shuffled weeks": lambda: rng.permutation(seasons(364).reshape(52, 7)).ravel(),
        "trend": lambda: np.linspace(0, 5, 364) + ar1(0.6, rng, 364),
        "curved trend": lambda: 5 * np.tanh(np.linspace(-2, 2, 364)) + ar1(0.6, rng, 364),
        "level shift": lambda: 2 * (np.arange(364) > rng.integers(364)) + ar1(0.6, rng, 364),
        "random walk": lambda: np.cumsum(rng.standard_normal(364)),
        "heavy tails": lambda: rng.standard_t(2, 364),
    }[kind]
    samples = [draw()[:, None] for _ in range(20)]
    invented = [
        bool(
            has_yearly_swing(days, each).any()
            or has_monthly_swing(days, each)
            or unusual_month_days(days, each)
        )
        for each in samples
    ]
    assert sum(invented) <= 2


def test_a_change_that_is_accepted_in_one_season_is_usual_in_the_next():
    means = 2 * np.sin(2 * np.pi * np.arange(620) / 365.25) + 3 * (np.arange(620) >= 430)
    rows = traffic(means)
    watched = Accepting(model(false_alert_every="1000d"), rows.filter(DAY < 365))
    assert watched.play(rows.filter(DAY.is_between(400, 470)))
    watched.approve(watched.candidate())
    assert not watched.play(rows.filter(DAY > 470))
