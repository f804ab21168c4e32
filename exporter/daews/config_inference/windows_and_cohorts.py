"""Chooses cohorts and a window together: a cohort needs enough rows, and the reference enough windows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.config.durations import HOUR, WindowSize, job_period, parse_window
from daews.config_inference import column_names, tuning
from daews.config_inference.column_profile import ColumnProfile

_DURATIONS = [parse_window(text) for text in ("1s", "10s", "1m", "5m", "15m", "1h", "6h", "1d", "7d")]
# A reference of a few hundred rows may have too few rows in one of those, and too few windows of the next.
_DURATIONS_BETWEEN = [
    parse_window(text) for text in ("2s", "5s", "15s", "30s", "2m", "10m", "30m", "2h", "3h", "12h", "2d")
]
_COUNTS = [WindowSize(rows=rows) for rows in (20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)]


@dataclass(frozen=True)
class WindowFit:
    """How the reference's rows fall into windows of one size."""

    size: WindowSize
    windows: int  # The number of windows that have rows.
    rows: int  # The rows of a cohort in a typical window.
    quartile_rows: int  # Three quarters of all rows lie in a cohort's window of at least this many rows.


def measure_fit(size: WindowSize, times: Ints | None, height: int, cohorts: list[ColumnProfile]) -> WindowFit:
    """Returns the fit of the split whose cohorts have the fewest rows in a window."""
    if size.rows or times is None:
        number = np.arange(height) // (size.rows or height)
    else:
        number = times // (size.micros or job_period(None))
    windows = pl.Series("window", number)
    splits = [pl.DataFrame([windows, cohort.values.alias("cohort")]) for cohort in cohorts]
    fits = []
    for split in splits or [windows.to_frame()]:
        counts = np.sort(split.group_by(pl.all()).len()["len"].to_numpy())
        quartile, typical = counts[np.searchsorted(np.cumsum(counts), [height / 4, height / 2])]
        fits.append(WindowFit(size, windows.n_unique(), int(typical), int(quartile)))
    return min(fits, key=lambda fit: fit.quartile_rows)


def choose_window(times: Ints | None, height: int, cohorts: list[ColumnProfile]) -> WindowFit:
    """Returns the shortest window that has enough rows, since it detects a change soonest."""
    usual = _choose_usual_window(times, height, cohorts)
    if times is None or is_workable(usual):
        return usual
    # The reference is short, so it is cut into as many windows as can be scored.
    shorter = (size for size in _DURATIONS_BETWEEN if size.micros < usual.size.micros)
    fits = (measure_fit(size, times, height, cohorts) for size in shorter)
    return next((fit for fit in fits if fit.quartile_rows >= tuning.LEAST_ROWS), usual)


def _choose_usual_window(times: Ints | None, height: int, cohorts: list[ColumnProfile]) -> WindowFit:
    fits = []
    for size in _COUNTS if times is None else _DURATIONS:
        fit = measure_fit(size, times, height, cohorts)
        fits.append(fit)
        most_windows = tuning.MAX_ROW_WINDOWS if size.rows else tuning.MAX_SHORT_WINDOWS
        is_long = size.micros >= HOUR or fit.windows <= most_windows
        if fit.quartile_rows >= tuning.GOOD_ROWS and is_long and fit.windows >= tuning.ENOUGH_WINDOWS:
            return fit
    if workable := [fit for fit in fits if is_workable(fit)]:
        return workable[-1]
    return next((fit for fit in fits if fit.quartile_rows >= tuning.LEAST_ROWS), fits[-1])


def is_workable(fit: WindowFit) -> bool:
    return fit.quartile_rows >= tuning.LEAST_ROWS and fit.windows >= tuning.ENOUGH_WINDOWS


def could_split(profile: ColumnProfile) -> bool:
    # One value is enough for a release column, because the next release will be a second cohort.
    least = 1 if column_names.names_a(profile.name, column_names.RELEASE) else 2
    is_filled = profile.present >= tuning.MIN_SPLIT_FILLED_SHARE * len(profile.values)
    return profile.could_be_names and is_filled and least <= profile.distinct <= tuning.MAX_COHORTS_PER_SPLIT


def choose_cohorts(
    candidates: list[ColumnProfile], times: Ints | None, height: int, size: WindowSize | None
) -> list[ColumnProfile]:
    """Returns columns that are named like a place or a release.

    If there are none, it returns a text column whose every value is frequent enough to fill each window.
    """

    def fit_of(cohorts: list[ColumnProfile]) -> WindowFit:
        return (
            measure_fit(size, times, height, cohorts)
            if size
            else _choose_usual_window(times, height, cohorts)
        )

    def is_large_enough(profile: ColumnProfile) -> bool:
        fit = fit_of([profile])
        return fit.quartile_rows >= tuning.LEAST_ROWS and fit.windows >= min(
            tuning.ENOUGH_WINDOWS, unsplit.windows
        )

    def is_always_there(profile: ColumnProfile) -> bool:
        fit = measure_fit(unsplit.size, times, height, [profile])
        rarest = profile.values.drop_nulls().unique_counts().to_numpy().min()
        return fit.quartile_rows >= tuning.GOOD_ROWS and bool(rarest >= tuning.GOOD_ROWS * fit.windows)

    unsplit = fit_of([])
    usable = sorted(filter(could_split, candidates), key=lambda profile: profile.distinct)
    cohort_words = column_names.PLACE | column_names.RELEASE | column_names.DEVICE
    named = [profile for profile in usable if column_names.names_a(profile.name, cohort_words)]
    if chosen := list(filter(is_large_enough, named))[: tuning.MAX_SPLITS]:
        return chosen
    texts = [
        profile for profile in usable if not profile.is_numeric and profile.distinct > 2 and times is not None
    ]
    return list(filter(is_always_there, texts))[:1]
