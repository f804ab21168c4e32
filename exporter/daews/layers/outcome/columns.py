"""The columns of the layer's rows, and how a model's batch gives them."""

import polars as pl

from daews.config.expression import parse_condition
from daews.config.outcome import DISAGREEMENT, UNCERTAINTY
from daews.config.schema import Model
from daews.ingest.batch import value_column
from daews.ingest.values.categories import normalise_categories

OUTCOME, PROXY = "outcome", "outcome_proxy"  # the names of the layer, and of its label-free part

PREDICTED = "predicted"  # a probability, a class or a number
CONFIDENCE = "confidence"  # in the predicted class
LABEL = "label"  # 0 or 1, a class or a number
ESTIMATE = "estimate"  # by task: the chance of label 1, the chance of being right, or the absolute error
SQUARED = "squared"  # the estimated squared error
COHORT = "cohort"  # a position in a CohortIndex
CHECK = "check:"  # with a consistency check's name after it: 1 where the row fails

_BINARY = dict.fromkeys(("1", "true", "yes"), 1.0) | dict.fromkeys(("0", "false", "no"), 0.0)


def value(name: str) -> pl.Expr:
    return pl.col(value_column(name))


def label_of(model: Model) -> pl.Expr:
    """From a batch; null where the label is missing or means nothing for the task."""
    assert model.label
    given = value(model.label.column)
    if model.task != "binary":
        return given.alias(LABEL)
    if model.label.positive is not None:
        return (
            given.eq(normalise_categories(pl.Series([model.label.positive]))[0]).cast(pl.Float64).alias(LABEL)
        )
    return (
        given.str.to_lowercase().replace_strict(_BINARY, default=None, return_dtype=pl.Float64).alias(LABEL)
    )


def answers_of(model: Model) -> list[pl.Expr]:
    """What the model said of each row, and the truth if the row has it."""
    if not (prediction := model.prediction):
        return []
    predicted = value(prediction.column)
    columns = [predicted.alias(PREDICTED), *([label_of(model)] if model.label else [])]
    if prediction.task == "binary":
        columns.append(pl.min_horizontal(predicted, 1 - predicted).alias(UNCERTAINTY))
    if prediction.confidence:
        confidence = value(prediction.confidence)
        columns += [confidence.alias(CONFIDENCE), (1 - confidence).alias(UNCERTAINTY)]
    return columns


def loss_of(model: Model) -> pl.Expr:
    """Each row's part of the Brier score, the error rate or the MAE. A row without a label has none."""
    predicted, label = pl.col(PREDICTED), pl.col(LABEL)
    if model.task == "multiclass":
        return (predicted != label).cast(pl.Float64)
    return (predicted - label) ** 2 if model.task == "binary" else (predicted - label).abs()


def proxies_of(model: Model) -> dict[str, pl.Expr]:
    """Signs of trouble that need no label. Uncertainty is watched with the prediction, for one episode."""
    proxies = {
        CHECK + name: ~parse_condition(text, value_column).holds for name, text in model.consistency.items()
    }
    if (prediction := model.prediction) and prediction.redundant:
        main, other = value(prediction.column), value(prediction.redundant)
        proxies[DISAGREEMENT] = main != other if prediction.task == "multiclass" else (main - other).abs()
    return {name: proxy.cast(pl.Float64) for name, proxy in proxies.items()}
