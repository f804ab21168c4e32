"""Sums labelled rows by window and cohort, for the outcome layer's diagnoses and their figures."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints
from daews.layers.outcome.columns import COHORT, ESTIMATE, LABEL, PREDICTED
from daews.layers.outcome.estimation.calibration_curve import log_odds
from daews.layers.outcome.estimation.expectation import ClassExpectation, Expectation, NumericExpectation
from daews.layers.outcome.tuning import LARGEST_RESIDUAL, LOG_ODDS_BANDS
from daews.windows.cohorts import at_positions
from daews.windows.grid import WINDOW

OBSERVED, EXPECTED = range(2)  # the last axis of a part


class LabelSum(IntEnum):
    """The parts of the recent sums. The numbers are stored."""

    ROWS = 0  # [cohort, 1]
    PERFORMANCE = 1  # [cohort, 1, 2]: the absolute error, or the rows whose class was predicted
    LABELS = 2  # [cohort, 1, 2] of a numeric label, or [cohort, class, 2] of the rows that have each class


@dataclass(frozen=True)
class LabelSums:
    """Arrays are [window, cohort, ...]."""

    terms: Floats  # which decide a diagnosis
    plain: list[Floats]  # for its figures, in the parts of LabelSum

    @classmethod
    def of(cls, rows: pl.DataFrame, expectation: Expectation, windows: int, cohorts: int) -> Self:
        """`rows` have a label and an expectation, and come once for each of their cohorts."""
        cells = rows[WINDOW].to_numpy() * cohorts + rows[COHORT].to_numpy()
        terms: Floats
        if isinstance(expectation, NumericExpectation):
            sums = [np.bincount(cells, each, windows * cohorts) for each in _numeric_terms(rows, expectation)]
            terms = np.array(sums, float).T
        else:
            terms = _class_counts(rows, expectation, cells, windows * cohorts)
        plain = _plain_sums(rows, expectation, cells, windows, cohorts)
        return cls(terms.reshape(windows, cohorts, *terms.shape[1:]), plain)

    def placed(self, positions: Ints, cohorts: int) -> Self:
        terms, *plain = (at_positions(each, positions, cohorts) for each in (self.terms, *self.plain))
        return type(self)(terms, plain)


def terms_of_a_cohort(expectation: Expectation) -> int:
    """About how many numbers `LabelSums` has for each window and cohort."""
    return 2 * len(expectation.names) ** 2 if isinstance(expectation, ClassExpectation) else 1


def _numeric_terms(rows: pl.DataFrame, expectation: NumericExpectation) -> list[Floats]:
    """The quantities whose sums the diagnosis of a numeric label reads, for each row."""
    forward, labels = (
        expectation.residuals(rows).clip(-LARGEST_RESIDUAL, LARGEST_RESIDUAL),
        rows[LABEL].to_numpy(),
    )
    losses = np.abs(labels - rows[PREDICTED].to_numpy()), rows[ESTIMATE].to_numpy()
    centre, scale = rows[expectation.column].to_numpy().T
    return [
        np.ones(rows.height),
        forward,
        expectation.reversed_residuals(rows),
        labels,
        centre + scale * expectation.mean,
        *losses,
    ]


def _class_counts(rows: pl.DataFrame, classes: ClassExpectation, cells: Ints, size: int) -> Floats:
    """Counts of labels, as [cell, observed or expected, predicted class, band, class]."""
    count, bands = len(classes.names), LOG_ODDS_BANDS if classes.binary else 1
    chances = rows[classes.column].to_numpy()
    band = (log_odds(chances[:, -1].astype(float)) + LOG_ODDS_BANDS / 2).clip(0, bands - 1).astype(np.intp)
    slot, slots = (cells * count + classes.predicted(rows)) * bands + band, size * count * bands
    observed = np.bincount(slot * count + classes.actual(rows), minlength=slots * count)
    expected = np.array([np.bincount(slot, each, slots) for each in chances.T]).T
    shape = (size, count, bands, count)
    return np.stack([observed.reshape(shape), expected.reshape(shape)], axis=1).astype(np.float32)


def _plain_sums(
    rows: pl.DataFrame, expectation: Expectation, cells: Ints, windows: int, cohorts: int
) -> list[Floats]:
    def summed(*values: Floats) -> Floats:
        sums = [np.bincount(cells, each, windows * cohorts) for each in values]
        return np.stack(sums, axis=-1).reshape(windows, cohorts, len(values)).astype(float)

    if isinstance(expectation, NumericExpectation):
        labels, (centre, scale) = rows[LABEL].to_numpy(), rows[expectation.column].to_numpy().T
        performance = summed(np.abs(labels - rows[PREDICTED].to_numpy()), rows[ESTIMATE].to_numpy())
        by_label = [summed(labels, centre + scale * expectation.mean)]
    else:
        chances = rows[expectation.column].to_numpy()
        actual, predicted = expectation.actual(rows), expectation.predicted(rows)
        performance = summed(actual == predicted, chances[np.arange(rows.height), predicted])
        by_label = [summed(actual == position, each) for position, each in enumerate(chances.T)]
    return [summed(np.ones(rows.height)), performance[:, :, None], np.stack(by_label, axis=2)]
