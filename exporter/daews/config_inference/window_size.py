"""Chooses the window: it needs enough rows, and the reference needs enough windows."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.config.durations import DAY, HOUR, SECOND, WEEK, WindowSize, job_period, parse_window
from daews.config_inference import tuning
from daews.config_inference.column_profile import ColumnProfile
from daews.windows.grid import FIRST_MONDAY


def _sizes(text: str) -> list[WindowSize]:
    return [parse_window(size) for size in text.split()]


_DURATIONS = _sizes("1s 10s 1m 5m 15m 1h 6h 1d 7d 14d 28d 91d 365d 1096d 3652d")
# A reference of a few hundred rows may have too few rows in one of those, and too few windows of the next.
_DURATIONS_BETWEEN = _sizes("2s 5s 15s 30s 2m 10m 30m 2h 3h 12h 2d")
# A short reference of daily to yearly values fills enough windows only if each has very few rows.
_THIN_DURATIONS = _sizes("2d 3d 7d 14d 28d 61d 91d 182d 365d 730d 1096d 1826d")
_COUNTS = [WindowSize(rows=rows) for rows in (20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)]
_BATCH = WindowSize(batch=True)


@dataclass(frozen=True)
class WindowFit:
    """How the reference's rows fall into windows of one size."""

    size: WindowSize
    windows: int  # The number of windows that have rows.
    rows: int  # The rows of a cohort in a typical window.
    quartile_rows: int  # Three quarters of all rows lie in a cohort's window of at least this many rows.
    expect_every: int | None = None  # The time from one batch to the next.
    min_rows: int | None = None  # It is set if the windows have fewer rows than a model needs by default.


def measure_fit(
    size: WindowSize,
    times: Ints | None,
    height: int,
    cohorts: list[ColumnProfile],
    expect_every: int | None = None,
) -> WindowFit:
    """Returns the fit of the split whose cohorts have the fewest rows in a window. `times` are in order."""
    number: Ints
    if size.rows or times is None:
        number = np.arange(height) // (size.rows or height)
    elif expect_every and size.batch:
        number = np.cumsum(np.diff(times, prepend=times[0]) > job_period(expect_every) // 3)
    else:
        number = (times - FIRST_MONDAY) // (size.micros or job_period(None))
    windows = pl.Series("window", number)
    splits = [pl.DataFrame([windows, cohort.values.alias("cohort")]) for cohort in cohorts]
    fits = []
    for split in splits or [windows.to_frame()]:
        counts = np.sort(split.group_by(pl.all()).len()["len"].to_numpy())
        quartile, typical = counts[np.searchsorted(np.cumsum(counts), [height / 4, height / 2])]
        fits.append(WindowFit(size, windows.n_unique(), int(typical), int(quartile), expect_every))
    return min(fits, key=lambda fit: fit.quartile_rows)


def choose_window(times: Ints | None, height: int, cohorts: list[ColumnProfile]) -> WindowFit:
    """Returns the shortest window that has enough rows, since it detects a change soonest.

    `times` are in order, and on the clock of the model's time zone.
    """
    usual = choose_usual_window(times, height, cohorts)
    if times is None or usual.size.batch or _is_workable(usual):
        return usual
    if usual.size.micros >= WEEK and (thin := _choose_thin_window(times, height, cohorts)):
        return thin
    # The reference is short, so it is cut into as many windows as can be scored.
    shorter = [size for size in _DURATIONS_BETWEEN if size.micros < usual.size.micros]
    fits = (measure_fit(size, times, height, cohorts) for size in shorter if _rows_keep_coming(times, size))
    return next((fit for fit in fits if fit.quartile_rows >= tuning.LEAST_ROWS), usual)


def choose_usual_window(times: Ints | None, height: int, cohorts: list[ColumnProfile]) -> WindowFit:
    if times is not None and (period := _period_of_snapshots(times)):
        return measure_fit(_BATCH, times, height, cohorts, period)
    fits = []
    for size in _COUNTS if times is None else _DURATIONS:
        if times is not None and size != _DURATIONS[-1] and not _rows_keep_coming(times, size):
            continue
        fit = measure_fit(size, times, height, cohorts)
        fits.append(fit)
        most_windows = tuning.MAX_ROW_WINDOWS if size.rows else tuning.MAX_SHORT_WINDOWS
        is_long = size.micros >= HOUR or fit.windows <= most_windows
        wanted_rows = tuning.GOOD_LONG_ROWS if size.micros >= WEEK else tuning.GOOD_ROWS
        if fit.quartile_rows >= wanted_rows and is_long and fit.windows >= tuning.ENOUGH_WINDOWS:
            return fit
    if workable := [fit for fit in fits if _is_workable(fit)]:
        return workable[-1]
    return max(fits, key=lambda fit: min(fit.quartile_rows, tuning.LEAST_ROWS))


def _choose_thin_window(times: Ints, height: int, cohorts: list[ColumnProfile]) -> WindowFit | None:
    """Returns the longest window of which there are enough, or else the shortest that can be scored."""
    sizes = (size for size in _THIN_DURATIONS if _rows_keep_coming(times, size))
    fits = (measure_fit(size, times, height, cohorts) for size in sizes)
    scorable = [fit for fit in fits if fit.quartile_rows >= tuning.LEAST_THIN_ROWS]
    if not scorable:
        return None
    fit = next((fit for fit in reversed(scorable) if fit.windows >= tuning.ENOUGH_WINDOWS), scorable[0])
    return replace(fit, min_rows=fit.quartile_rows) if fit.quartile_rows < tuning.LEAST_ROWS else fit


def _is_workable(fit: WindowFit) -> bool:
    return fit.quartile_rows >= tuning.LEAST_ROWS and fit.windows >= tuning.ENOUGH_WINDOWS


def _steps(times: Ints, length: int) -> Ints:
    """Returns how far each span of this length that has rows lies from the one before it, in such spans."""
    steps = np.diff((times - FIRST_MONDAY) // length)
    return steps[steps > 0]


def _rows_keep_coming(times: Ints, size: WindowSize) -> bool:
    """Returns False for a window that is finer than the data, as an hour is for a nightly job.

    Nights and weekends may be empty, since the cycles expect that. So may a few long outages.
    """
    if times[0] == times[-1]:  # One date shows no pace, but rows are seldom dated more coarsely than by day.
        return size.micros >= DAY
    steps = np.sort(_steps(times, size.micros))
    if not len(steps):
        return True
    if 2 * (steps > 1).sum() > len(steps):
        return False
    usual = steps[: max(len(steps) - tuning.MAX_OUTAGES, (len(steps) + 1) // 2)]
    least_share = next(share for length, share in tuning.MIN_FILLED_SHARES if size.micros >= length)
    return bool(len(usual) >= least_share * usual.sum())


def _period_of_snapshots(times: Ints) -> int | None:
    """Returns the time between the dates of a monthly or yearly table, if each date has rows enough to score.

    Months differ in length, so windows of time would hold no date or two. Each date is a batch instead.
    """
    days = _steps(times, DAY)
    if not is_coarser_than_weekly(times) or len(times) < tuning.LEAST_ROWS * (len(days) + 1):
        return None
    return int(np.quantile(days, 0.9, method="higher")) * DAY


def is_coarser_than_weekly(times: Ints) -> bool:
    days = _steps(times, DAY)
    if len(days) <= tuning.MAX_OUTAGES and len(_steps(times, SECOND)) > len(days):
        return False  # These are a few recordings with outages between them.
    return bool(len(days) and np.quantile(days, 0.1) > 7)
