"""Reads the probabilities of a multiclass prediction, and checks that they fit its classes."""

from collections.abc import Mapping
from math import sqrt

import numpy as np
import polars as pl
import scipy

from daews.arrays import Floats, Ints
from daews.config.nearest import listing
from daews.config.schema import LIKELIEST_CLASS, Model, Prediction
from daews.ingest import tuning
from daews.ingest.batch import Flaw, value_column
from daews.ingest.values.categories import normalise_categories
from daews.ingest.values.embeddings import read_vectors


def class_names(prediction: Prediction) -> pl.Series:
    """Returns the classes in the one spelling that a row's category gets."""
    return normalise_categories(pl.Series(prediction.classes, dtype=pl.String))


def split_by_class(
    lists: pl.Series, fields: Mapping[str, pl.Series], prediction: Prediction
) -> dict[str, pl.Series]:
    """Makes a column for each class of a column of lists. Where a row has an object, its `fields` stand.

    A list that is no list of one number for each class gives infinity, which is a value of the wrong type.
    """
    names = prediction.class_columns
    vectors, flaws = read_vectors(lists, pl.List(pl.Float64))
    fits = (vectors.list.len() == len(names)).fill_null(False).to_numpy()
    if fields and not fits.any():
        return dict(fields)
    numbers = np.tile(np.where(flaws == Flaw.MISSING, np.nan, np.inf), (len(names), 1))
    numbers[:, fits] = vectors.filter(fits).list.to_array(len(names)).to_numpy().T
    columns = {name: pl.Series(name, row) for name, row in zip(names, numbers, strict=True)}
    for name, field in fields.items():
        columns[name] = field.cast(pl.Float64, strict=False).fill_null(columns[name])
    return columns


def flaws_of_rows(probabilities: Floats, flaws: Ints) -> Ints:
    """Returns one flaw for each row, since a part of a distribution is of no use. Both are [class, row].

    Probabilities that do not sum to 1, such as raw scores, are out of range.
    """
    # Each probability may have been rounded, and their errors add up at random.
    tolerance = tuning.PROBABILITY_SUM_TOLERANCE * sqrt(len(probabilities) / 2)
    sums = np.where(flaws == Flaw.NONE, probabilities, 0).sum(axis=0)
    worst = flaws.max(axis=0)
    return np.where((worst == Flaw.NONE) & (np.abs(sums - 1) > tolerance), np.uint8(Flaw.RANGE), worst)


def likeliest_class(probabilities: Floats, prediction: Prediction) -> pl.Series:
    return class_names(prediction).gather(probabilities.argmax(axis=0))


def misnamed_classes(batch: pl.DataFrame, model: Model) -> str | None:
    """Returns a sentence for the user if the predicted classes or the labels contradict `classes`."""
    prediction = model.prediction
    if not (prediction and prediction.classes):
        return None
    witnesses = [] if prediction.column == LIKELIEST_CLASS else [prediction.column]
    witnesses += [model.label.column] if model.label else []
    names, columns = class_names(prediction), list(map(value_column, prediction.class_columns))
    for witness in witnesses:
        rows = batch.select(value_column(witness), *columns).drop_nulls()
        given = rows.to_series()
        is_known = given.is_in(names.implode())
        if 2 * is_known.sum() < len(given):
            unknown = listing(given.filter(~is_known).unique().sort(), 5)
            return f"most values of {witness!r} are not among `classes`; spell the classes as {unknown}"
        rows = rows.filter(is_known)
        actual = rows.to_series().cast(pl.Enum(names.unique(maintain_order=True))).to_physical().to_numpy()
        agreement = np.zeros((len(names), len(names)))
        np.add.at(agreement, (rows.select(columns).to_numpy().argmax(axis=1), actual), 1)
        positions, order = scipy.optimize.linear_sum_assignment(agreement, maximize=True)
        best, stated = agreement[positions, order].sum(), np.trace(agreement)
        is_clear = best - stated > tuning.CLASS_ORDER_ERRORS * sqrt(len(names) * rows.height)
        if is_clear and best - stated > tuning.CLASS_ORDER_GAIN * rows.height:
            better = ", ".join(prediction.classes[position] for position in order)
            return (
                f"the likeliest class agrees with {witness!r} in {stated / rows.height:.0%} of rows, but in "
                f"{best / rows.height:.0%} with `classes: [{better}]`; list them in the model's order"
            )
    return None
