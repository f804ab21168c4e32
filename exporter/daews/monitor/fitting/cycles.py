"""Adds to a calendar the monthly and yearly cycles that a reference's own windows support."""

from dataclasses import replace

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio
from daews.config.durations import DAY
from daews.drift.signals import Signals
from daews.windows import tuning
from daews.windows.cycle_tests import (
    DAYS_IN_A_MONTH,
    DAYS_IN_A_YEAR,
    has_monthly_swing,
    has_yearly_swing,
    unusual_month_days,
)
from daews.windows.grid import Windows
from daews.windows.month_days import is_month_day
from daews.windows.seasonality import Calendar, YearlyCycle
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.bins import NumericBins
from daews.windows.summaries.summary import Summary


def with_long_cycles(
    calendar: Calendar, windows: Windows, length: int, basis: Basis, summary: Summary
) -> tuple[Calendar, set[str]]:
    """Returns the calendar, and the columns that have a yearly cycle. `length` is that of a window."""
    window_dates = calendar.dates(windows)
    dates = np.arange(window_dates.min(), window_dates.max() + 1)
    if not length or not tuning.MIN_DAYS_FOR_MONTHS <= len(dates) <= tuning.MAX_DAYS_FOR_CYCLES:
        return calendar, set()

    def by_day(amounts: Floats) -> Floats:
        sums = np.zeros((len(dates), *amounts.shape[1:]))
        np.add.at(sums, window_dates - dates[0], amounts)
        return sums

    names, series = _column_series(basis, by_day(summary.counts[:, 0]))
    # Under a longer window, or one a day, a day without a window is unknown and not empty.
    volume = np.log1p(ratio(by_day(summary.rows[:, 0]), by_day(np.ones(len(windows))), np.nan))
    if length <= DAY:
        with_volume = np.column_stack([series, volume])
        month_days = unusual_month_days(dates, with_volume)
        for name in month_days:  # one large day would pass for a swing
            with_volume[is_month_day(name, dates)] = np.nan
        calendar = replace(calendar, month_days=month_days, monthly=has_monthly_swing(dates, with_volume))
    if not _covers_the_year(window_dates[summary.rows[:, 0] > 0]):
        return calendar, set()
    seasonal = {name for name, swings in zip(names, has_yearly_swing(dates, series), strict=True) if swings}
    return replace(calendar, yearly=bool(seasonal)), seasonal


def yearly_cycle(
    calendar: Calendar, windows: Windows, length: int, signals: Signals, seasonal: set[str]
) -> YearlyCycle | None:
    """Returns the cycle for the signals of the `seasonal` columns, and for those of all columns together."""
    if not calendar.yearly:
        return None
    applies: Bools = signals.joint | [signal.column in seasonal for signal in signals.each]
    windows_in_a_month = DAYS_IN_A_MONTH * DAY / length
    return YearlyCycle(calendar.time_of_year(windows), applies[:, None], windows_in_a_month)


def _column_series(basis: Basis, counts: Floats) -> tuple[list[str], Floats]:
    """Returns a number's mean rank and the shares of frequent categories by day, each with its column."""
    names, series = [], []
    for name, bins, histograms in zip(basis.names, basis.bins, counts.swapaxes(0, 1), strict=False):
        if isinstance(bins, NumericBins):
            sums = [histograms[:, : len(bins.shares)] @ bins.ranks()]
        else:
            sums = list(histograms.T[: min(len(bins.shares), tuning.CATEGORIES_TESTED_FOR_CYCLES)])
        names += [name] * len(sums)
        series += [ratio(each, histograms.sum(axis=1), np.nan) for each in sums]
    return names, np.column_stack(series)


def _covers_the_year(dates: Ints) -> bool:
    days_of_year = np.unique(dates % DAYS_IN_A_YEAR)
    gaps = np.diff(days_of_year, append=days_of_year[0] + DAYS_IN_A_YEAR)
    return bool(gaps.max() <= tuning.MAX_GAP_IN_YEAR and np.ptp(dates) >= tuning.MIN_DAYS_FOR_YEAR)
