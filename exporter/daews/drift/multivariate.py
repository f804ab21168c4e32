"""Multivariate drift, measured as the discrepancy between mean feature vectors of a window and the reference.

With random Fourier features, that is a studentised maximum mean discrepancy (MMD).
"""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from daews.arrays import Floats, Ints, concatenated, mean_where, ratio
from daews.checkpoint.record import Storable
from daews.drift import tuning
from daews.drift.records import ReferenceMeansRecord
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.blocks import cohort_blocks
from daews.windows.summaries.summary import Summary


@dataclass(frozen=True)
class FeatureMeans:
    """The mean feature vectors behind one discrepancy signal."""

    vectors: Floats  # [window, cohort, entry]
    rows: Floats  # [window, cohort]

    def __getitem__(self, windows: slice | Ints) -> Self:
        return type(self)(self.vectors[windows], self.rows[windows])

    @property
    def usable_rows(self) -> Floats:
        """The number of rows, or 0 where there are too few."""
        return self.rows * (self.rows >= tuning.MIN_MULTIVARIATE_ROWS)


def feature_means_of(basis: Basis, summary: Summary) -> list[FeatureMeans]:
    """Returns them in their signals' order: the dependence, then each embedding's centroid, MMD and rank."""
    joint_sums, embedding_sums = basis.split_terms(summary.waves)
    means = []
    if basis.joint:
        means.append(FeatureMeans(basis.joint.correlations(joint_sums, summary.rows), summary.rows))
    for space, sums in zip(basis.spaces, embedding_sums, strict=True):
        geometry = space.geometry(sums)
        log_concentration = np.log(geometry.concentration)[..., None]
        for vectors in (geometry.centroid, geometry.waves, log_concentration):
            means.append(FeatureMeans(vectors, geometry.rows))
    return means


@dataclass(frozen=True)
class ReferenceMeans(Storable, record=ReferenceMeansRecord):
    """The mean and standard deviation of FeatureMeans over the reference's windows, as [cohort, entry]."""

    mean: Floats
    deviation: Floats
    rows: Floats  # [cohort]: the rows of a typical window

    def __getitem__(self, cohorts: Ints) -> Self:
        return type(self)(self.mean[cohorts], self.deviation[cohorts], self.rows[cohorts])

    def squared_gaps(self, means: FeatureMeans) -> Floats:
        """Returns each entry's squared z-score. A window with fewer rows than usual counts for less."""
        precision = np.minimum(ratio(means.usable_rows, self.rows), 1)[..., None].astype(np.float32)
        return ((means.vectors - self.mean) / self.deviation) ** 2 * precision


def fit_reference_means(means: FeatureMeans) -> ReferenceMeans:
    known = means.usable_rows > 0
    typical_rows = mean_where(means.rows, known)
    mean = mean_where(means.vectors, known[..., None])
    variance = mean_where((means.vectors - mean) ** 2, known[..., None])
    floor = tuning.FEATURE_MEAN_VARIANCE_FLOOR / np.maximum(typical_rows, 1)[:, None]
    return ReferenceMeans(mean.astype(np.float32), np.sqrt(variance + floor).astype(np.float32), typical_rows)


def discrepancy_histogram(squared_gaps: Floats, means: FeatureMeans) -> Floats:
    """Returns the discrepancy as a histogram of two bins: the share of it beyond the usual, and the rest.

    In this form it gets the seasons, references, detectors and calibration of any other signal.
    """
    discrepancy = np.sqrt(squared_gaps.mean(axis=-1))  # about 1 on stable data
    excess = 1 - 1 / np.maximum(discrepancy, 1)
    return cast(Floats, np.stack([excess, 1 - excess], axis=-1) * means.usable_rows[..., None])


def fit_discrepancies(
    basis: Basis, summary: Summary, folds: list[slice]
) -> tuple[tuple[ReferenceMeans, ...], tuple[Floats, ...]]:
    """Returns, for each discrepancy signal, the reference's means and its windows' histograms."""
    fitted, histograms = [], []
    for cohorts in cohort_blocks(summary.waves.shape):
        block = replace(summary, waves=summary.waves[:, cohorts], row_tallies=summary.row_tallies[:, cohorts])
        feature_means = feature_means_of(basis, block)
        fitted.append(tuple(map(fit_reference_means, feature_means)))
        histograms.append(tuple(_cross_fitted_discrepancies(means, folds) for means in feature_means))
    return concatenated(fitted), concatenated(histograms, axis=1)


def _cross_fitted_discrepancies(means: FeatureMeans, folds: list[slice]) -> Floats:
    """Returns the histogram of each reference window's discrepancy from the other folds."""
    histograms = []
    for fold in folds:
        other_folds = fit_reference_means(means[np.delete(np.arange(len(means.rows)), fold)])
        histograms.append(discrepancy_histogram(other_folds.squared_gaps(means[fold]), means[fold]))
    return np.concatenate(histograms)
