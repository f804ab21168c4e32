"""Chooses cohorts and a window together: each cohort needs enough rows, and the reference enough windows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.config.durations import HOUR, WindowSize, parse_window
from daews.config_inference import column_names
from daews.config_inference.column_profile import ColumnProfile

ENOUGH_WINDOWS = 30
GOOD_ROWS, LEAST_ROWS = 20, 10
_PLENTY_OF_WINDOWS = 2000
_MOST_VALUES, _MOST_SPLITS = 50, 3
_DURATIONS = [parse_window(text) for text in ("1s", "10s", "1m", "5m", "15m", "1h", "6h", "1d", "7d")]
_COUNTS = [WindowSize(rows=rows) for rows in (20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)]


@dataclass(frozen=True)
class WindowFit:
    """How the reference falls into windows of one size."""

    size: WindowSize
    windows: int  # those that have rows
    rows: int  # in the typical window of a cohort
    thin: int  # three quarters of all rows lie in cohort windows of at least this many


def measure(size: WindowSize, times: Ints | None, height: int, cohorts: list[ColumnProfile]) -> WindowFit:
    number = np.arange(height) // size.rows if size.rows or times is None else times // size.micros
    windows = pl.Series("window", number)
    splits = [pl.DataFrame([windows, cohort.values.alias("cohort")]) for cohort in cohorts]
    fits = []
    for split in splits or [windows.to_frame()]:
        counts = np.sort(split.group_by(pl.all()).len()["len"].to_numpy())
        thin, typical = counts[np.searchsorted(np.cumsum(counts), [height / 4, height / 2])]
        fits.append(WindowFit(size, windows.n_unique(), int(typical), int(thin)))
    return min(fits, key=lambda fit: fit.thin)


def choose_window(times: Ints | None, height: int, cohorts: list[ColumnProfile]) -> WindowFit:
    """The shortest window with enough rows, since it alerts soonest."""
    fits = []
    for size in _COUNTS if times is None else _DURATIONS:
        fits.append(fit := measure(size, times, height, cohorts))
        # Short windows are cheap in rows but many; row windows have no reason to be tiny.
        is_long = size.micros >= HOUR or fit.windows <= (400 if size.rows else _PLENTY_OF_WINDOWS)
        if fit.thin >= GOOD_ROWS and is_long and fit.windows >= ENOUGH_WINDOWS:
            return fit
    if workable := [fit for fit in fits if is_workable(fit)]:
        return workable[-1]
    return next((fit for fit in fits if fit.thin >= LEAST_ROWS), fits[-1])


def is_workable(fit: WindowFit) -> bool:
    return fit.thin >= LEAST_ROWS and fit.windows >= ENOUGH_WINDOWS


def could_split(profile: ColumnProfile) -> bool:
    least = (
        1 if column_names.is_one(profile.name, column_names.RELEASE) else 2
    )  # the next release will be a cohort
    is_filled = profile.present >= 0.9 * len(profile.values)
    return profile.is_label and is_filled and least <= profile.distinct <= _MOST_VALUES


def choose_cohorts(
    candidates: list[ColumnProfile], times: Ints | None, height: int, size: WindowSize | None
) -> list[ColumnProfile]:
    """Columns named like a place or a release; failing those, one whose values are all always there."""

    def fit_of(cohorts: list[ColumnProfile]) -> WindowFit:
        return measure(size, times, height, cohorts) if size else choose_window(times, height, cohorts)

    def fits(profile: ColumnProfile) -> bool:
        fit = fit_of([profile])
        return fit.thin >= LEAST_ROWS and fit.windows >= min(ENOUGH_WINDOWS, whole.windows)

    def is_always_there(profile: ColumnProfile) -> bool:
        fit = measure(whole.size, times, height, [profile])
        rarest = profile.values.drop_nulls().unique_counts().to_numpy().min()
        return fit.thin >= GOOD_ROWS and bool(rarest >= GOOD_ROWS * fit.windows)

    whole = fit_of([])
    usable = sorted(filter(could_split, candidates), key=lambda profile: profile.distinct)
    named = [
        each
        for each in usable
        if column_names.is_one(each.name, column_names.PLACE | column_names.RELEASE | column_names.DEVICE)
    ]
    if chosen := list(filter(fits, named))[:_MOST_SPLITS]:
        return chosen
    texts = [each for each in usable if not each.is_numeric and each.distinct > 2 and times is not None]
    return list(filter(is_always_there, texts))[:1]
