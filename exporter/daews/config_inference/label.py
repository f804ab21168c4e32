"""Finds the column that holds the true label, and the one that only repeats the prediction as a decision."""

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints
from daews.config_inference import column_names, tuning
from daews.config_inference.column_profile import ColumnProfile
from daews.ingest.values.categories import as_text


def guess_label(profiles: list[ColumnProfile], prediction: ColumnProfile, task: str) -> ColumnProfile | None:
    """Returns a column that is named like a label, or else one that the probabilities are calibrated for."""
    candidates = [profile for profile in profiles if profile.present and _suits_task(profile, task)]
    for profile in candidates:
        if "_".join(column_names.words(profile.name)) in column_names.LABEL:
            return profile
    if task != "binary":
        return None
    return next((profile for profile in candidates if _is_predicted_by(profile, prediction)), None)


def guess_decision(
    profiles: list[ColumnProfile], prediction: ColumnProfile
) -> tuple[ColumnProfile, float] | None:
    """Returns the column that is the probability cut at a threshold, and the roundest such threshold."""
    for profile in profiles:
        is_named = column_names.mentions(profile.name, column_names.PREDICTION | column_names.DECISION)
        if not (is_named and _suits_task(profile, "binary")):
            continue
        decisions, probabilities = _paired_values(profile, prediction)
        highest_negative = probabilities[decisions == 0].max(initial=0)
        lowest_positive = probabilities[decisions == 1].min(initial=1)
        middle = float(highest_negative + lowest_positive) / 2
        cuts = [0.5, *(round(middle, digits) for digits in range(1, 17))]
        threshold = next((cut for cut in cuts if highest_negative <= cut <= lowest_positive), None)
        if threshold:
            return profile, threshold
    return None


def _paired_values(profile: ColumnProfile, prediction: ColumnProfile) -> tuple[Ints, Floats]:
    """Returns the column as 0 or 1, and the probabilities, in the rows that have both."""
    rows = pl.DataFrame({"outcome": _zero_or_one(profile), "probability": prediction.values}).drop_nulls()
    return rows["outcome"].to_numpy(), rows["probability"].to_numpy()


def _zero_or_one(profile: ColumnProfile) -> pl.Series:
    text = as_text(profile.values).str.to_lowercase().str.strip_suffix(".0")
    return text.replace_strict(["0", "false", "no", "1", "true", "yes"], [0, 0, 0, 1, 1, 1], default=None)


def _suits_task(profile: ColumnProfile, task: str) -> bool:
    if task == "binary":
        return profile.distinct == 2 and _zero_or_one(profile).count() == profile.present
    return profile.is_numeric or (task == "multiclass" and not profile.is_nested)


def _is_predicted_by(profile: ColumnProfile, prediction: ColumnProfile) -> bool:
    """Returns whether the probabilities are calibrated for the column, and say something about it."""
    outcomes, probabilities = _paired_values(profile, prediction)
    if len(outcomes) < tuning.MIN_LABEL_ROWS or not 0 < outcomes.sum() < len(outcomes):
        return False
    if probabilities[outcomes == 0].max() <= probabilities[outcomes == 1].min():
        return False  # A perfect separation is the model's own decision.
    errors = outcomes - probabilities
    bins = (probabilities * tuning.CALIBRATION_BINS).astype(int).clip(0, tuning.CALIBRATION_BINS - 1)
    calibration_error = np.abs(np.bincount(bins, errors)).sum() / len(outcomes)
    is_informative = np.mean(errors**2) < tuning.MAX_RELATIVE_BRIER_SCORE * outcomes.var()
    return bool(calibration_error < tuning.MAX_CALIBRATION_ERROR and is_informative)
