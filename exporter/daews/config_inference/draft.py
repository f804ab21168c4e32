"""Gives every column of a reference a role, or a reason for having none."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Bools
from daews.config.durations import WindowSize
from daews.config_inference import column_names
from daews.config_inference.column_profile import ColumnProfile
from daews.config_inference.excluded_columns import personal_kind, why_unfit
from daews.config_inference.label import guess_decision, guess_label
from daews.config_inference.overrides import Overrides, wished_column, wished_pair
from daews.config_inference.timestamp import TimestampColumn, is_time_of_day, time_columns
from daews.config_inference.windows import WindowFit, choose_cohorts, choose_window, measure
from daews.errors import InputError
from daews.ingest.columns import JOINER
from daews.ingest.parsed import Parsed
from daews.ingest.values.personal import Personal

_TYPES, _TASKS = ("numeric", "categorical"), ("binary", "multiclass", "regression")


@dataclass(frozen=True)
class Draft:
    clock: TimestampColumn | None
    id: str | None
    device: ColumnProfile | None
    cohorts: list[ColumnProfile]
    fit: WindowFit
    features: list[tuple[ColumnProfile, str]]  # with the type
    prediction: tuple[ColumnProfile, str] | None  # with the task
    threshold: float | None  # of a binary prediction, if a column shows it
    label: ColumnProfile | None
    left_out: list[tuple[ColumnProfile, str]]  # with the reason
    personal: dict[str, Personal]  # columns that look it; left out unless a flag asked for them


def draft_model(
    parsed: Parsed,
    is_reference: Bools,
    clock: TimestampColumn | None,
    size: WindowSize | None,
    overrides: Overrides,
) -> Draft:
    """Only the reference's rows count, so that nothing is learnt from the data to be replayed."""
    rows = np.flatnonzero(is_reference)
    rows = rows[np.argsort(clock.micros[rows], kind="stable")] if clock else rows
    times = clock.micros[rows] if clock else None
    if size and size.micros and times is None:
        raise InputError(f"--window {size} needs a timestamp; name one with --timestamp, or use `2000 rows`")
    table = parsed.table[rows]
    profiles = {column.name: ColumnProfile.of(column, parsed.decimal_mark) for column in table.get_columns()}
    reasons = _ruled_out(parsed, table, overrides)
    wanted = dict(wished_pair("--feature", text, _TYPES, parsed) for text in overrides.features)
    splits = [wished_column("--cohort", name, parsed) for name in overrides.cohorts]
    taken = {*wanted, *splits, *([clock.column, *clock.column.split(JOINER)] if clock else [])}

    def free() -> list[ColumnProfile]:
        return [each for name, each in profiles.items() if name not in taken and name not in reasons]

    def role(flag: str, wish: str | None, guess: ColumnProfile | None) -> ColumnProfile | None:
        return profiles.get(wished_column(flag, wish, parsed) or "") if wish else guess

    prediction = _prediction(parsed, profiles, free(), overrides)
    taken |= {prediction[0].name} if prediction else set()
    is_probability = prediction and prediction[1] == "binary" and prediction[0].is_numeric
    decision = guess_decision(free(), prediction[0]) if prediction and is_probability else None
    if decision:
        reasons[decision[0].name] = f"it is the prediction, cut at {decision[1]}"
    label = role("--label", overrides.label, prediction and guess_label(free(), *prediction))
    taken |= {label.name} if label else set()
    identity = role("--id", overrides.id, _row_id(free()))
    taken |= {identity.name} if identity else set()
    personal = {
        each.name: kind
        for each in (*free(), *(profiles[name] for name in (*wanted, *splits) if name))
        if (kind := personal_kind(each))
    }
    reasons |= {name: f"it looks personal: {kind}" for name, kind in personal.items()}
    device = role("--device", overrides.device, next(filter(_is_device, free()), None))
    unfit = {each.name: why_unfit(each, device) for each in free()}
    cohorts = [profiles[name] for name in dict.fromkeys(splits) if name]
    if not overrides.cohorts:
        fit_to_split = [each for each in free() if not unfit[each.name] or _is_release(each, clock)]
        cohorts = choose_cohorts(fit_to_split, times, len(rows), size)
    taken |= {each.name for each in [*cohorts, device] if each}
    features = [(profiles[name], kind or profiles[name].type) for name, kind in wanted.items() if name]
    for each in free():
        if reason := "not among the --feature flags" if wanted else unfit[each.name]:
            reasons[each.name] = reason
        else:
            features.append((each, _type_of(each)))
    left_out = [(each, reasons[name]) for name, each in profiles.items() if name in reasons.keys() - taken]
    fit = measure(size, times, len(rows), cohorts) if size else choose_window(times, len(rows), cohorts)
    return Draft(
        clock,
        identity.name if identity else None,
        device,
        cohorts,
        fit,
        features,
        prediction,
        decision[1] if decision else None,
        label,
        left_out,
        personal,
    )


