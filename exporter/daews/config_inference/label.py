"""Finds the column that holds the true label, and which of its two values is the positive class."""

import numpy as np
import polars as pl

from daews.arrays import Floats
from daews.config_inference import column_names, tuning
from daews.config_inference.class_probabilities import name_classes
from daews.config_inference.column_profile import ColumnProfile
from daews.config_inference.prediction import PredictionColumns
from daews.layers.outcome.tuning import STRAY_LABEL_SHARE

_SELF_EXPLANATORY = ({"0", "1"}, {"false", "true"}, {"no", "yes"})


def guess_label(profiles: list[ColumnProfile], prediction: PredictionColumns) -> ColumnProfile | None:
    """Returns the likeliest label. The less a column's name says, the better its values must agree."""
    candidates = [profile for profile in profiles if profile.present and _suits(profile, prediction)]
    for profile in candidates:
        if column_names.is_label(profile.name):
            return profile
    predicted = {word for each in prediction.columns for word in column_names.words(each.name)}
    for profile in candidates:
        words = set(column_names.words(profile.name))
        is_hinted = words <= predicted or not words.isdisjoint(column_names.TRUTH)
        if is_hinted and _skill(profile, prediction) > tuning.MIN_SKILL:
            return profile
    return next((profile for profile in candidates if _is_predicted_by(profile, prediction)), None)


def two_classes(label: ColumnProfile, probability: ColumnProfile) -> tuple[str, str] | None:
    """Returns the negative and the positive class, unless they are spelt like 0 and 1, or are not two."""
    names = _two_commonest(label)
    if not names or {name.lower() for name in names} in _SELF_EXPLANATORY or not probability.is_numeric:
        return None
    means = {name: probability.values.filter(label.categories == name).mean() or 0 for name in sorted(names)}
    negative, positive = sorted(means, key=means.__getitem__)
    return negative, positive


def _two_commonest(profile: ColumnProfile) -> list[str]:
    """Returns the two values that nearly all rows have, or none."""
    if not (2 <= profile.distinct <= tuning.FEW_VALUES and profile.could_be_names):
        return []
    counts = profile.categories.drop_nulls().alias("value").value_counts(sort=True).head(2)
    return (
        counts["value"].to_list()
        if counts["count"].sum() >= (1 - STRAY_LABEL_SHARE) * profile.present
        else []
    )


def _suits(profile: ColumnProfile, prediction: PredictionColumns) -> bool:
    if prediction.task == "regression":
        return profile.is_numeric
    if prediction.task == "binary":
        return bool(_two_commonest(profile))
    return profile.could_be_names and profile.distinct <= tuning.MAX_CATEGORIES


def _is_predicted_by(profile: ColumnProfile, prediction: PredictionColumns) -> bool:
    """Returns whether the values alone show a label: the prediction is about them, but sometimes wrong."""
    if prediction.task == "regression" or profile.present < tuning.MIN_LABEL_ROWS:
        return False
    if prediction.task == "multiclass":
        has_same_classes = profile.distinct == _predicted_classes(profile, prediction).drop_nulls().n_unique()
        is_in_words = not profile.is_numeric and prediction.column is not None
        return is_in_words and has_same_classes and tuning.MIN_SKILL < _skill(profile, prediction) < 1
    outcomes, probabilities = _paired(profile, prediction)
    if not 0 < outcomes.sum() < len(outcomes):
        return False
    if probabilities[outcomes == 0].max() <= probabilities[outcomes == 1].min():
        return False  # A perfect separation is the model's own decision.
    errors = outcomes - probabilities
    bins = (probabilities * tuning.CALIBRATION_BINS).astype(int).clip(0, tuning.CALIBRATION_BINS - 1)
    calibration_error = np.abs(np.bincount(bins, errors)).sum() / len(outcomes)
    is_informative = np.mean(errors**2) < tuning.MAX_RELATIVE_BRIER_SCORE * outcomes.var()
    return bool(calibration_error < tuning.MAX_CALIBRATION_ERROR and is_informative)


def _skill(profile: ColumnProfile, prediction: PredictionColumns) -> float:
    """Returns how well the prediction agrees with the column, from 0 for chance to 1."""
    if prediction.task == "multiclass":
        predicted = _predicted_classes(profile, prediction)
        rows = pl.DataFrame({"true": profile.categories, "predicted": predicted}).drop_nulls()
        if rows.is_empty():
            return 0
        shares = [rows[name].alias("class").value_counts(normalize=True) for name in rows.columns]
        both = shares[0].join(shares[1], "class")
        chance = float((both["proportion"] * both["proportion_right"]).sum())
        accuracy = int((rows["true"] == rows["predicted"]).sum()) / len(rows)
        return (accuracy - chance) / (1 - chance) if chance < 1 else 0  # This is Cohen's kappa.
    truths, predictions = _paired(profile, prediction)
    if not (len(truths) and truths.var() and predictions.var()):
        return 0
    if prediction.task == "binary":
        return float(np.corrcoef(truths, predictions)[0, 1])
    return float(1 - np.mean((truths - predictions) ** 2) / truths.var())


def _predicted_classes(label: ColumnProfile, prediction: PredictionColumns) -> pl.Series:
    if prediction.column:
        return prediction.column.categories
    assert prediction.probabilities
    classes = pl.Series(name_classes(prediction.probabilities, [label]))
    return classes.gather(prediction.probabilities.likeliest)


def _paired(label: ColumnProfile, prediction: PredictionColumns) -> tuple[Floats, Floats]:
    """Returns the label as a number, and the prediction, in the rows that have both."""
    assert prediction.column
    truths = label.values
    if prediction.task == "binary":
        classes = two_classes(label, prediction.column)
        is_yes = label.categories.str.to_lowercase().is_in(list(column_names.YES))
        truths = label.categories == classes[1] if classes else is_yes
    rows = pl.DataFrame({"true": truths, "predicted": prediction.column.values})
    rows = rows.cast(pl.Float64, strict=False).drop_nulls()
    return rows["true"].to_numpy(), rows["predicted"].to_numpy()
