"""Finds the columns that hold the model's output, and the task that they show."""

from dataclasses import dataclass, field

import polars as pl

from daews.config_inference import column_names, tuning
from daews.config_inference.class_probabilities import ClassProbabilities, find_probabilities
from daews.config_inference.column_profile import ColumnProfile
from daews.config_inference.excluded_columns import exclusion_reason


@dataclass(frozen=True)
class PredictionColumns:
    task: str
    column: ColumnProfile | None  # It is None if the rows have only the probabilities of their classes.
    threshold: float | None = None  # The threshold of a binary prediction, if a column shows it.
    confidence: ColumnProfile | None = None
    probabilities: ClassProbabilities | None = None
    repeats: dict[str, str] = field(default_factory=dict)  # It says how each further column repeats it.

    @property
    def columns(self) -> list[ColumnProfile]:
        of_classes = self.probabilities.columns if self.probabilities else []
        return [profile for profile in (self.column, self.confidence, *of_classes) if profile]


def guess_prediction(free: list[ColumnProfile]) -> PredictionColumns | None:
    if probabilities := find_probabilities(free):
        return _from_probabilities(probabilities, free)
    named = _named(free, column_names.PREDICTION)
    # A `score` may be an input. Beside a label or a decision, it is the model's.
    if _named(free, column_names.PREDICTION | column_names.TRUTH | column_names.DECISION):
        named += [profile for profile in _named(free, column_names.SCORE) if profile.is_probability]
    # A probability is preferred, because it moves before the class does.
    best = max(named, key=lambda profile: _task(profile) == "binary", default=None)
    if best is None:
        return None
    prediction = complete_prediction(best, None, free)
    classes = next((profile for profile in named if _task(profile) == "multiclass"), None)
    is_uncut_probability = prediction.task == "binary" and prediction.threshold is None
    if is_uncut_probability and classes and _is_confidence(best, classes):
        return PredictionColumns("multiclass", classes, confidence=best)
    return prediction


def complete_prediction(
    column: ColumnProfile, task: str | None, free: list[ColumnProfile]
) -> PredictionColumns:
    """Returns the prediction in this column, with what the other columns add to it."""
    others = [profile for profile in free if profile is not column]
    task = task or _task(column)
    if task == "binary" and column.is_numeric:
        truths = _named(others, column_names.TRUTH)
        if truths and all(each.is_probability and each.distinct > tuning.MAX_CLASSES for each in truths):
            return PredictionColumns("regression", column)  # It predicts a share, and no class.
        return _binary(column, others, {})
    if task == "multiclass":
        probabilities = find_probabilities(others)
        if probabilities and _is_likeliest_class(column, probabilities):
            return PredictionColumns(task, column, probabilities=probabilities)
        scores = _named(others, column_names.PREDICTION | column_names.SCORE)
        return PredictionColumns(
            task, column, confidence=next((p for p in scores if _is_confidence(p, column)), None)
        )
    return PredictionColumns(task, column)


def _named(profiles: list[ColumnProfile], vocabulary: frozenset[str]) -> list[ColumnProfile]:
    mentioning = (profile for profile in profiles if column_names.mentions(profile.name, vocabulary))
    return [
        each for each in mentioning if each.type in ("numeric", "categorical") and not exclusion_reason(each)
    ]


def _task(profile: ColumnProfile) -> str:
    if not profile.is_numeric or (profile.is_whole and profile.distinct <= tuning.MAX_CLASSES):
        return "multiclass"
    return "binary" if profile.is_probability else "regression"


def _from_probabilities(probabilities: ClassProbabilities, free: list[ColumnProfile]) -> PredictionColumns:
    others = [profile for profile in free if not any(profile is each for each in probabilities.columns)]
    if len(probabilities.columns) == 2:
        negative, positive = probabilities.columns
        if probabilities.suffixes[0].lower() in column_names.YES:
            negative, positive = positive, negative
        return _binary(positive, others, {negative.name: f"it is 1 less {positive.name!r}"})
    named = _named(others, column_names.PREDICTION | column_names.DECISION)
    candidates = [
        *named,
        *(each for each in others if not column_names.mentions(each.name, column_names.TRUTH)),
    ]
    column = next((profile for profile in candidates if _is_likeliest_class(profile, probabilities)), None)
    return PredictionColumns("multiclass", column, probabilities=probabilities)


def _is_likeliest_class(profile: ColumnProfile, probabilities: ClassProbabilities) -> bool:
    if not (2 <= profile.distinct <= len(probabilities.suffixes) and profile.could_be_names):
        return False
    rows = pl.DataFrame({"class": profile.values, "position": probabilities.likeliest}).drop_nulls()
    commonest = rows.group_by(pl.all()).len().sort("len").unique("class", keep="last").unique("position")
    return bool(commonest["len"].sum() >= tuning.MIN_AGREEMENT * len(rows) > 0)


def _is_confidence(profile: ColumnProfile, classes: ColumnProfile) -> bool:
    """The likeliest of two classes has a probability of a half or more."""
    return profile.is_probability and (classes.distinct > 2 or profile.numbers.min() >= 0.5)


def _binary(
    probability: ColumnProfile, others: list[ColumnProfile], repeats: dict[str, str]
) -> PredictionColumns:
    for profile in _named(others, column_names.PREDICTION | column_names.DECISION):
        if threshold := _threshold(profile, probability):
            cut = {profile.name: f"it is the prediction, cut at {threshold}"}
            return PredictionColumns("binary", probability, threshold, repeats=repeats | cut)
    return PredictionColumns("binary", probability, repeats=repeats)


def _threshold(decision: ColumnProfile, probability: ColumnProfile) -> float | None:
    """Returns the roundest threshold at which the probability gives this column, if there is one."""
    if decision.distinct != 2:
        return None
    rows = pl.DataFrame({"decision": decision.values, "p": probability.values}).drop_nulls()
    ranges = rows.group_by("decision").agg(low=pl.col("p").min(), high=pl.col("p").max()).sort("low")
    if len(ranges) != 2:
        return None
    highest_negative, lowest_positive = ranges["high"][0], ranges["low"][1]
    middle = float(highest_negative + lowest_positive) / 2
    cuts = [0.5, *(round(middle, digits) for digits in range(1, 17))]
    return next((cut for cut in cuts if highest_negative <= cut <= lowest_positive), None)
