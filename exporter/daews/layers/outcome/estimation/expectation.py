"""What the reference says a row's label should be, given its prediction and its features.

Drift is judged against this and not against the reference's labels. So neither a shift of the inputs nor
a choice of which rows get a label looks like a change in the outcome.
"""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints, shares
from daews.config.schema import Model
from daews.ingest.batch import cohort_column, value_column
from daews.ingest.values.probabilities import class_names
from daews.layers.outcome.columns import (
    CHANCES,
    CONFIDENCE,
    ESTIMATE,
    LABEL,
    PREDICTED,
    PROBABILITIES,
    SQUARED,
)
from daews.layers.outcome.estimation.boosted_trees import (
    BoostedTrees,
    TreeLoss,
    cross_entropy,
    huber,
    log_scale,
    probabilities,
)
from daews.layers.outcome.estimation.calibration_curve import SUREST, CalibrationCurve
from daews.layers.outcome.labels.binary import BinaryLabels
from daews.layers.outcome.tuning import (
    CONFUSION_PRIOR,
    FEWEST_LABELS,
    MOST_CLASSES,
    MOST_TRAINING_PROBABILITIES,
    MOST_TRAINING_ROWS,
    RESIDUAL_QUANTILES,
    TREE_BINS,
)
from daews.windows.summaries.bins import Bins, CategoryBins, NumericBins, category_bins, numeric_bins

_MOST_COLUMNS = 200


@dataclass(frozen=True)
class _Inputs:
    """The bins of the columns from which the trees learn."""

    bins: dict[str, Bins]

    @classmethod
    def fit(cls, model: Model, rows: pl.DataFrame) -> Self:
        names = [
            PREDICTED,
            CONFIDENCE,
            *map(cohort_column, model.cohorts),
            *map(value_column, model.features),
            *map(value_column, model.prediction.class_columns if model.prediction else ()),
        ]
        columns = [rows[name] for name in names if rows.schema.get(name) in (pl.Float64, pl.String)]
        return cls(
            {
                column.name: category_bins(column, TREE_BINS - 1)
                if column.dtype == pl.String
                else numeric_bins(column.to_numpy(), TREE_BINS - 1)
                for column in columns[:_MOST_COLUMNS]
            }
        )

    def place(self, rows: pl.DataFrame) -> Ints:
        placed = np.empty((len(self.bins), rows.height), np.uint8)
        for out, (name, bins) in zip(placed, self.bins.items(), strict=True):
            column = rows[name]
            out[:] = bins.place(column.to_numpy()) if isinstance(bins, NumericBins) else bins.place(column)
            if column.has_nulls():
                out[column.is_null().to_numpy()] = TREE_BINS - 1
        return placed


@dataclass(frozen=True)
class _CrossFittedTrees:
    """Trees from each half of the reference. A reference row is only ever judged by the other half's."""

    inputs: _Inputs
    trees: list[BoostedTrees]

    @classmethod
    def fit(cls, inputs: _Inputs, rows: pl.DataFrame, start: Floats, targets: Floats, loss: TreeLoss) -> Self:
        ordered = np.array([isinstance(bins, NumericBins) for bins in inputs.bins.values()])
        most = MOST_TRAINING_PROBABILITIES // len(targets) if PROBABILITIES in rows else MOST_TRAINING_ROWS
        sample = np.sort(np.random.default_rng(1).permutation(rows.height)[: min(most, MOST_TRAINING_ROWS)])
        data = inputs.place(rows[sample]), ordered, start[:, sample], targets[:, sample], loss
        first = _in_first_half(rows.height)[sample]
        return cls(inputs, [BoostedTrees.fit(*data, held_out) for held_out in (first, ~first)])

    def __call__(self, rows: pl.DataFrame, start: Floats, in_reference: bool) -> Floats:
        bins = self.inputs.place(rows)
        one, other = (trees(bins, start) for trees in self.trees)
        return np.where(_in_first_half(rows.height), one, other) if in_reference else (one + other) / 2


