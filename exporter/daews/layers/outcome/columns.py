"""The columns of the layer's rows, and how a model's batch gives them."""

import polars as pl

from daews.config.expression import parse_condition
from daews.config.outcome import DISAGREEMENT, UNCERTAINTY
from daews.config.schema import Model
from daews.ingest.batch import value_column
from daews.ingest.values.probabilities import class_names
from daews.layers.outcome.labels.binary import BinaryLabels

OUTCOME, PROXY = "outcome", "outcome_proxy"  # the names of the layer, and of its label-free part

PREDICTED = "predicted"  # a probability, a class or a number
CONFIDENCE = "confidence"  # in the predicted class
LABEL = "label"  # 0 or 1, a class or a number
ESTIMATE = "estimate"  # by task: the chance of label 1, the chance of being right, or the absolute error
SQUARED = "squared"  # the estimated squared error
COHORT = "cohort"  # a position in a CohortIndex
CHECK = "check:"  # with a consistency check's name after it: 1 where the row fails
STRAY_LABEL = "stray_label"  # the row has a label that is of neither class of a binary task
PROBABILITIES = "probabilities"  # an array, by class: what a multiclass model says
CHANCES = "chances"  # likewise: what the reference says, and last the chance of any other class


def value(name: str) -> pl.Expr:
    return pl.col(value_column(name))


def label_of(model: Model, binary: BinaryLabels) -> pl.Expr:
    """From a batch; null where the label is missing or means nothing for the task."""
    assert model.label
    given = value(model.label.column)
    return (binary.as_number(given) if model.task == "binary" else given).alias(LABEL)


def by_class(model: Model) -> list[tuple[pl.Expr, pl.Expr, pl.Expr]]:
    """For each class: its probability, whether it was predicted, and 1 where it is the label or else 0."""
    assert model.prediction
    return [
        (
            pl.col(PROBABILITIES).arr.get(position),
            pl.col(PREDICTED) == name,
            (pl.col(LABEL) == name).cast(pl.Float64),
        )
        for position, name in enumerate(class_names(model.prediction))
    ]


def answers_of(model: Model, binary: BinaryLabels) -> list[pl.Expr]:
    """What the model said of each row, and the truth if the row has it."""
    if not (prediction := model.prediction):
        return []
    predicted = value(prediction.column)
    confidence = value(prediction.confidence) if prediction.confidence else None
    columns = [label_of(model, binary)] if model.label else []
    if prediction.task == "binary":
        columns.append(pl.min_horizontal(predicted, 1 - predicted).alias(UNCERTAINTY))
    if prediction.task == "binary" and model.label:
        is_stray = value(model.label.column).is_not_null() & label_of(model, binary).is_null()
        columns.append(is_stray.alias(STRAY_LABEL))
    if prediction.classes:
        probabilities = list(map(value, prediction.class_columns))
        columns.append(pl.concat_arr(probabilities).alias(PROBABILITIES))
        # A class without its probabilities has no Brier score, so it counts as no prediction.
        predicted = pl.when(probabilities[0].is_not_null()).then(predicted)
        named = zip(class_names(prediction), probabilities, strict=True)
        confidence = pl.coalesce(pl.when(predicted == name).then(probability) for name, probability in named)
    columns.insert(0, predicted.alias(PREDICTED))
    if confidence is not None:
        columns += [confidence.alias(CONFIDENCE), (1 - confidence).alias(UNCERTAINTY)]
    return columns


def loss_of(model: Model) -> pl.Expr:
    """Each row's part of the Brier score, the error rate or the MAE. A row without a label has none."""
    predicted, label = pl.col(PREDICTED), pl.col(LABEL)
    if model.classes:
        return multiclass_brier(model, [is_label for _, _, is_label in by_class(model)])
    if model.task == "multiclass":
        return (predicted != label).cast(pl.Float64)
    return (predicted - label) ** 2 if model.task == "binary" else (predicted - label).abs()


def expected_loss_of(model: Model) -> pl.Expr:
    """What the reference expects `loss_of` to be, for rows that have an estimate."""
    estimate, predicted = pl.col(ESTIMATE).cast(pl.Float64), pl.col(PREDICTED)
    if model.classes:
        return multiclass_brier(model, chances_of(model))
    if model.task == "binary":
        return estimate * (1 - predicted) ** 2 + (1 - estimate) * predicted**2
    return 1 - estimate if model.task == "multiclass" else estimate


def chances_of(model: Model) -> list[pl.Expr]:
    return [pl.col(CHANCES).arr.get(position).cast(pl.Float64) for position in range(len(model.classes))]


def multiclass_brier(model: Model, truths: list[pl.Expr]) -> pl.Expr:
    """The sum over the classes, from 0 to 2. `truths` has each class's chance of being the label.

    A label that the model has no class for got the probability 0, which adds 1.
    """
    pairs = zip(by_class(model), truths, strict=True)
    terms = (probability * (probability - 2 * truth) for (probability, _, _), truth in pairs)
    return pl.when(pl.col(PREDICTED).is_not_null()).then(1 + pl.sum_horizontal(terms, ignore_nulls=False))


def proxies_of(model: Model) -> dict[str, pl.Expr]:
    """Signs of trouble that need no label. Uncertainty is watched with the prediction, for one episode."""
    proxies = {
        CHECK + name: ~parse_condition(text, value_column).holds for name, text in model.consistency.items()
    }
    if (prediction := model.prediction) and prediction.redundant:
        main, other = value(prediction.column), value(prediction.redundant)
        proxies[DISAGREEMENT] = main != other if prediction.task == "multiclass" else (main - other).abs()
    return {name: proxy.cast(pl.Float64) for name, proxy in proxies.items()}
