"""Why a column would drift by construction, or cannot be watched."""

from collections import Counter

import numpy as np
import polars as pl

from daews.config_inference import column_names
from daews.config_inference.column_profile import ColumnProfile
from daews.ingest.values.personal import Personal, personal_by_name, personal_by_value

_MOST_CATEGORIES = 1000
_SAMPLED = 500  # rows, spread over the column
_PERSONAL_SHARE = 0.25  # one random number in ten passes as a card's
_WITH_UNIT = r"^-?(\p{Sc} ?-?[0-9][0-9.,]*|[0-9][0-9.,]*( [\p{L}°/]{1,6}| ?(%|\p{Sc}|°[CF]?)))$"


def why_unfit(profile: ColumnProfile, device: ColumnProfile | None) -> str | None:
    """The reason to leave a column out of the features, if there is one."""
    name, words = profile.name, column_names.words(profile.name)
    if not profile.present:
        return "it is empty"
    if profile.is_nested:
        return "it holds lists or objects"
    if (
        profile.is_label
        and column_names.mentions(name, column_names.DATE_PART)
        and {*words} <= {*column_names.DATE_PART, "of"}
    ):
        return "a date part drifts by construction"
    if _is_clock_reading(profile):
        return "a time of day, written as hhmm, follows the clock"
    if _only_rises(profile, device):
        return "a counter only rises, so it drifts by construction"
    if profile.distinct == 1:
        return "it has one value only"
    if "_".join(words) in column_names.LABEL:
        return "it looks like the true label; with a prediction, name it as `label`"
    if example := _with_unit(profile):
        return f"its numbers carry a unit, as in {example!r}; remove that from the data"
    if profile.is_prose:
        return "it is free text"
    if (
        profile.is_label
        and profile.distinct > 50
        and column_names.is_one(name, column_names.IDENTIFIER | column_names.NUMBERED)
    ):
        return f"an identifier, with {profile.distinct:,} values, measures nothing"
    if not profile.is_numeric and profile.distinct > min(_MOST_CATEGORIES, max(profile.present / 2, 20)):
        return f"with {profile.distinct:,} different values, it looks like an identifier"
    if profile.type == "categorical" and _comes_in_blocks(profile):
        return "each value fills one stretch of the data, so it drifts by construction"
    return None


def personal_kind(profile: ColumnProfile) -> Personal | None:
    """What the column seems to hold about people, by its name or else by its values."""
    if kind := personal_by_name(profile.name):
        is_flag = profile.distinct <= 2 and not _personal_values(profile)
        return None if is_flag else kind  # such as `has_phone`
    return None if column_names.is_one(profile.name, column_names.RELEASE) else _personal_values(profile)


def _personal_values(profile: ColumnProfile) -> Personal | None:
    if not profile.is_label:
        return None
    values = profile.values.drop_nulls().gather_every(max(profile.present // _SAMPLED, 1))
    kinds = Counter(personal_by_value(f"{each:.0f}" if profile.is_numeric else each) for each in values)
    found = (kind for kind, count in kinds.most_common() if kind and count >= _PERSONAL_SHARE * len(values))
    return next(found, None)


def _with_unit(profile: ColumnProfile) -> str | None:
    """A few such values, as sizes of memory, are fine as categories."""
    if profile.is_numeric or profile.distinct <= 20:
        return None
    text = profile.values.drop_nulls().head(1000)
    fitting = text.filter(text.str.contains(_WITH_UNIT))
    return fitting[0] if len(fitting) > 0.9 * len(text) else None


def _is_clock_reading(profile: ColumnProfile) -> bool:
    if not (profile.is_whole and profile.distinct > 20 and "time" in column_names.words(profile.name)):
        return False
    numbers = profile.numbers
    return bool(numbers.min() >= 0 and 600 <= numbers.max() <= 2400 and (numbers % 100 < 60).all())


def _only_rises(profile: ColumnProfile, device: ColumnProfile | None) -> bool:
    """Overall or within each device, and but for an occasional reset."""
    if not profile.is_numeric or profile.distinct < 20:
        return False
    steps = [np.diff(profile.numbers)]
    if device is not None and device is not profile:
        rows = pl.DataFrame({"value": profile.values, "device": device.values}).drop_nulls()
        steps.append(rows.select(pl.col("value").diff().over("device")).to_series().drop_nulls().to_numpy())
    return any((step > 0).sum() >= 19 and (step < 0).sum() <= 0.02 * (step > 0).sum() for step in steps)


def _comes_in_blocks(profile: ColumnProfile) -> bool:
    return profile.present >= 50 and len(profile.values.drop_nulls().rle()) == profile.distinct
