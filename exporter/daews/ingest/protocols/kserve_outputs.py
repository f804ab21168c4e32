"""Makes the prediction's columns of the outputs in a KServe response."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from daews.config.nearest import listing
from daews.config.schema import LIKELIEST_CLASS, Model, Prediction
from daews.ingest.input_table import NESTED
from daews.ingest.protocols.kserve_tensors import UNNAMED, Matrix, ShapeError, scalars
from daews.ingest.tuning import PROBABILITY_SUM_TOLERANCE

# This does not match `score`, which beside a label is the confidence in that label, whichever class it is.
_PROBABILITY = re.compile(r"prob|^scores$", re.IGNORECASE)
_DECISION = re.compile(r"(^|_)(predict(ions?)?|labels?|class(es)?)$", re.IGNORECASE)
_POSITIVE = ("1", "true", "True")


def read_outputs(outputs: Mapping[str, Matrix], model: Model, prediction: Prediction) -> dict[str, list[Any]]:
    if not prediction.classes:
        return {prediction.column: _read_predictions(outputs, model, prediction)}
    probabilities = _probability_matrix(outputs, model.kserve.output, prediction)
    columns = {
        name: scalars(probabilities.column(index)) for index, name in enumerate(prediction.class_columns)
    }
    if prediction.column != LIKELIEST_CLASS:
        decisions = [
            name for name in outputs if _DECISION.search(name) and outputs[name] is not probabilities
        ]
        chosen = next(
            (outputs[name] for name in (prediction.column, *decisions) if name in outputs), probabilities
        )
        columns[prediction.column] = reduce_outputs(chosen, prediction, prediction.classes)
    return columns


def _probability_matrix(
    outputs: Mapping[str, Matrix], configured: str | None, prediction: Prediction
) -> Matrix:
    """Returns the probabilities as [row, class], from one output or from one for each class."""
    count = len(prediction.classes)
    for names in (prediction.class_columns, prediction.classes):
        if not configured and all(name in outputs and outputs[name].width == 1 for name in names):
            by_row = zip(*(outputs[name].values for name in names), strict=False)
            return Matrix(list(chain.from_iterable(by_row)), count)
    # One row may come without a batch dimension.
    fitting = {
        name: matrix if matrix.width == count else Matrix(matrix.values, count)
        for name, matrix in outputs.items()
        if matrix.width == count
        or (matrix.width == 1 and len(matrix.values) == count and _sums_to_one(matrix))
    }
    candidates = [configured] if configured and UNNAMED not in outputs else list(fitting)
    if len(candidates) > 1:
        named = [name for name in candidates if name == prediction.probabilities]
        candidates = named or list(filter(_PROBABILITY.search, candidates))
    if len(candidates) != 1 or candidates[0] not in fitting:
        raise ShapeError(
            f"no one output among {listing(outputs)!r} has a probability for each of the {count} classes; "
            "check `prediction.classes`, or set `kserve.output`"
        )
    return fitting[candidates[0]]


def _sums_to_one(matrix: Matrix) -> bool:
    is_fractional = float in map(type, matrix.values) and set(map(type, matrix.values)) <= {int, float}
    return is_fractional and abs(sum(matrix.values) - 1) <= PROBABILITY_SUM_TOLERANCE


def _read_predictions(outputs: Mapping[str, Matrix], model: Model, prediction: Prediction) -> list[Any]:
    classes: Sequence[str] = model.kserve.classes
    name = _choose_output(outputs, model.kserve.output, prediction)
    if name is not None:
        return reduce_outputs(outputs[name], prediction, classes)
    probabilities = None if model.kserve.output else _class_probabilities(outputs)
    if probabilities is not None:
        names = list(outputs)
        if prediction.task == "multiclass":
            return reduce_outputs(Matrix(probabilities.ravel().tolist(), len(names)), prediction, names)
        positive = next((name for name in classes[-1:] or _POSITIVE if name in outputs), None)
        if prediction.task == "binary" and len(names) == 2 and positive:
            return outputs[positive].values
    raise ShapeError(f"set `kserve.output` to the output that is the prediction, among {listing(outputs)!r}")


def _choose_output(
    outputs: Mapping[str, Matrix], configured: str | None, prediction: Prediction
) -> str | None:
    """Returns the name of the output that holds the prediction, if exactly one does."""
    wanted = configured or prediction.column
    if wanted in outputs:
        return wanted
    if len(outputs) == 1:
        (only,) = outputs
        return None if configured and only else only
    if configured:
        return None
    patterns = {"binary": [_PROBABILITY], "multiclass": [_DECISION, _PROBABILITY], "regression": [_DECISION]}
    for pattern in patterns[prediction.task]:
        found = [name for name in outputs if pattern.search(name)]
        if len(found) == 1:
            return found[0]
    return None


def _class_probabilities(outputs: Mapping[str, Matrix]) -> np.typing.NDArray[np.float64] | None:
    """Returns an array [row, class] if each output holds the probabilities of one class."""
    if any(matrix.width > 1 for matrix in outputs.values()):
        return None
    try:
        probabilities = np.array([matrix.values for matrix in outputs.values()], float).T
    except (TypeError, ValueError, OverflowError):
        return None
    is_in_range = ((probabilities >= 0) & (probabilities <= 1)).all()
    return (
        probabilities
        if is_in_range and np.allclose(probabilities.sum(axis=1), 1, atol=PROBABILITY_SUM_TOLERANCE)
        else None
    )


def reduce_outputs(matrix: Matrix, prediction: Prediction, classes: Sequence[str]) -> list[Any]:
    """Reduces each row of the matrix to one value: a number, a probability or the likeliest class."""
    values = scalars(matrix.values)
    if prediction.task == "binary" and matrix.width <= 2:
        values = values[matrix.width - 1 :: matrix.width]  # The positive class is the last.
        return [int(value) if isinstance(value, bool) else value for value in values]
    if matrix.width == 1:
        names: dict[object, str] = dict(enumerate(classes)) if prediction.task == "multiclass" else {}
        return list(map(names.get, values, values)) if names else values
    if prediction.task != "multiclass":
        raise ShapeError(f"{matrix.width} values for each row are not a {prediction.task} prediction")
    if classes and len(classes) != matrix.width:
        raise ShapeError(f"`kserve.classes` names {len(classes)} classes, but the output has {matrix.width}")
    try:
        scores = np.array(values, float).reshape(-1, matrix.width)
    except (TypeError, ValueError, OverflowError):
        raise ShapeError("the scores of the classes are not all numbers") from None
    labels = np.array([*(classes or range(matrix.width)), NESTED], object)
    is_unusable = np.isnan(scores).any(axis=1)
    best: list[Any] = labels[np.where(is_unusable, -1, scores.argmax(axis=1))].tolist()
    return best