def _in_first_half(rows: int) -> np.typing.NDArray[np.bool_]:
    return np.random.default_rng(0).random(rows) < 0.5


def binary_estimator(rows: pl.DataFrame) -> CalibrationCurve:
    return CalibrationCurve.fit(rows[PREDICTED].to_numpy(), rows[LABEL].to_numpy())


class ClassExpectation:
    """The chance of each class."""

    def __init__(self, model: Model, rows: pl.DataFrame, binary: BinaryLabels) -> None:
        self.binary = model.task == "binary"
        self._threshold = model.prediction.threshold if model.prediction else 0.5
        self._curve: CalibrationCurve | None = None
        self._class_curves: list[CalibrationCurve] = []
        self.names: list[str]
        if self.binary:
            self.names = binary.names
            self._curve = binary_estimator(rows)
        elif model.prediction and model.classes:
            self._bins = CategoryBins(tuple(class_names(model.prediction)), np.empty(0))
            self.names = [*self._bins.names, "other"]
            actual = self.actual(rows)
            for position, stated in enumerate(rows[PROBABILITIES].to_numpy().T):
                self._class_curves.append(CalibrationCurve.fit(stated, (actual == position).astype(float)))
            self._other_share = ((actual == len(model.classes)).sum() + CONFUSION_PRIOR) / rows.height
        else:
            self._bins = category_bins(pl.concat([rows[LABEL], rows[PREDICTED].alias(LABEL)]), MOST_CLASSES)
            self.names = [*self._bins.names, "other"]
            counts = np.full((len(self.names), len(self.names)), CONFUSION_PRIOR / len(self.names))
            np.add.at(counts, (self.predicted(rows), self.actual(rows)), 1)
            self._confusion = shares(counts)
            if CONFIDENCE in rows and (confident := rows.drop_nulls(CONFIDENCE)).height >= FEWEST_LABELS:
                right = (confident[LABEL] == confident[PREDICTED]).to_numpy().astype(float)
                self._curve = CalibrationCurve.fit(confident[CONFIDENCE].to_numpy(), right)
        self._column_key = self.names
        if self.binary:  # What a reference calls the classes does not change what 0 and 1 mean.
            positive = model.label.positive if model.label else None
            self._column_key = [f"not {positive}", positive] if positive else ["0", "1"]
        targets = np.eye(len(self.names))[:, self.actual(rows)]
        self._trees = _CrossFittedTrees.fit(
            _Inputs.fit(model, rows), rows, self._prior_scores(rows), targets, cross_entropy
        )

    @cached_property
    def column(self) -> str:
        """Named after the classes, as rows may wait for labels across a change of reference."""
        if self._class_curves:
            return CHANCES  # The config names these classes, and no reference changes them.
        return "expected:" + sha256(repr(self._column_key).encode()).hexdigest()[:8]

    def predicted(self, rows: pl.DataFrame) -> Ints:
        predictions = rows[PREDICTED]
        return (
            (predictions >= self._threshold).to_numpy() if self.binary else self._bins.place(predictions)
        ).astype(np.intp)

    def actual(self, rows: pl.DataFrame) -> Ints:
        return (rows[LABEL].to_numpy() if self.binary else self._bins.place(rows[LABEL])).astype(np.intp)

    def _prior_scores(self, rows: pl.DataFrame) -> Floats:
        """The log chance of each class from the prediction alone, which the trees then correct."""
        if self.binary and self._curve:
            chance = self._curve(rows[PREDICTED].to_numpy())
            return np.log(np.maximum([1 - chance, chance], SUREST))
        if self._class_curves:
            stated = rows[PROBABILITIES].to_numpy().T
            calibrated = np.array(
                [curve(each) for curve, each in zip(self._class_curves, stated, strict=True)]
            )
            calibrated *= (1 - self._other_share) / calibrated.sum(axis=0)
            return np.log(np.maximum([*calibrated, np.full(rows.height, self._other_share)], SUREST))
        predicted = self.predicted(rows)
        of_prediction = np.arange(rows.height), predicted
        chances = self._confusion[predicted]
        if self._curve:
            right = self._curve(rows[CONFIDENCE].to_numpy())
            right = np.where(np.isnan(right), chances[of_prediction], right)
            chances *= ((1 - right) / np.maximum(1 - chances[of_prediction], SUREST))[:, None]
            chances[of_prediction] = right
        return np.log(np.maximum(chances.T, SUREST))

    def expect(self, rows: pl.DataFrame, *, in_reference: bool = False) -> list[pl.Series]:
        """For rows that have a prediction. `in_reference` says that it was fitted to these very rows."""
        chances = probabilities(self._trees(rows, self._prior_scores(rows), in_reference)).T
        if self.binary and self._curve:
            estimate = self._curve(rows[PREDICTED].to_numpy())
        else:
            estimate = chances[np.arange(rows.height), self.predicted(rows)]
        return [
            pl.Series(self.column, np.ascontiguousarray(chances, np.float32)),
            pl.Series(ESTIMATE, estimate),
        ]


