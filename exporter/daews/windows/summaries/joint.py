"""Features of several columns at once: products of random waves, and a reconstruction error."""

from dataclasses import dataclass
from functools import cached_property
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
        """The number of terms that `sums` gives."""
        return int(2 * self.frequencies.size + self.pairs.shape[1])

    def sums(self, scores: Floats) -> Floats:
        """Takes [numeric column, block, row]. Gives each block's sums for `correlations`, as [block, term].

        They are the sums of the waves, of their squares, and of the products of `pairs`.
        """
        waves = self._waves(scores).swapaxes(0, 1)
        parts = [waves @ np.ones(waves.shape[2], np.float32), np.vecdot(waves, waves)]
        # One matrix product for all pairs of some waves is far faster than a product for each pair.
        for paired, left, right in self._paired_waves:
            chosen = waves[:, paired]
            parts.append((chosen @ chosen.swapaxes(1, 2))[:, left, right])
        return np.concatenate(parts, axis=1)

    @cached_property
    def _paired_waves(self) -> list[tuple[Ints | slice, Ints, Ints]]:
        """For the sines and then the cosines: the waves that are in a pair, and the pairs among them."""
        groups: list[tuple[Ints | slice, Ints, Ints]] = []
        for pairs in np.split(self.pairs, [np.count_nonzero(self.pairs[0] < len(self.columns))], axis=1):
            if pairs.size:
                paired = np.unique(pairs)
                left, right = np.searchsorted(paired, pairs)
                has_gaps = paired[-1] - paired[0] >= len(paired)
                groups.append((paired if has_gaps else slice(paired[0], paired[-1] + 1), left, right))
        return groups

    def _waves(self, scores: Floats) -> Floats:
        """Returns random Fourier features as [wave, block, row]. A missing value is imputed by the mean."""
        waves = self.frequencies[:, :, None, None] * scores[self.columns]
        np.sin(waves[0], out=waves[0])
        np.cos(waves[1], out=waves[1])
        waves = waves.reshape(-1, *scores.shape[1:])
        waves -= self.offsets[:, None, None]
        np.copyto(waves, 0, where=np.isnan(waves))
        return waves

    @property
    def values_per_block(self) -> int:
        """The size of the largest matrix product that `sums` takes of one block."""
        return min(len(self.columns), 2 * _MAX_PRODUCTS) ** 2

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