def _ruled_out(parsed: Parsed, table: pl.DataFrame, overrides: Overrides) -> dict[str, str]:
    reasons = dict.fromkeys(time_columns(parsed), "a date or time drifts by construction")
    for column in table.get_columns():
        if not column.dtype.is_numeric() and is_time_of_day(column):
            reasons[column.name] = "a time of day follows the clock"
        if not 0 < len(column.name) <= 200:
            reasons[column.name] = "its name is empty or longer than 200 characters"
    excluded = (wished_column("--exclude", name, parsed) for name in overrides.exclude)
    return reasons | {name: "named by --exclude" for name in excluded if name}


def _type_of(profile: ColumnProfile) -> str:
    is_code = profile.is_label and column_names.is_one(
        profile.name, column_names.IDENTIFIER | {"code", "type", "class"}
    )
    return "categorical" if is_code else profile.type


def _is_release(profile: ColumnProfile, clock: TimestampColumn | None) -> bool:
    return clock is not None and column_names.is_one(profile.name, column_names.RELEASE)


def _is_device(profile: ColumnProfile) -> bool:
    repeats = 2 <= profile.distinct <= profile.present / 2
    is_named = not profile.is_numeric or column_names.words(profile.name)[-1:] != ["sensor"]  # else a reading
    return (
        column_names.is_one(profile.name, column_names.DEVICE) and profile.is_label and repeats and is_named
    )


def _row_id(profiles: list[ColumnProfile]) -> ColumnProfile | None:
    """A wrong id would count good rows as duplicates, so the name must say that it is the row's own."""

    def is_own(profile: ColumnProfile) -> bool:
        words = set(column_names.words(profile.name))
        is_named = (
            bool(words & {"id", "uuid", "guid"}) and words <= column_names.IDENTIFIER | column_names.ROW
        )
        return is_named and profile.is_label and profile.distinct >= 0.9 * len(profile.values)

    return max(filter(is_own, profiles), key=lambda profile: profile.distinct, default=None)


def _task(profile: ColumnProfile) -> str:
    if not profile.is_numeric or (profile.is_whole and profile.distinct <= 20):
        return "multiclass"
    return "binary" if profile.numbers.min() >= 0 and profile.numbers.max() <= 1 else "regression"


def _prediction(
    parsed: Parsed, profiles: dict[str, ColumnProfile], free: list[ColumnProfile], overrides: Overrides
) -> tuple[ColumnProfile, str] | None:
    if overrides.prediction:
        name, task = wished_pair("--prediction", overrides.prediction, _TASKS, parsed)
        return (profiles[name], task or _task(profiles[name])) if name else None
    named = [
        each
        for each in free
        if column_names.mentions(each.name, column_names.PREDICTION) and not why_unfit(each, None)
    ]
    # A probability moves before the class does.
    best = max(named, key=lambda profile: _task(profile) == "binary", default=None)
    return (best, _task(best)) if best else None
