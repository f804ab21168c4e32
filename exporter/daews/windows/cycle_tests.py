"""Tests whether daily series show a monthly or a yearly cycle.

A reference holds such a cycle only a few times, or once. So the cycle is used only if chance, a trend, a
change of level and slow wandering all explain the series clearly worse.

Series are [day, series], with NaN where nothing is known.
"""

from math import comb

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from daews.arrays import Bools, Floats, Ints, mean_where, quantile_where, ratio
from daews.windows import tuning
from daews.windows.month_days import MONTH_DAYS, day_of_month, is_month_day

DAYS_IN_A_YEAR = 365.2425
DAYS_IN_A_MONTH = DAYS_IN_A_YEAR / 12
_DAYS_IN_A_WEEK = 7
_FIRST_MONDAY = 4  # in days since 1970


def unusual_month_days(dates: Ints, series: Floats) -> tuple[str, ...]:
    """Returns the days of the month on which, in most months, some series stands out on the same side."""
    residuals = _without_weekdays(dates, series)
    residuals = residuals - _running_median(residuals)
    candidates = {name: is_month_day(name, dates) for name in MONTH_DAYS}
    tests = 2 * len(candidates) * series.shape[1]
    found: list[str] = []
    while len(found) < tuning.MAX_MONTH_DAYS:
        p_values = {
            name: min(_p_of_standing_out(side * values, days) for values in residuals.T for side in (1, -1))
            for name, days in candidates.items()
        }
        clearest = min(p_values, key=p_values.__getitem__)
        if p_values[clearest] * tests > tuning.MONTH_DAY_SIGNIFICANCE:
            break
        found.append(clearest)
        residuals[candidates.pop(clearest)] = np.nan
    return tuple(found)


def _p_of_standing_out(values: Floats, days: Bools) -> float:
    """Bounds the chance that most of these days are so high among the others, whatever their distribution."""
    known = ~np.isnan(values)
    highest_first, others = -np.sort(-values[days & known]), np.sort(values[~days & known])
    months = len(highest_first)
    if months < tuning.MIN_MONTHS:
        return 1.0
    tail_shares = (len(others) - others.searchsorted(highest_first) + 1) / (len(others) + 1)
    counts = range(max(months // 2 + 1, tuning.MIN_MONTHS), months + 1)
    return len(counts) * float(min(comb(months, count) * tail_shares[count - 1] ** count for count in counts))


def has_monthly_swing(dates: Ints, series: Floats) -> bool:
    """Says whether some series rises and falls with the month, as a balance does between two paydays."""
    phases = day_of_month(dates) / DAYS_IN_A_MONTH
    p_values = [_p_of_harmonic(values, phases) for values in _without_weekdays(dates, series).T]
    return min(p_values) * len(p_values) < tuning.MONTHLY_SIGNIFICANCE


def has_yearly_swing(dates: Ints, series: Floats) -> Bools:
    """Marks the series whose weekly means rise and fall with the year."""
    weeks = (dates - _FIRST_MONDAY) // _DAYS_IN_A_WEEK
    numbers = np.arange(weeks[0], weeks[-1] + 1)
    residuals = _without_weekdays(dates, series)
    weekly = np.array([_mean_of_known(residuals[weeks == week]) for week in numbers])
    phases = numbers * _DAYS_IN_A_WEEK / DAYS_IN_A_YEAR
    p_values = np.array(
        [1.0 if _is_mostly_trend(values, phases) else _p_of_harmonic(values, phases) for values in weekly.T]
    )
    # Where one column surely follows the seasons, less evidence is needed that another does.
    has_seasons = p_values.min() * len(p_values) < tuning.YEARLY_SIGNIFICANCE
    swings: Bools = has_seasons & (p_values < tuning.FURTHER_YEARLY_SIGNIFICANCE)
    return swings


def _is_mostly_trend(values: Floats, phases: Floats) -> bool:
    """Within a single cycle, a curved trend leaves a wave beside its line. But it ends far from its start."""
    known = ~np.isnan(values)
    if np.ptp(phases) >= tuning.CYCLES_THAT_RULE_OUT_A_TREND or not known.any():
        return False
    angles, ones = 2 * np.pi * phases[known], np.ones(known.sum())
    wave, line = np.column_stack([ones, np.sin(angles), np.cos(angles)]), np.column_stack([ones, angles])
    return _squared_error(line, values[known]) < _squared_error(wave, values[known])


def _squared_error(predictors: Floats, targets: Floats) -> float:
    errors = targets - predictors @ np.linalg.lstsq(predictors, targets)[0]
    return float(errors @ errors) + tuning.NEGLIGIBLE_SQUARED_ERROR


def _p_of_harmonic(values: Floats, phases: Floats) -> float:
    """Returns the p-value of the F test for a sine wave, beside a linear trend and the value before.

    It is 1 if one change of level fits better than the wave.
    """
    angles = 2 * np.pi * phases[1:]
    trend = np.linspace(-1, 1, len(angles))
    predictors = np.column_stack([np.ones(len(angles)), trend, values[:-1], np.sin(angles), np.cos(angles)])
    known = ~np.isnan(values[1:]) & ~np.isnan(values[:-1])
    predictors, targets = predictors[known], values[1:][known]
    degrees_of_freedom = len(targets) - predictors.shape[1]
    if degrees_of_freedom < tuning.MIN_HARMONIC_DEGREES_OF_FREEDOM:
        return 1.0

    with_wave, plain = _squared_error(predictors, targets), predictors[:, :-2]
    if with_wave > _squared_error_with_best_step(plain, targets):
        return 1.0
    # With two terms under test, the tail of the F distribution has this closed form.
    return float((with_wave / _squared_error(plain, targets)) ** (degrees_of_freedom / 2))


def _squared_error_with_best_step(predictors: Floats, targets: Floats) -> float:
    """Returns the least squared error of the regression if one change of level is added to it."""
    orthonormal = np.linalg.qr(predictors)[0]
    errors = targets - orthonormal @ (orthonormal.T @ targets)
    # A step is 1 up to some row, so its products with other columns are their running sums.
    step_squares = np.arange(1, len(targets) + 1) - (np.cumsum(orthonormal, axis=0) ** 2).sum(axis=1)
    gains = ratio(np.cumsum(errors) ** 2, step_squares)[:-1]
    return float(errors @ errors - gains.max())


def _without_weekdays(dates: Ints, series: Floats) -> Floats:
    """Subtracts each weekday's usual gap from the days around it."""
    residuals, gaps = series.copy(), series - _running_median(series)
    for weekday in range(_DAYS_IN_A_WEEK):
        days = dates % _DAYS_IN_A_WEEK == weekday
        residuals[days] -= quantile_where(gaps[days], ~np.isnan(gaps[days]), 0.5)
    return residuals


def _running_median(series: Floats) -> Floats:
    reach = tuning.RUNNING_MEDIAN_DAYS // 2
    padded = np.pad(series, [(reach, reach), (0, 0)], constant_values=np.nan)
    nearby = sliding_window_view(padded, 2 * reach + 1, axis=0)
    medians: Floats = quantile_where(nearby, ~np.isnan(nearby), 0.5, axis=-1)[..., 0]
    return medians


def _mean_of_known(series: Floats) -> Floats:
    known = ~np.isnan(series)
    return np.where(known.any(axis=0), mean_where(np.nan_to_num(series), known), np.nan)
