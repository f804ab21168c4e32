"""Distances between two histograms. docs/method.md states how far binning takes them from exact."""

from typing import cast

import numpy as np

from daews.arrays import Floats
from daews.config.schema import DetectorName
from daews.drift.comparison import Comparison, Detector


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


DISTANCES: dict[DetectorName, Detector] = {
    "ks": kolmogorov_smirnov,
    "wasserstein": wasserstein,
    "psi": population_stability,
    "jensen_shannon": jensen_shannon,
    "chi_square": chi_square,
}
KS, PSI = (list(DISTANCES).index(name) for name in ("ks", "psi"))
# The divergences are squares of a difference; their roots shrink with sample size as the others do.
_SQUARED = np.array([name not in ("ks", "wasserstein") for name in DISTANCES])


def measure(comparison: Comparison) -> Floats:
    """Every distance along a last axis, the divergences as their roots."""
    distances = np.stack([detector(comparison) for detector in DISTANCES.values()], axis=-1)
    return np.where(_SQUARED, np.sqrt(np.maximum(distances, 0)), distances)
