"""Gives each column of a reference a role in the config, or a reason why it has none."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Bools
from daews.config.durations import WindowSize
from daews.config_inference import column_names, tuning
from daews.config_inference.column_profile import ColumnProfile
from daews.config_inference.excluded_columns import exclusion_reason, personal_kind
from daews.config_inference.label import guess_decision, guess_label
from daews.config_inference.overrides import Overrides, flag_column, flag_column_and_kind
from daews.config_inference.timestamp import TimestampColumn, is_time_of_day, time_columns
from daews.config_inference.windows_and_cohorts import WindowFit, choose_cohorts, choose_window, measure_fit
from daews.errors import InputError
from daews.ingest.columns import with_parts
from daews.ingest.input_table import InputTable
from daews.ingest.values.personal import Personal

_TYPES = ("numeric", "categorical")
_TASKS = ("binary", "multiclass", "regression")


@dataclass(frozen=True)
class Draft:
    """The proposed config of one model."""

    timestamp: TimestampColumn | None
    id: str | None
    device: ColumnProfile | None
    cohorts: list[ColumnProfile]
    fit: WindowFit
    features: list[tuple[ColumnProfile, str]]  # Each comes with its type.
    prediction: tuple[ColumnProfile, str] | None  # It comes with its task.
    threshold: float | None  # The threshold of a binary prediction, if a column shows it.
    label: ColumnProfile | None
    left_out: list[tuple[ColumnProfile, str]]  # Each comes with the reason.
    personal: dict[str, Personal]  # Columns that look personal are left out unless a flag names them.


def draft_model(
    parsed: InputTable,
    is_reference: Bools,
    timestamp: TimestampColumn | None,
    size: WindowSize | None,
    overrides: Overrides,
) -> Draft:
    """Assigns the roles one after another, each from the columns that are still free.

    It reads only the reference's rows, so that nothing is learnt from the data that will be replayed.
    """
    rows = np.flatnonzero(is_reference)
    times = None
    if timestamp:
        rows = rows[np.argsort(timestamp.micros[rows], kind="stable")]
        times = timestamp.micros[rows]
    elif size and size.micros:
        raise InputError(f"--window {size} needs a timestamp; name one with --timestamp, or use `2000 rows`")
    is_whole_table = np.array_equal(rows, np.arange(parsed.table.height))
    table = parsed.table if is_whole_table else parsed.table[rows]
    profiles = {column.name: ColumnProfile.from_column(column, parsed.decimal_mark) for column in table}

    reasons = _excluded_at_once(parsed, table, overrides)  # It says why each column is left out.
    flag_features = dict(
        flag_column_and_kind("--feature", text, _TYPES, parsed) for text in overrides.features
    )
    flag_splits = [flag_column("--cohort", name, parsed) for name in overrides.cohorts]
    taken = {*flag_features, *flag_splits}
    if timestamp:
        taken |= with_parts([timestamp.column])

    def free() -> list[ColumnProfile]:
        return [profile for name, profile in profiles.items() if name not in taken and name not in reasons]

    def choose(flag: str, value: str | None, guess: ColumnProfile | None) -> ColumnProfile | None:
        """Returns the column that the flag names, or the guess if the flag was not given."""
        return profiles.get(flag_column(flag, value, parsed) or "") if value else guess

    def take(*chosen: ColumnProfile | None) -> None:
        taken.update(profile.name for profile in chosen if profile)

    prediction = _prediction(parsed, profiles, free(), overrides)
    threshold = guessed_label = None
    if prediction:
        predicted, task = prediction
        take(predicted)
        decision = guess_decision(free(), predicted) if task == "binary" and predicted.is_numeric else None
        if decision:
            decision_column, threshold = decision
            reasons[decision_column.name] = f"it is the prediction, cut at {threshold}"
        guessed_label = guess_label(free(), predicted, task)
    label = choose("--label", overrides.label, guessed_label)
    take(label)
    row_id = choose("--id", overrides.id, _row_id(free()))
    take(row_id)

    named_by_flags = [profiles[name] for name in (*flag_features, *flag_splits) if name]
    personal = {}
    for profile in (*free(), *named_by_flags):
        if kind := personal_kind(profile):
            personal[profile.name] = kind
            reasons[profile.name] = f"it looks personal: {kind}"

    device = choose("--device", overrides.device, next(filter(_is_device, free()), None))
    unfit = {profile.name: exclusion_reason(profile, device) for profile in free()}
    if overrides.cohorts:
        cohorts = [profiles[name] for name in dict.fromkeys(flag_splits) if name]
    else:
        # A release column is unfit as a feature, since its values come in blocks, but it makes a good split.
        candidates = [
            profile for profile in free() if not unfit[profile.name] or (timestamp and _is_release(profile))
        ]
        cohorts = choose_cohorts(candidates, times, len(rows), size)
    take(device, *cohorts)

    features = [(profiles[name], kind or profiles[name].type) for name, kind in flag_features.items() if name]
    for profile in free():
        reason = "not among the --feature flags" if flag_features else unfit[profile.name]
        if reason:
            reasons[profile.name] = reason
        else:
            features.append((profile, _type_of(profile)))
    left_out = [(profiles[name], reasons[name]) for name in profiles if name in reasons and name not in taken]
    fit = measure_fit(size, times, len(rows), cohorts) if size else choose_window(times, len(rows), cohorts)
    return Draft(
        timestamp=timestamp,
        id=row_id.name if row_id else None,
        device=device,
        cohorts=cohorts,
        fit=fit,
        features=features,
        prediction=prediction,
        threshold=threshold,
        label=label,
        left_out=left_out,
        personal=personal,
    )


def _excluded_at_once(parsed: InputTable, table: pl.DataFrame, overrides: Overrides) -> dict[str, str]:
    """Returns the reasons for leaving out times, unusable names, and what --exclude names."""
    reasons = dict.fromkeys(time_columns(parsed), "a date or time drifts by construction")
    for column in table.get_columns():
        if not column.dtype.is_numeric() and is_time_of_day(column):
            reasons[column.name] = "a time of day follows the clock"
        if not 0 < len(column.name) <= 200:
            reasons[column.name] = "its name is empty or longer than 200 characters"
    excluded = (flag_column("--exclude", name, parsed) for name in overrides.exclude)
    return reasons | {name: "named by --exclude" for name in excluded if name}


def _type_of(profile: ColumnProfile) -> str:
    code_words = column_names.IDENTIFIER | {"code", "type", "class"}
    is_code = profile.could_be_names and column_names.names_a(profile.name, code_words)
    return "categorical" if is_code else profile.type


def _is_release(profile: ColumnProfile) -> bool:
    return column_names.names_a(profile.name, column_names.RELEASE)


def _is_device(profile: ColumnProfile) -> bool:
    if not (profile.could_be_names and column_names.names_a(profile.name, column_names.DEVICE)):
        return False
    is_reading = profile.is_numeric and column_names.words(profile.name)[-1] == "sensor"
    return not is_reading and 2 <= profile.distinct <= profile.present / 2


def _row_id(profiles: list[ColumnProfile]) -> ColumnProfile | None:
    """Guesses the id, whose name must say that it is the row's. A wrong id would show false duplicates."""

    def is_row_id(profile: ColumnProfile) -> bool:
        words = set(column_names.words(profile.name))
        is_named = (
            bool(words & {"id", "uuid", "guid"}) and words <= column_names.IDENTIFIER | column_names.ROW
        )
        return (
            is_named
            and profile.could_be_names
            and profile.distinct >= tuning.MIN_ID_DISTINCT_SHARE * len(profile.values)
        )

    return max(filter(is_row_id, profiles), key=lambda profile: profile.distinct, default=None)


def _task(profile: ColumnProfile) -> str:
    if not profile.is_numeric or (profile.is_whole and profile.distinct <= tuning.MAX_CLASSES):
        return "multiclass"
    return "binary" if profile.numbers.min() >= 0 and profile.numbers.max() <= 1 else "regression"


def _prediction(
    parsed: InputTable, profiles: dict[str, ColumnProfile], free: list[ColumnProfile], overrides: Overrides
) -> tuple[ColumnProfile, str] | None:
    if overrides.prediction:
        name, task = flag_column_and_kind("--prediction", overrides.prediction, _TASKS, parsed)
        return (profiles[name], task or _task(profiles[name])) if name else None
    named = [
        profile
        for profile in free
        if column_names.mentions(profile.name, column_names.PREDICTION)
        and not exclusion_reason(profile, None)
    ]
    # A probability is preferred, because it moves before the class does.
    best = max(named, key=lambda profile: _task(profile) == "binary", default=None)
    return (best, _task(best)) if best else None
