"""A model's outputs become one prediction for each row."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from daews.config.nearest import listing
from daews.config.schema import Model, Prediction
from daews.ingest.parsed import NESTED
from daews.ingest.protocols.kserve_tensors import Matrix, ShapeError, scalars

# Not `score`: beside a label, that is the confidence in the label, whichever class it is.
_PROBABILITY = re.compile(r"prob|^scores$", re.IGNORECASE)
_ANSWER = re.compile(r"(^|_)(predict(ions?)?|labels?|class(es)?)$", re.IGNORECASE)
_POSITIVE = ("1", "true", "True")


def read_predictions(outputs: Mapping[str, Matrix], model: Model, prediction: Prediction) -> list[Any]:
    classes: Sequence[str] = model.kserve.classes
    if (name := _choose(outputs, model.kserve.output, prediction)) is not None:
        return reduce_outputs(outputs[name], prediction, classes)
    if not model.kserve.output and (shares := _class_shares(outputs)) is not None:
        names = list(outputs)
        if prediction.task == "multiclass":
            return reduce_outputs(Matrix(shares.ravel().tolist(), len(names)), prediction, names)
        positive = next((name for name in classes[-1:] or _POSITIVE if name in outputs), None)
        if prediction.task == "binary" and len(names) == 2 and positive:
            return outputs[positive].values
    raise ShapeError(f"set `kserve.output` to the output that is the prediction, among {listing(outputs)!r}")


def _choose(outputs: Mapping[str, Matrix], configured: str | None, prediction: Prediction) -> str | None:
    if (wanted := configured or prediction.column) in outputs:
        return wanted
    if len(outputs) == 1:
        (only,) = outputs
        return None if configured and only else only
    patterns = {"binary": [_PROBABILITY], "multiclass": [_ANSWER, _PROBABILITY], "regression": [_ANSWER]}
    for pattern in () if configured else patterns[prediction.task]:
        if len(found := list(filter(pattern.search, outputs))) == 1:
            return found[0]
    return None


def _class_shares(outputs: Mapping[str, Matrix]) -> np.typing.NDArray[np.float64] | None:
    """[row, class], if the outputs are named after classes and hold their probabilities."""
    if any(matrix.width > 1 for matrix in outputs.values()):
        return None
    try:
        shares = np.array([matrix.values for matrix in outputs.values()], float).T
    except (TypeError, ValueError, OverflowError):
        return None
    is_share = ((shares >= 0) & (shares <= 1)).all()
    return shares if is_share and np.allclose(shares.sum(axis=1), 1, atol=0.02) else None


def reduce_outputs(matrix: Matrix, prediction: Prediction, classes: Sequence[str]) -> list[Any]:
    values = scalars(matrix.values)
    if prediction.task == "binary" and matrix.width <= 2:
        values = values[matrix.width - 1 :: matrix.width]
        return [int(each) if isinstance(each, bool) else each for each in values]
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
    best: list[Any] = labels[np.where(np.isnan(scores).any(axis=1), -1, scores.argmax(axis=1))].tolist()
    return best
