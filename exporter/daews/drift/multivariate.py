"""Multivariate drift: how far a window's mean of random features is from the reference's."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from daews.arrays import Floats, Ints, mean_where, ratio
from daews.checkpoint.record import Storable
from daews.drift.records import ReferenceMeansRecord
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.summary import Summary

FEWEST_ROWS = 20


@dataclass(frozen=True)
class FeatureMeans:
    vectors: Floats  # [window, cohort, entry]
    rows: Floats

    def __getitem__(self, windows: slice | Ints) -> Self:
        return type(self)(self.vectors[windows], self.rows[windows])

    @property
    def enough(self) -> Floats:
        """The rows, where there are enough."""
        return self.rows * (self.rows >= FEWEST_ROWS)


def probes(basis: Basis, summary: Summary) -> list[FeatureMeans]:
    """In their signals' order: the columns' dependence, then each embedding's centroid, MMD and rank."""
    joint, spaces = basis.split_terms(summary.waves)
    found = [FeatureMeans(basis.joint.correlations(joint, summary.rows), summary.rows)] if basis.joint else []
    for space, sums in zip(basis.spaces, spaces, strict=True):
        shape = space.geometry(sums)
        found += [
            FeatureMeans(each, shape.rows)
            for each in (shape.centroid, shape.waves, np.log(shape.concentration)[..., None])
        ]
    return found


@dataclass(frozen=True)
class ReferenceMeans(Storable, record=ReferenceMeansRecord):
    """A probe in the reference, as [cohort, entry]."""

    mean: Floats
    deviation: Floats
    rows: Floats  # [cohort]: of a typical window

    def __getitem__(self, cohorts: Ints) -> Self:
        return type(self)(self.mean[cohorts], self.deviation[cohorts], self.rows[cohorts])

    def squares(self, probe: FeatureMeans) -> Floats:
        """Each entry's squared, studentised gap from the reference; their mean is the squared discrepancy."""
        precision = np.minimum(ratio(probe.enough, self.rows), 1)[..., None].astype(np.float32)
        return ((probe.vectors - self.mean) / self.deviation) ** 2 * precision


def fit_usual(probe: FeatureMeans) -> ReferenceMeans:
    known = probe.enough > 0
    typical = mean_where(probe.rows, known)
    mean = mean_where(probe.vectors, known[..., None])
    variance = mean_where((probe.vectors - mean) ** 2, known[..., None])
    floor = 0.002 / np.maximum(typical, 1)[:, None]
    return ReferenceMeans(mean.astype(np.float32), np.sqrt(variance + floor).astype(np.float32), typical)


def excess(squares: Floats, probe: FeatureMeans) -> Floats:
    """The discrepancy as a histogram of two bins: the share of it that is beyond the usual, and the rest.

    In this form it gets the seasons, references, detectors and calibration of any other signal.
    """
    share = 1 - 1 / np.maximum(np.sqrt(squares.mean(axis=-1)), 1)
    return cast(Floats, np.stack([share, 1 - share], axis=-1) * probe.enough[..., None])


def cross_fitted(probe: FeatureMeans, folds: list[slice]) -> Floats:
    """Each reference window's `excess` over the other folds."""
    others = (fit_usual(probe[np.delete(np.arange(len(probe.rows)), fold)]) for fold in folds)
    return np.concatenate(
        [excess(usual.squares(probe[fold]), probe[fold]) for usual, fold in zip(others, folds, strict=True)]
    )
