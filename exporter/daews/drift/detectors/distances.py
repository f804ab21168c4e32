"""Distances between two histograms.

On the bins they equal SciPy's. Against the raw values, KS is low by at most one bin's share.
"""

from typing import cast

import numpy as np

from daews.arrays import Floats, Ints, ratio
from daews.drift.comparison import Comparison
from daews.drift.detectors.interface import Distance

_PSI_NOISE_DEVIATIONS = 3  # set by judgement


def _dot(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("...b,...b->...", left, right)
    return products


def kolmogorov_smirnov(comparison: Comparison) -> Floats:
    """Returns the largest gap between the cumulative shares or, for categories, between the shares."""
    return cast(Floats, comparison.absolute_gaps.max(axis=-1))


def wasserstein(comparison: Comparison) -> Floats:
    """Returns it in standard deviations of the reference or, for categories, the total variation distance.

    It alone keeps growing once values have left the reference's range, as it adds what the outer bins hide.
    """
    signals = comparison.signals
    costs = np.where(signals.ordered[:, None], signals.bin_spacing, np.float32(0.5))
    binned = _dot(comparison.absolute_gaps, costs)
    return binned if comparison.hidden_shift is None else binned + np.abs(comparison.hidden_shift)


def population_stability(comparison: Comparison) -> Floats:
    """Returns the population stability index (PSI), which is the symmetric Kullback-Leibler divergence."""
    observed, expected = comparison.smoothed_shares
    return _dot(observed - expected, comparison.log_ratio)


def psi_sampling_noise(bins: Ints, rows: Floats, reference_rows: Floats) -> Floats:
    """Returns a PSI that two samples of independent rows from one distribution seldom exceed.

    Their PSI is about (1 / rows + 1 / reference_rows) times a chi-square variable, whose mean is taken as
    `bins` and whose variance is twice that.
    """
    chi_square_bound = bins + _PSI_NOISE_DEVIATIONS * np.sqrt(2 * bins)
    return cast(Floats, chi_square_bound * (ratio(1, rows) + 1 / reference_rows))


def jensen_shannon(comparison: Comparison) -> Floats:
    """Returns the Jensen-Shannon divergence, in nats."""
    observed, expected = comparison.smoothed_shares
    both = observed + expected
    divergence = _dot(observed, comparison.log_ratio) - _dot(both, np.log(both / (2 * expected)))
    return np.maximum(divergence / 2, 0)


def chi_square(comparison: Comparison) -> Floats:
    """Returns Pearson's statistic, divided by the number of rows."""
    observed, expected = comparison.smoothed_shares
    gap = observed - expected
    return _dot(gap, gap / expected)


DETECTORS = (
    Distance("ks", kolmogorov_smirnov),
    Distance("wasserstein", wasserstein),
    Distance("psi", population_stability, squared=True),
    Distance("jensen_shannon", jensen_shannon, squared=True),
    Distance("chi_square", chi_square, squared=True),
)
