"""Finds the column that holds the truth, and the one that only repeats the prediction."""

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints
from daews.config_inference import column_names
from daews.config_inference.column_profile import ColumnProfile
from daews.ingest.values.categories import as_text

_FEWEST_ROWS = 500
_TOLERANCE = 0.04  # of the mean gap between the probability and the column, over ten bands


def guess_label(profiles: list[ColumnProfile], prediction: ColumnProfile, task: str) -> ColumnProfile | None:
    """By its name; or, whatever its name, the 0 or 1 whose frequency the probability states."""
    fitting = [each for each in profiles if each.present and _fits(each, task)]
    named = [each for each in fitting if "_".join(column_names.words(each.name)) in column_names.LABEL]
    if named or task != "binary":
        return next(iter(named), None)
    return next((each for each in fitting if _is_foretold(each, prediction)), None)


def guess_decision(
    profiles: list[ColumnProfile], prediction: ColumnProfile
) -> tuple[ColumnProfile, float] | None:
    """The column that is the probability cut at a threshold, and the roundest such threshold."""
    for each in profiles:
        if column_names.mentions(each.name, column_names.PREDICTION | column_names.DECISION) and _fits(
            each, "binary"
        ):
            decided, said = _beside(each, prediction)
            low, high = said[decided == 0].max(initial=0), said[decided == 1].min(initial=1)
            rounded = (round(float(low + high) / 2, digits) for digits in range(1, 17))
            if threshold := next((cut for cut in (0.5, *rounded) if low <= cut <= high), None):
                return each, threshold
    return None


def _beside(profile: ColumnProfile, prediction: ColumnProfile) -> tuple[Ints, Floats]:
    rows = pl.DataFrame({"own": _zero_or_one(profile), "said": prediction.values}).drop_nulls()
    return rows["own"].to_numpy(), rows["said"].to_numpy()


def _zero_or_one(profile: ColumnProfile) -> pl.Series:
    text = as_text(profile.values).str.to_lowercase().str.strip_suffix(".0")
    return text.replace_strict(["0", "false", "no", "1", "true", "yes"], [0, 0, 0, 1, 1, 1], default=None)


def _fits(profile: ColumnProfile, task: str) -> bool:
    if task == "binary":
        return profile.distinct == 2 and _zero_or_one(profile).count() == profile.present
    return profile.is_numeric or (task == "multiclass" and not profile.is_nested)


def _is_foretold(profile: ColumnProfile, prediction: ColumnProfile) -> bool:
    true, said = _beside(profile, prediction)
    if len(true) < _FEWEST_ROWS or not 0 < true.sum() < len(true):
        return False
    is_the_answer = said[true == 0].max() <= said[true == 1].min()
    gap = np.abs(np.bincount((said * 10).astype(int).clip(0, 9), true - said)).sum() / len(true)
    return bool(not is_the_answer and gap < _TOLERANCE and np.mean((true - said) ** 2) < 0.9 * true.var())
