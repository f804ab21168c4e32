"""The curve from a model's confidence to how often it proved right in the reference."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import scipy

from daews.arrays import Floats
from daews.layers.outcome.tuning import BEND_PENALTY, CURVE_KNOTS, HEIGHT_PENALTY, SLOPE_PENALTY

SUREST = 1e-6  # how near a probability may come to 0 or 1
_CELLS = 1024  # of equal width in log odds, which makes the fit's cost independent of the rows


def log_odds(probability: Floats) -> Floats:
    return cast(Floats, scipy.special.logit(np.clip(probability, SUREST, 1 - SUREST)))


@dataclass(frozen=True)
class CalibrationCurve:
    """A penalised linear spline, from log odds to log odds."""

    knots: Floats
    heights: Floats

    @classmethod
    def fit(cls, confidence: Floats, happened: Floats) -> Self:
        odds = log_odds(confidence)
        cells = ((odds - odds.min()) * (_CELLS / (float(np.ptp(odds)) or 1.0))).astype(np.intp)
        rows, hits, totals = (np.bincount(cells, weights) for weights in (None, happened, odds))
        rows, hits, centres = rows[rows > 0], hits[rows > 0], totals[rows > 0] / rows[rows > 0]
        inner = centres[np.searchsorted(np.cumsum(rows), np.linspace(0, len(odds), CURVE_KNOTS))]
        # Beyond the reference's range, the curve carries on straight.
        end = 1 - scipy.special.logit(SUREST)
        knots = np.unique(np.append(inner.round(1), [-end, end]))
        basis = np.array([np.interp(centres, knots, unit) for unit in np.eye(len(knots))]).T
        slopes = np.diff(np.eye(len(knots)), axis=0) / np.diff(knots)[:, None]
        bends = np.diff(slopes, axis=0)
        penalty = (
            BEND_PENALTY * bends.T @ bends
            + SLOPE_PENALTY * slopes.T @ slopes
            + HEIGHT_PENALTY * np.eye(len(knots))
        )
        heights = np.zeros(len(knots))
        for _ in range(30):  # Newton's method
            fitted = scipy.special.expit(basis @ heights)
            curvature = (basis.T * rows * fitted * (1 - fitted)) @ basis + penalty
            step = np.linalg.solve(curvature, basis.T @ (hits - rows * fitted) - penalty @ (heights - knots))
            heights += step
            if np.abs(step).max() < 1e-4:
                break
        return cls(knots, heights)

    def __call__(self, confidence: Floats) -> Floats:
        return cast(Floats, scipy.special.expit(np.interp(log_odds(confidence), self.knots, self.heights)))
