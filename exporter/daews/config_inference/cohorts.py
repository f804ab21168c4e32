"""Chooses the cohorts and the device, which are the columns that say where a row comes from."""

import polars as pl

from daews.arrays import Ints
from daews.config.durations import WindowSize
from daews.config_inference import column_names, tuning
from daews.config_inference.column_profile import ColumnProfile
from daews.config_inference.window_size import WindowFit, choose_usual_window, measure_fit


def is_release(profile: ColumnProfile) -> bool:
    return column_names.names_a(profile.name, column_names.RELEASE)


def is_device(profile: ColumnProfile) -> bool:
    if not (column_names.names_a(profile.name, column_names.DEVICE) and profile.could_be_names):
        return False
    is_reading = profile.is_numeric and column_names.words(profile.name)[-1] == "sensor"
    return not is_reading and 2 <= profile.distinct <= profile.present / 2


def could_split(profile: ColumnProfile) -> bool:
    # One value is enough for a release column, because the next release will be a second cohort.
    least = 1 if is_release(profile) else 2
    is_filled = profile.present >= tuning.MIN_SPLIT_FILLED_SHARE * len(profile.values)
    return is_filled and least <= profile.distinct <= tuning.MAX_COHORTS_PER_SPLIT and profile.could_be_names


def series_name(profiles: list[ColumnProfile], times: Ints | None) -> ColumnProfile | None:
    """Returns the column that names each row's series, if the table has one row for each series and time."""
    if times is None:
        return None
    moments = pl.Series("time", times)
    dates = moments.n_unique()
    for profile in profiles:
        is_filled = len(times) > tuning.MIN_SERIES_FILLED_SHARE * dates * profile.distinct
        if is_filled and 2 <= profile.distinct <= len(times) / 2 and profile.could_be_names:
            pairs = pl.DataFrame([moments, profile.values.alias("series")]).n_unique()
            if pairs >= tuning.MIN_SERIES_SHARE * len(times):
                return profile
    return None


def choose_cohorts(
    candidates: list[ColumnProfile], times: Ints | None, height: int, size: WindowSize | None
) -> list[ColumnProfile]:
    """Returns columns that are named like a place or a release.

    If there are none, it returns a text column whose every value is frequent enough to fill each window.
    """

    def fit_of(cohorts: list[ColumnProfile]) -> WindowFit:
        if size:
            return measure_fit(size, times, height, cohorts)
        return choose_usual_window(times, height, cohorts)

    def is_large_enough(profile: ColumnProfile) -> bool:
        fit = fit_of([profile])
        enough_windows = min(tuning.ENOUGH_WINDOWS, unsplit.windows)
        return fit.quartile_rows >= tuning.LEAST_ROWS and fit.windows >= enough_windows

    def is_always_there(profile: ColumnProfile) -> bool:
        fit = measure_fit(unsplit.size, times, height, [profile], unsplit.expect_every)
        rarest = profile.values.drop_nulls().unique_counts().to_numpy().min()
        rarest = min(rarest, profile.values.null_count() or rarest)  # Rows without a value are a cohort too.
        return fit.quartile_rows >= tuning.GOOD_ROWS and bool(rarest >= tuning.GOOD_ROWS * fit.windows)

    usable = sorted(filter(could_split, candidates), key=lambda profile: profile.distinct)
    if not usable:
        return []
    unsplit = fit_of([])
    cohort_words = column_names.PLACE | column_names.RELEASE | column_names.DEVICE
    named = [profile for profile in usable if column_names.names_a(profile.name, cohort_words)]
    if chosen := list(filter(is_large_enough, named))[: tuning.MAX_SPLITS]:
        return chosen
    texts = [
        profile for profile in usable if not profile.is_numeric and profile.distinct > 2 and times is not None
    ]
    return list(filter(is_always_there, texts))[:1]
