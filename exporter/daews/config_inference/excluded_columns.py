"""Finds the columns to leave out: those that drift by construction, cannot be watched, or look personal."""

from collections import Counter

import numpy as np
import polars as pl

from daews.config_inference import column_names, tuning
from daews.config_inference.column_profile import ColumnProfile
from daews.ingest.values.personal import Personal, personal_by_name, personal_by_value

_WITH_UNIT = r"^-?(\p{Sc} ?-?[0-9][0-9.,]*|[0-9][0-9.,]*( [\p{L}°/]{1,6}| ?(%|\p{Sc}|°[CF]?)))$"

COUNTER = "a counter only rises, so it drifts by construction"
CONSTANT = "it has one value only"
LABEL = "it looks like the true label; with a prediction, name it as `label`"


def exclusion_reason(profile: ColumnProfile, sender: ColumnProfile | None = None) -> str | None:
    """Returns the reason to leave a column out, if there is one. `sender` names a row's device or series."""
    if not profile.present:
        return "it is empty"
    if profile.is_nested:
        return None if profile.vectors is not None else "it holds lists or objects"
    if _is_date_part(profile):
        return "a date part drifts by construction"
    if _is_hhmm_time(profile):
        return "a time of day, written as hhmm, follows the clock"
    if _is_row_number(profile):
        return "it numbers the rows, as a counter or an index does"
    if _is_counter(profile, sender):
        return COUNTER
    if profile.distinct == 1:
        return CONSTANT
    if example := _example_with_unit(profile):
        return f"its numbers carry a unit, as in {example!r}; remove that from the data"
    if profile.is_prose:
        return None
    has_identifier_name = column_names.names_a(profile.name, column_names.IDENTIFIER | column_names.NUMBERED)
    if has_identifier_name and profile.could_be_names and profile.distinct > tuning.MANY_VALUES:
        return f"an identifier, with {profile.distinct:,} values, measures nothing"
    most_categories = min(tuning.MAX_CATEGORIES, max(profile.present / 2, tuning.FEW_VALUES))
    if not profile.is_numeric and profile.distinct > most_categories:
        return f"with {profile.distinct:,} different values, it looks like an identifier"
    if (profile.type == "categorical" or has_identifier_name) and _comes_in_blocks(profile):
        return "each value fills one stretch of the data, so it drifts by construction"
    if not profile.is_numeric and _keeps_bringing_new_values(profile):
        return "new values keep replacing old ones, so it drifts by construction"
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


def _is_date_part(profile: ColumnProfile) -> bool:
    """A part of the row's own date stays the same for many rows, unlike a car's `year` or `signup_month`."""
    words = set(column_names.words(profile.name)) - {"of"}
    is_bare = bool(words) and words <= column_names.DATE_PART
    if not (is_bare or column_names.names_a(profile.name, column_names.DATE_PART)):
        return False
    if is_bare and words != {"year"}:
        return profile.could_be_names
    return profile.could_be_names and len(profile.values.rle()) <= tuning.MAX_RUNS_PER_ROW * profile.present


def _is_row_number(profile: ColumnProfile) -> bool:
    """Finds an index even after the rows were shuffled. Measurements that lay so close would repeat."""
    if column_names.mentions(profile.name, column_names.ROW_NAME):
        return True
    if profile.distinct < max(profile.present, tuning.FEW_VALUES) or not profile.is_whole:
        return False
    expected_repeats = profile.present**2 / (2 * np.ptp(profile.numbers))
    is_named = "index" in column_names.words(profile.name)
    return is_named or bool(expected_repeats > tuning.MIN_EXPECTED_REPEATS)


def _is_hhmm_time(profile: ColumnProfile) -> bool:
    if not (
        profile.is_whole
        and profile.distinct > tuning.FEW_VALUES
        and "time" in column_names.words(profile.name)
    ):
        return False
    numbers = profile.numbers
    return bool(numbers.min() >= 0 and 600 <= numbers.max() <= 2400 and (numbers % 100 < 60).all())


def _is_counter(profile: ColumnProfile, sender: ColumnProfile | None) -> bool:
    """Returns whether the values only rise, overall or for each sender, apart from rare resets."""
    if not profile.is_numeric or profile.distinct < tuning.FEW_VALUES:
        return False
    steps = [np.diff(profile.numbers)]
    if sender is not None and sender is not profile:
        rows = pl.DataFrame({"value": profile.values, "sender": sender.values}).drop_nulls()
        steps.append(rows.select(pl.col("value").diff().over("sender")).to_series().drop_nulls().to_numpy())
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


def _keeps_bringing_new_values(profile: ColumnProfile) -> bool:
    """Returns whether values last only a while, as the names of storms or of production lots do."""
    if not tuning.FEW_VALUES < profile.distinct <= profile.present / tuning.MIN_ROWS_PER_PASSING_VALUE:
        return False
    values = profile.values.drop_nulls()
    earlier, later = values.head(len(values) // 2), values.tail(len(values) // 2)
    is_new = ~later.is_in(earlier.unique().implode())
    return is_new.sum() > tuning.MAX_NEW_VALUE_SHARE * len(later)
