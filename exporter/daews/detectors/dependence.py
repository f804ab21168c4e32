"""Multivariate drift: the maximum mean discrepancy of pairs of columns, by random features."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from daews.arrays import Floats, Ints, mean_where, ratio

_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Dependence:
    """The reference's correlation of each pair of waves, as [cohort, product]."""

    mean: Floats
    deviation: Floats
    rows: Floats  # [cohort]: of a typical window

    def __getitem__(self, cohorts: Ints) -> Self:
        return type(self)(self.mean[cohorts], self.deviation[cohorts], self.rows[cohorts])

    def squares(self, correlations: Floats, rows: Floats) -> Floats:
        """Each product's squared, studentised gap from the reference; their mean is the squared MMD."""
        precision = np.minimum(ratio(rows, self.rows), 1) * (rows >= _FEWEST_ROWS)
        return ((correlations - self.mean) / self.deviation) ** 2 * precision[..., None].astype(np.float32)


def fit_dependence(correlations: Floats, rows: Floats) -> Dependence:
    known = rows >= _FEWEST_ROWS
    typical = mean_where(rows, known)
    mean = mean_where(correlations, known[..., None])
    variance = mean_where((correlations - mean) ** 2, known[..., None])
    floor = 0.02 / np.maximum(typical, 1)[:, None]
    return Dependence(mean, np.sqrt(variance + floor).astype(np.float32), typical)


def excess(squares: Floats, rows: Floats) -> Floats:
    """The discrepancy as a histogram of two bins: the share of it that is beyond the usual, and the rest.

    In this form it gets the seasons, references, detectors and calibration of any other signal.
    """
    share = 1 - 1 / np.maximum(np.sqrt(squares.mean(axis=-1)), 1)
    return cast(Floats, np.stack([share, 1 - share], axis=-1) * (rows * (rows >= _FEWEST_ROWS))[..., None])
