"""Distances between two histograms. docs/method.md states how far binning takes them from exact."""

from typing import cast

import numpy as np

from daews.arrays import Floats
from daews.drift.comparison import Comparison
from daews.drift.detectors.interface import Distance


def _dot(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("...b,...b->...", left, right)
    return products


def kolmogorov_smirnov(comparison: Comparison) -> Floats:
    """For categories, the largest change of one share."""
    return cast(Floats, comparison.lead.max(axis=-1))


def wasserstein(comparison: Comparison) -> Floats:
    """In standard deviations of the reference; for categories, the total variation distance.

    It alone keeps growing once values have left the reference's range, as it adds what the outer bins hide.
    """
    signals = comparison.signals
    binned = _dot(comparison.lead, np.where(signals.ordered[:, None], signals.gaps, np.float32(0.5)))
    return binned if comparison.beyond is None else binned + np.abs(comparison.beyond)


def population_stability(comparison: Comparison) -> Floats:
    observed, expected = comparison.padded
    return _dot(observed - expected, comparison.log_ratio)


def jensen_shannon(comparison: Comparison) -> Floats:
    """The divergence, in nats."""
    observed, expected = comparison.padded
    both = observed + expected
    divergence = _dot(observed, comparison.log_ratio) - _dot(both, np.log(both / (2 * expected)))
    return np.maximum(divergence / 2, 0)


def chi_square(comparison: Comparison) -> Floats:
    """Pearson's statistic, per row."""
    observed, expected = comparison.padded
    gap = observed - expected
    return _dot(gap, gap / expected)


DETECTORS = (
    Distance("ks", kolmogorov_smirnov),
    Distance("wasserstein", wasserstein),
    Distance("psi", population_stability, squared=True),
    Distance("jensen_shannon", jensen_shannon, squared=True),
    Distance("chi_square", chi_square, squared=True),
)
