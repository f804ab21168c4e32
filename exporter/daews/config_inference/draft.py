"""Gives each column of a reference a role in the config, or a reason why it has none."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from daews.arrays import Ints
from daews.config.durations import WindowSize
from daews.config.nearest import listing
from daews.config_inference import column_names, tuning
from daews.config_inference.class_probabilities import name_classes
from daews.config_inference.cohorts import choose_cohorts, could_split, is_device, is_release, series_name
from daews.config_inference.column_profile import ColumnProfile
from daews.config_inference.excluded_columns import COUNTER, LABEL, exclusion_reason, personal_kind
from daews.config_inference.label import guess_label, two_classes
from daews.config_inference.overrides import Overrides, flag_column_and_kind
from daews.config_inference.prediction import PredictionColumns, complete_prediction, guess_prediction
from daews.config_inference.reference_split import Split, split_rows
from daews.config_inference.roles import ColumnRoles
from daews.config_inference.time_candidates import is_time_of_day, time_columns
from daews.config_inference.timestamp import TimestampColumn, find_timestamp
from daews.config_inference.window_size import WindowFit, choose_window, is_coarser_than_weekly, measure_fit
from daews.errors import InputError
from daews.ingest.columns import with_parts
from daews.ingest.input_table import InputTable
from daews.ingest.nested import flattened
from daews.ingest.values.personal import Personal
from daews.windows.time_zones import wall_clock

_TYPES = ("numeric", "categorical", "embedding", "text")
_TASKS = ("binary", "multiclass", "regression")


@dataclass(frozen=True)
class Draft:
    """The proposed config of one model."""

    split: Split
    timestamp: TimestampColumn | None
    id: ColumnProfile | None
    device: ColumnProfile | None
    cohorts: list[ColumnProfile]
    fit: WindowFit
    features: list[tuple[ColumnProfile, str]]  # Each comes with its type.
    prediction: PredictionColumns | None
    label: ColumnProfile | None
    classes: list[str]  # Those of the probabilities, or a binary label's negative and positive class.
    left_out: list[tuple[ColumnProfile, str]]  # Each comes with the reason.
    personal: dict[str, Personal]  # Columns that look personal are left out unless a flag names them.
    notes: list[str]  # What was assumed, and which flag changes it.


def draft_model(parsed: InputTable, overrides: Overrides) -> Draft:
    """Assigns the roles one after another, each from the columns that are still free.

    Only the timestamp is read in all rows, so that nothing else is learnt from those that will be replayed.
    """
    parsed = replace(parsed, table=flattened(parsed.table))
    dated = time_columns(parsed)
    timestamp = find_timestamp(parsed, dated, overrides)
    split = split_rows(parsed.table.height, timestamp, overrides.reference_until)
    times = wall_clock(timestamp.micros[split.reference], timestamp.zone) if timestamp else None
    size = overrides.window_size
    if size and size.micros and not timestamp:
        raise InputError(f"--window {size} needs a timestamp; name one with --timestamp, or use `2000 rows`")

    roles = _profile_columns(parsed, split.reference)
    _leave_out_at_once(roles, [each.name for each in dated if each.pattern != "%Y"], overrides)
    flag_features = dict(
        flag_column_and_kind("--feature", text, _TYPES, parsed) for text in overrides.features
    )
    flag_splits = [roles.named("--cohort", name) for name in dict.fromkeys(overrides.cohorts)]
    named_by_flags = [*(roles.profiles[name] for name in flag_features if name), *filter(None, flag_splits)]
    roles.take(*named_by_flags)
    roles.taken |= with_parts([timestamp.column] if timestamp else [])

    prediction, label = _prediction_and_label(roles, overrides)
    classes = _classes(prediction, label, overrides.positive)
    row_id = roles.named("--id", overrides.id) if overrides.id else _row_id(roles.free)
    roles.take(row_id)
    personal = {each.name: kind for each in (*roles.free, *named_by_flags) if (kind := personal_kind(each))}
    roles.reasons |= {name: f"it looks personal: {kind}" for name, kind in personal.items()}

    height = len(split.reference)
    device, cohorts, thin_cohorts = _device_and_cohorts(roles, times, height, size, overrides)
    cohorts += filter(None, flag_splits)
    roles.take(device, *cohorts, *thin_cohorts)
    fit = measure_fit(size, times, height, cohorts) if size else choose_window(times, height, cohorts)

    if flag_features:
        roles.reasons |= {profile.name: "not among the --feature flags" for profile in roles.free}
        kinds = {name: kind or roles.profiles[name].type for name, kind in flag_features.items() if name}
        features = [(roles.profiles[name], kind) for name, kind in kinds.items()]
    else:
        features = _features(
            roles, device or series_name([*cohorts, *thin_cohorts], times), times, prediction
        )
    return Draft(
        split=split,
        timestamp=timestamp,
        id=row_id,
        device=device,
        cohorts=[*cohorts, *thin_cohorts],
        fit=fit,
        features=features,
        prediction=prediction,
        label=label,
        classes=classes,
        left_out=roles.left_out,
        personal=personal,
        notes=[
            *parsed.assumptions,
            *(timestamp.notes if timestamp else []),
            *_notes_on_label(prediction, label, classes, features, overrides),
        ],
    )


def _profile_columns(parsed: InputTable, rows: Ints) -> ColumnRoles:
    is_whole_table = np.array_equal(rows, np.arange(parsed.table.height))
    table = parsed.table if is_whole_table else parsed.table[rows]
    return ColumnRoles(
        parsed, {each.name: ColumnProfile.from_column(each, parsed.decimal_mark) for each in table}
    )


def _leave_out_at_once(roles: ColumnRoles, dated: list[str], overrides: Overrides) -> None:
    """Leaves out times, unusable names, and what --exclude names."""
    roles.reasons |= dict.fromkeys(dated, "a date or time drifts by construction")
    for column in roles.parsed.table:
        if is_time_of_day(column):
            roles.reasons[column.name] = "a time of day follows the clock"
        if not 0 < len(column.name) <= 200:
            roles.reasons[column.name] = "its name is empty or longer than 200 characters"
    for profile in filter(None, (roles.named("--exclude", name) for name in overrides.exclude)):
        roles.reasons[profile.name] = "named by --exclude"


def _prediction_and_label(
    roles: ColumnRoles, overrides: Overrides
) -> tuple[PredictionColumns | None, ColumnProfile | None]:
    label = roles.named("--label", overrides.label) if overrides.label else None
    roles.take(label)
    if overrides.prediction:
        name, task = flag_column_and_kind("--prediction", overrides.prediction, _TASKS, roles.parsed)
        prediction = complete_prediction(roles.profiles[name], task, roles.free) if name else None
    else:
        prediction = guess_prediction(roles.free)
    if prediction:
        roles.take(*prediction.columns)
        roles.reasons |= prediction.repeats
        if not overrides.label:
            label = guess_label(roles.free, prediction)
            roles.take(label)
    return prediction, label


def _classes(
    prediction: PredictionColumns | None, label: ColumnProfile | None, positive: str | None
) -> list[str]:
    is_binary = prediction is not None and prediction.task == "binary"
    if positive:
        values = label.categories.drop_nulls().unique().sort().to_list() if label and is_binary else []
        if positive not in values or len(values) != 2:
            found = f"the label has {listing(values, 5)}" if values else "there is none"
            raise InputError(f"--positive must be one of a binary label's two values; {found}")
        return sorted(values, key=lambda value: value == positive)
    if prediction and prediction.probabilities:
        return name_classes(prediction.probabilities, [each for each in (prediction.column, label) if each])
    if prediction and prediction.column and label and is_binary:
        return list(two_classes(label, prediction.column) or ())
    return []


def _row_id(profiles: list[ColumnProfile]) -> ColumnProfile | None:
    """Guesses the id, whose name must say that it is the row's. A wrong id would show false duplicates."""

    def is_row_id(profile: ColumnProfile) -> bool:
        words = set(column_names.words(column_names.field_name(profile.name)))
        is_named = (
            bool(words & {"id", "uuid", "guid"}) and words <= column_names.IDENTIFIER | column_names.ROW
        )
        return (
            is_named
            and profile.could_be_names
            and profile.distinct >= tuning.MIN_ID_DISTINCT_SHARE * len(profile.values)
        )

    return max(filter(is_row_id, profiles), key=lambda profile: profile.distinct, default=None)


