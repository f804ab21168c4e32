"""Features of several columns at once: products of random waves, and a reconstruction error."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, ratio
from daews.checkpoint.record import Storable
from daews.windows import tuning
from daews.windows.records import JointFeaturesRecord
from daews.windows.summaries.bins import NumericBins, numeric_bins

_MAX_PRODUCTS = 512
_MAX_SAMPLED_ROWS = 20_000  # about so many rows of the reference give the waves' means


@dataclass(frozen=True)
class JointFeatures(Storable, record=JointFeaturesRecord):
    """The maps that show how columns relate. They read normal scores, so units and outliers do not matter."""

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
        """The number of terms that `terms` gives for a row."""
        return int(2 * self.frequencies.size + self.pairs.shape[1])

    def waves(self, scores: Floats) -> Floats:
        """Returns random Fourier features as [wave, row]. A missing value is imputed by the mean."""
        angles = self.frequencies[:, :, None] * scores[self.columns]
        waves = np.concatenate([np.sin(angles[0]), np.cos(angles[1])]) - self.offsets[:, None]
        return np.where(np.isnan(waves), np.float32(0), waves)

    def terms(self, scores: Floats) -> Floats:
        """Returns the terms whose sums `correlations` reads, as [term, row]."""
        waves = self.waves(scores)
        terms = np.empty((self.width, waves.shape[1]), np.float32)
        firsts, squares, products = np.split(terms, [len(waves), 2 * len(waves)])
        firsts[:] = waves
        np.square(waves, out=squares)
        np.multiply(waves[self.pairs[0]], waves[self.pairs[1]], out=products)
        return terms

    def correlations(self, sums: Floats, rows: Floats) -> Floats:
        """Returns each pair of waves' correlation within a window, which a shift of a mean does not move."""
        size = self.frequencies.size
        means, squares, products = np.split(
            sums / np.maximum(rows, 1, dtype=np.float32)[..., None], [size, 2 * size], axis=-1
        )
        spread = np.sqrt(np.maximum(squares - means**2, tuning.JOINT_MIN_WAVE_VARIANCE))
        left, right = self.pairs
        covariances = products - means[..., left] * means[..., right]
        return cast(Floats, covariances / (spread[..., left] * spread[..., right]))

    def errors(self, scores: Floats, times: Ints) -> Floats:
        """Returns each row's log reconstruction error, or NaN if the row lacks a value."""
        return _errors(scores[self.columns], self.residuals, times < self.midpoint)


def fit_joint(scores: Floats, times: Ints, bins: int) -> JointFeatures | None:
    """Fits to `scores`, as [numeric column, row] in time order. Too few columns or rows give None."""
    present = ~np.isnan(scores)
    varied = np.nan_to_num(scores).any(axis=1)
    columns = np.flatnonzero((present.mean(axis=1) >= 1 - tuning.JOINT_MAX_MISSING_SHARE) & varied)
    if len(columns) < 2 or len(times) < tuning.JOINT_MIN_ROWS_PER_COLUMN * len(columns):
        return None
    filled = np.nan_to_num(scores[columns])
    half = len(times) // 2
    # No reference row is reconstructed by a map that was fitted on it.
    residuals = np.stack([_residual_map(filled[:, :half]), _residual_map(filled[:, half:])])
    errors = _errors(scores[columns], residuals, times < times[half])
    frequencies = np.abs(np.random.default_rng(0).normal(size=(2, len(columns))))
    frequencies = frequencies.clip(*tuning.JOINT_FREQUENCY_RANGE)
    angles = frequencies[:, :, None] * filled[:, :: max(len(times) // _MAX_SAMPLED_ROWS, 1)]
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
    """Chooses the waves to multiply: sines of the most correlated columns first, and then their cosines."""
    pairs = np.array(np.triu_indices(len(scores), 1))
    pairs = pairs[:, np.argsort(-np.abs(scores @ scores.T)[*pairs], kind="stable")]
    return np.concatenate([pairs, pairs + len(scores)], axis=1)[:, :_MAX_PRODUCTS]


def _residual_map(scores: Floats) -> Floats:
    """Returns the map to each column's residual in a ridge regression on the others, with unit variance."""
    covariance = scores @ scores.T / scores.shape[1]
    precision = np.linalg.inv(covariance + tuning.JOINT_RIDGE_PENALTY * np.eye(len(scores)))
    return ratio(precision, np.sqrt(np.diag(precision))[:, None]).astype(np.float32)


def _errors(scores: Floats, residuals: Floats, early: Bools) -> Floats:
    unexplained = residuals[0] @ scores
    if early.any():
        unexplained = np.where(early, residuals[1] @ scores, unexplained)
    errors: Floats = np.log1p((unexplained**2).mean(axis=0))
    return errors
