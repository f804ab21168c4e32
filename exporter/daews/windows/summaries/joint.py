"""What rows say about several columns at once: random features of pairs, and a reconstruction error."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, ratio
from daews.checkpoint.record import Storable
from daews.windows.records import JointFeaturesRecord
from daews.windows.summaries.bins import NumericBins, numeric_bins

_MOST_PRODUCTS = 512
_MOST_MISSING = 0.2
_ROWS_PER_COLUMN = 20


@dataclass(frozen=True)
class JointFeatures(Storable, record=JointFeaturesRecord):
    """Works on normal scores, so that neither units nor outliers matter."""

    columns: Ints  # positions among the model's numeric columns
    gappy: Bools  # which of them the reference sometimes lacks
    frequencies: Floats  # [sine or cosine, column], drawn for a Gaussian kernel
    offsets: Floats  # the reference's mean of each wave
    pairs: Ints  # [2, product]: the two waves that each product multiplies
    residuals: Floats  # [half, column, column]: what the other columns cannot predict of each
    midpoint: int  # rows before this time are reconstructed by the map of the second half
    error_bins: NumericBins

    @property
    def width(self) -> int:
        """Length of the vector that `terms` gives for a row."""
        return int(2 * self.frequencies.size + self.pairs.shape[1])

    def waves(self, scores: Floats) -> Floats:
        """Random Fourier features, shaped [wave, row]; a missing value is imputed by the mean."""
        angles = self.frequencies[:, :, None] * scores[self.columns]
        waves = np.concatenate([np.sin(angles[0]), np.cos(angles[1])]) - self.offsets[:, None]
        return np.where(np.isnan(waves), np.float32(0), waves)

    def terms(self, scores: Floats) -> Floats:
        """Per row, the terms whose sums give `correlations`."""
        waves = self.waves(scores)
        terms = np.empty((self.width, waves.shape[1]), np.float32)
        firsts, squares, products = np.split(terms, [len(waves), 2 * len(waves)])
        firsts[:] = waves
        np.square(waves, out=squares)
        np.multiply(waves[self.pairs[0]], waves[self.pairs[1]], out=products)
        return terms

    def correlations(self, sums: Floats, rows: Floats) -> Floats:
        """Of each pair of waves within a window. Centring there makes it blind to moves of a mean."""
        size = self.frequencies.size
        means, squares, products = np.split(
            sums / np.maximum(rows, 1, dtype=np.float32)[..., None], [size, 2 * size], axis=-1
        )
        spread = np.sqrt(np.maximum(squares - means**2, 1e-4))
        left, right = self.pairs
        return cast(
            Floats,
            (products - means[..., left] * means[..., right]) / (spread[..., left] * spread[..., right]),
        )

    def errors(self, scores: Floats, times: Ints) -> Floats:
        """Each row's log reconstruction error; NaN if it lacks a value."""
        return _errors(scores[self.columns], self.residuals, times < self.midpoint)


def fit_joint(scores: Floats, times: Ints, bins: int) -> JointFeatures | None:
    """`scores` is [numeric column, row] in time order. None if fewer than two columns are usable."""
    present = ~np.isnan(scores)
    varied = np.nan_to_num(scores).any(axis=1)
    columns = np.flatnonzero((present.mean(axis=1) >= 1 - _MOST_MISSING) & varied)
    if len(columns) < 2 or len(times) < _ROWS_PER_COLUMN * len(columns):
        return None
    filled = np.nan_to_num(scores[columns])
    half = len(times) // 2
    # No reference row is reconstructed by a map that was fitted on it.
    residuals = np.stack([_residual_map(filled[:, :half]), _residual_map(filled[:, half:])])
    errors = _errors(scores[columns], residuals, times < times[half])
    frequencies = np.abs(np.random.default_rng(0).normal(size=(2, len(columns)))).clip(0.5, 1.5)
    angles = frequencies[:, :, None] * filled[:, :: max(len(times) // 20_000, 1)]
    offsets = np.concatenate([np.sin(angles[0]).mean(axis=1), np.cos(angles[1]).mean(axis=1)])
    return JointFeatures(
        columns,
        any_along(~present[columns], 1),
        frequencies.astype(np.float32),
        offsets.astype(np.float32),
        _pairs(filled),
        residuals,
        int(times[half]),
        numeric_bins(errors, bins),
    )


def _pairs(scores: Floats) -> Ints:
    """Sines of every pair, the most correlated first, and then cosines, as far as there is room."""
    pairs = np.array(np.triu_indices(len(scores), 1))
    pairs = pairs[:, np.argsort(-np.abs(scores @ scores.T)[*pairs], kind="stable")]
    return np.concatenate([pairs, pairs + len(scores)], axis=1)[:, :_MOST_PRODUCTS]


def _residual_map(scores: Floats) -> Floats:
    """Ridge regression of each column on all the others, scaled to unit residual variance."""
    precision = np.linalg.inv(scores @ scores.T / scores.shape[1] + 0.02 * np.eye(len(scores)))
    return ratio(precision, np.sqrt(np.diag(precision))[:, None]).astype(np.float32)


def _errors(scores: Floats, residuals: Floats, early: Bools) -> Floats:
    left = residuals[0] @ scores
    if early.any():
        left = np.where(early, residuals[1] @ scores, left)
    errors: Floats = np.log1p((left**2).mean(axis=0))
    return errors
