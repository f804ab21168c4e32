"""Finds the columns to leave out: those that drift by construction, cannot be watched, or look personal."""

from collections import Counter

import numpy as np
import polars as pl

from daews.config_inference import column_names, tuning
from daews.config_inference.column_profile import ColumnProfile
from daews.ingest.values.personal import Personal, personal_by_name, personal_by_value

_WITH_UNIT = r"^-?(\p{Sc} ?-?[0-9][0-9.,]*|[0-9][0-9.,]*( [\p{L}°/]{1,6}| ?(%|\p{Sc}|°[CF]?)))$"


def exclusion_reason(profile: ColumnProfile, device: ColumnProfile | None) -> str | None:
    """Returns the reason to leave a column out of the features, if there is one."""
    words = column_names.words(profile.name)
    if not profile.present:
        return "it is empty"
    if profile.is_nested:
        return "it holds lists or objects"
    main_words = set(words) - {"of"}
    if profile.could_be_names and main_words and main_words <= column_names.DATE_PART:
        return "a date part drifts by construction"
    if _is_hhmm_time(profile):
        return "a time of day, written as hhmm, follows the clock"
    if _is_counter(profile, device):
        return "a counter only rises, so it drifts by construction"
    if profile.distinct == 1:
        return "it has one value only"
    if "_".join(words) in column_names.LABEL:
        return "it looks like the true label; with a prediction, name it as `label`"
    if example := _example_with_unit(profile):
        return f"its numbers carry a unit, as in {example!r}; remove that from the data"
    if profile.is_prose:
        return "it is free text"
    has_identifier_name = column_names.names_a(profile.name, column_names.IDENTIFIER | column_names.NUMBERED)
    if has_identifier_name and profile.could_be_names and profile.distinct > tuning.MANY_VALUES:
        return f"an identifier, with {profile.distinct:,} values, measures nothing"
    most_categories = min(tuning.MAX_CATEGORIES, max(profile.present / 2, tuning.FEW_VALUES))
    if not profile.is_numeric and profile.distinct > most_categories:
        return f"with {profile.distinct:,} different values, it looks like an identifier"
    if profile.type == "categorical" and _comes_in_blocks(profile):
        return "each value fills one stretch of the data, so it drifts by construction"
    return None


def personal_kind(profile: ColumnProfile) -> Personal | None:
    """Returns the kind of personal data that the column's name, or else its values, suggest."""
    if kind := personal_by_name(profile.name):
        is_flag = profile.distinct <= 2 and not _personal_values(profile)
        return None if is_flag else kind  # A flag such as `has_phone` is not personal.
    return None if column_names.names_a(profile.name, column_names.RELEASE) else _personal_values(profile)


def _personal_values(profile: ColumnProfile) -> Personal | None:
    if not profile.could_be_names:
        return None
    values = profile.values.drop_nulls().gather_every(max(profile.present // tuning.PERSONAL_SAMPLE_ROWS, 1))
    kinds: Counter[Personal | None] = Counter()
    for value, count in Counter(values).items():
        kinds[personal_by_value(f"{value:.0f}" if profile.is_numeric else value)] += count
    for kind, count in kinds.most_common():
        if kind and count >= tuning.MIN_PERSONAL_SHARE * len(values):
            return kind
    return None


def _example_with_unit(profile: ColumnProfile) -> str | None:
    """Returns an example if the values are numbers with a unit. A few of them are fine as categories."""
    if profile.is_numeric or profile.distinct <= tuning.FEW_VALUES:
        return None
    text = profile.values.drop_nulls().head(tuning.TEXT_SAMPLE_ROWS)
    fitting = text.filter(text.str.contains(_WITH_UNIT))
    return fitting[0] if len(fitting) > tuning.MIN_UNIT_SHARE * len(text) else None


def _is_hhmm_time(profile: ColumnProfile) -> bool:
    if not (
        profile.is_whole
        and profile.distinct > tuning.FEW_VALUES
        and "time" in column_names.words(profile.name)
    ):
        return False
    numbers = profile.numbers
    return bool(numbers.min() >= 0 and 600 <= numbers.max() <= 2400 and (numbers % 100 < 60).all())


def _is_counter(profile: ColumnProfile, device: ColumnProfile | None) -> bool:
    """Returns whether the values only rise, overall or within each device, apart from rare resets."""
    if not profile.is_numeric or profile.distinct < tuning.FEW_VALUES:
        return False
    steps = [np.diff(profile.numbers)]
    if device is not None and device is not profile:
        rows = pl.DataFrame({"value": profile.values, "device": device.values}).drop_nulls()
        steps.append(rows.select(pl.col("value").diff().over("device")).to_series().drop_nulls().to_numpy())
    for step in steps:
        rises, falls = (step > 0).sum(), (step < 0).sum()
        if rises >= tuning.FEW_VALUES - 1 and falls <= tuning.MAX_COUNTER_RESETS_PER_RISE * rises:
            return True
    return False


def _comes_in_blocks(profile: ColumnProfile) -> bool:
    """Returns whether each value fills a single run of rows."""
    return (
        profile.present >= tuning.MIN_ROWS_FOR_BLOCKS
        and len(profile.values.drop_nulls().rle()) == profile.distinct
    )