class NumericExpectation:
    """The centre and the scale of a numeric label. Together they are the model of the loss."""

    column = "expected"

    def __init__(self, model: Model, rows: pl.DataFrame) -> None:
        predictions, labels = rows[PREDICTED].to_numpy(), rows[LABEL].to_numpy()
        self._line, self._reverse_line = _line(predictions, labels), _line(labels, predictions)
        gaps = labels - np.polyval(self._line, predictions)
        self._unit = float(np.abs(gaps).mean()) + 1e-9 * (float(labels.std()) or 1.0)
        self._reverse_unit = float((predictions - np.polyval(self._reverse_line, labels)).std()) or 1.0
        inputs, zero = _Inputs.fit(model, rows), np.zeros((1, rows.height))
        self._centre = _CrossFittedTrees.fit(inputs, rows, zero, gaps[None] / self._unit, huber)
        gaps = gaps / self._unit - self._centre(rows, zero, True)[0]
        self._scale = _CrossFittedTrees.fit(inputs, rows, zero, np.abs(gaps)[None], log_scale)
        standard = np.sort(gaps / np.exp(self._scale(rows, zero, True)[0]))
        self._typical = np.array([part.mean() for part in np.array_split(standard, RESIDUAL_QUANTILES)])
        self.mean, self.deviation = float(standard.mean()), float(standard.std()) or 1.0

    def expect(self, rows: pl.DataFrame, *, in_reference: bool = False) -> list[pl.Series]:
        predictions, zero = rows[PREDICTED].to_numpy(), np.zeros((1, rows.height))
        centre = np.polyval(self._line, predictions) + self._unit * self._centre(rows, zero, in_reference)[0]
        scale, bias = self._unit * np.exp(self._scale(rows, zero, in_reference)[0]), centre - predictions
        absolute = np.abs(bias[:, None] + scale[:, None] * self._typical).mean(axis=1)
        squared = (bias + scale * self.mean) ** 2 + (scale * self.deviation) ** 2
        return [
            pl.Series(self.column, np.stack([centre, scale], axis=1)),
            pl.Series(ESTIMATE, absolute),
            pl.Series(SQUARED, squared),
        ]

    def residuals(self, rows: pl.DataFrame) -> Floats:
        """In the reference's standard deviations."""
        centre, scale = rows[self.column].to_numpy().T
        return np.asarray(((rows[LABEL].to_numpy() - centre) / scale - self.mean) / self.deviation)

    def reversed_residuals(self, rows: pl.DataFrame) -> Floats:
        """Of the prediction given the label, which a shift of the prior alone leaves as they were."""
        usual = np.polyval(self._reverse_line, rows[LABEL].to_numpy())
        return np.asarray((rows[PREDICTED].to_numpy() - usual) / self._reverse_unit)


def _line(x: Floats, y: Floats) -> Floats:
    slope = ((x - x.mean()) * (y - y.mean())).mean() / (x.var() or np.inf)
    return np.array([slope, y.mean() - slope * x.mean()])


Expectation = ClassExpectation | NumericExpectation