def _device_and_cohorts(
    roles: ColumnRoles, times: Ints | None, height: int, size: WindowSize | None, overrides: Overrides
) -> tuple[ColumnProfile | None, list[ColumnProfile], list[ColumnProfile]]:
    """Returns the device, the cohorts that the window must fill, and those whose windows may be merged."""
    if overrides.device:
        device = roles.named("--device", overrides.device)
    else:
        device = next(filter(is_device, roles.free), None)
    if overrides.cohorts:
        return device, [], []
    # A release column is unfit as a feature, since its values come in blocks, but it makes a good split.
    candidates = [
        profile
        for profile in filter(could_split, roles.free)
        if not exclusion_reason(profile) or (times is not None and is_release(profile))
    ]
    cohorts = choose_cohorts(candidates, times, height, size)
    series = None if device else series_name(roles.free, times)
    if series is None or any(series is cohort for cohort in cohorts):
        return device, cohorts, []
    if could_split(series) and series.present >= tuning.MIN_SERIES_ROWS * series.distinct:
        return None, cohorts, [series]
    return None if overrides.device else series, cohorts, []


def _features(
    roles: ColumnRoles, sender: ColumnProfile | None, times: Ints | None, prediction: PredictionColumns | None
) -> list[tuple[ColumnProfile, str]]:
    reasons = {profile.name: exclusion_reason(profile, sender) for profile in roles.free}
    if times is not None and is_coarser_than_weekly(times):  # Populations and prices grow from year to year.
        reasons = {name: None if reason == COUNTER else reason for name, reason in reasons.items()}
    for profile in roles.free:
        if column_names.is_label(profile.name) and profile.type == "categorical":
            reasons[profile.name] = reasons[profile.name] or LABEL
    if not prediction and all(reasons.values()):  # A series that is all there is must be what was meant.
        reasons = {name: None if reason in (COUNTER, LABEL) else reason for name, reason in reasons.items()}
    roles.reasons |= {name: reason for name, reason in reasons.items() if reason}
    return [(profile, _type_of(profile)) for profile in roles.free]


def _type_of(profile: ColumnProfile) -> str:
    code_words = column_names.IDENTIFIER | {"code", "type", "class"}
    is_code = column_names.names_a(profile.name, code_words) and profile.could_be_names
    return "categorical" if is_code else profile.type


def _notes_on_label(
    prediction: PredictionColumns | None,
    label: ColumnProfile | None,
    classes: list[str],
    features: list[tuple[ColumnProfile, str]],
    overrides: Overrides,
) -> Iterator[str]:
    if label and not overrides.label and not column_names.is_label(label.name):
        yield f"{label.name!r} agrees with the prediction, so it is the label. --label changes that."
    if prediction and prediction.task == "binary" and classes and not overrides.positive:
        yield (
            f"The prediction is higher where the label is {classes[1]!r}, so it was taken for the "
            "probability of that class. --positive changes that."
        )
    for profile, _ in () if overrides.features else features:
        if column_names.is_label(profile.name):
            yield f"{profile.name!r} is watched as a feature. If live rows will lack it, --exclude it."
