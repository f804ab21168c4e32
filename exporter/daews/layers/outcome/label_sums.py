"""Sums labelled rows by window and cohort, for the figures in the outcome layer's sentences."""

from enum import IntEnum

import numpy as np
import polars as pl

from daews.arrays import Floats
from daews.layers.outcome.columns import COHORT, ESTIMATE, LABEL, PREDICTED
from daews.layers.outcome.estimation.expectation import Expectation, NumericExpectation
from daews.windows.grid import WINDOW

OBSERVED, EXPECTED = range(2)  # the last axis of a part


class LabelSum(IntEnum):
    """The parts of the recent sums. The numbers are stored."""

    ROWS = 0  # [cohort, 1]
    PERFORMANCE = 1  # [cohort, 1, 2]: the absolute error, or the rows whose class was predicted
    LABELS = 2  # [cohort, 1, 2] of a numeric label, or [cohort, class, 2] of the rows that have each class


def label_sums(rows: pl.DataFrame, expectation: Expectation, windows: int, cohorts: int) -> list[Floats]:
    """Returns the parts, each with the window as its first axis."""
    cells = rows[WINDOW].to_numpy() * cohorts + rows[COHORT].to_numpy()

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
