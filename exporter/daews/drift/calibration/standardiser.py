"""Learns, for one reference, the contrasts' weights and the scale of every statistic."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, concatenated, widen
from daews.checkpoint.record import Storable
from daews.drift import tuning
from daews.drift.calibration.pace import Pace, fit_pace
from daews.drift.calibration.scale import Scale, fit_contrast_scale, fit_distance_scale
from daews.drift.comparison import Comparison
from daews.drift.contrasts import (
    ContrastDesign,
    ContrastTemplates,
    fit_weights,
    robust_residuals,
    scatter_matrix,
)
from daews.drift.detectors.cusum import drifting_contrasts
from daews.drift.detectors.registry import DetectorSet
from daews.drift.records import StandardiserRecord


@dataclass(frozen=True)
class Standardiser(Storable, record=StandardiserRecord):
    """Turns the comparison with one reference into z-scores."""

    weights: Floats  # [cohort, signal, bin, slot]: of the contrasts
    contrasts: Scale
    distances: Scale
    usable: Bools  # [cohort, signal]: the reference had enough windows to fit the scales
    pace: Pace

    @classmethod
    def of_blocks(cls, parts: list["Standardiser"]) -> "Standardiser":
        """Joins the standardisers of blocks of signals."""
        slots = max(part.weights.shape[-1] for part in parts)
        return concatenated([replace(part, weights=widen(part.weights, slots, -1)) for part in parts], axis=1)

    def for_cohorts(self, sources: Ints) -> "Standardiser":
        """Returns the standardiser of live cohorts, given the reference cohort that stands for each."""
        return Standardiser(
            self.weights[sources],
            self.contrasts[sources],
            self.distances[sources],
            self.usable[sources],
            self.pace[sources],
        )

    def distance_scale(self, position: int) -> Scale:
        """Returns the scale of one distance, [cohort, signal]."""
        scale = self.distances
        return Scale(scale.centre[..., position], scale.unit[..., position], scale.rows[..., 0])


@dataclass(frozen=True)
class HeldOut:
    """The z-scores of the reference's windows, each by weights and scales fitted without its own fold."""

    contrasts: Floats  # [window, cohort, contrast]
    distances: Floats  # [window, cohort, signal, distance]
    known: Bools  # [window, cohort, signal]


def fit_standardiser(
    comparison: Comparison,
    detectors: DetectorSet,
    design: ContrastDesign,
    templates: ContrastTemplates,
    folds: list[slice],
    budget: float,
) -> tuple[Standardiser, HeldOut]:
    """Fits the standardiser on all windows, and cross-fits the scores from which thresholds are found."""
    rows, residual = comparison.rows, comparison.residual
    robust = robust_residuals(residual, rows)
    scatter = reduce(np.add, (scatter_matrix(robust[fold]) for fold in folds))
    contrasts = np.concatenate(
        [
            design.project(residual[fold], fit_weights(templates, scatter - scatter_matrix(robust[fold])))
            for fold in folds
        ]
    )
    distances = _distances(comparison, detectors)

    contrast_rows, distance_rows = rows.take(design.signal_of, axis=-1), rows[..., None]
    usable = (rows > 0).sum(axis=0) >= tuning.MIN_REFERENCE_WINDOWS - 1
    held_out = HeldOut(np.empty_like(contrasts), np.empty_like(distances), (rows > 0) & usable)
    for fold in folds:
        training = np.delete(np.arange(len(rows)), fold)
        held_out.known[fold] &= (rows[training] > 0).sum(axis=0) >= tuning.MIN_REFERENCE_WINDOWS // 2
        scale = fit_contrast_scale(contrasts[training], contrast_rows[training])
        held_out.contrasts[fold] = scale.standardise(contrasts[fold], contrast_rows[fold])
        scale = fit_distance_scale(distances[training], distance_rows[training])
        held_out.distances[fold] = scale.standardise(distances[fold], distance_rows[fold])

    contrast_scale = fit_contrast_scale(contrasts, contrast_rows)
    distance_scale = fit_distance_scale(distances, distance_rows)
    known = held_out.known[..., design.signal_of]
    # All cells share one threshold, so one odd week in one column would otherwise raise it for the rest.
    _widen_drifting_contrasts(held_out, design, contrast_scale.unit)
    _widen_outlying_distances(held_out, distance_scale.unit)
    pace = fit_pace(held_out.contrasts, known, budget)
    weights = fit_weights(templates, scatter)
    return Standardiser(weights, contrast_scale, distance_scale, usable, pace), held_out


def _distances(comparison: Comparison, detectors: DetectorSet) -> Floats:
    """Measures them only where a cohort has rows, since thin cohorts have none in most windows."""
    scored = any_along(comparison.rows > 0, -1)
    measured = detectors.measure(comparison.of_cohorts(scored))[0]
    distances = np.zeros((*comparison.rows.shape, measured.shape[-1]), measured.dtype)
    distances[scored] = measured
    return distances


def _widen_drifting_contrasts(held_out: HeldOut, design: ContrastDesign, units: Floats) -> None:
    """Widens, in place, the scales of the contrasts that look like drift within their own reference."""
    known = held_out.known[..., design.signal_of]
    for _ in range(tuning.MAX_WIDENINGS):
        drifting = drifting_contrasts(held_out.contrasts, known, design)
        if not drifting.any():
            break
        held_out.contrasts[:, drifting] /= tuning.WIDENING_FACTOR
        units[drifting] *= tuning.WIDENING_FACTOR


def _widen_outlying_distances(held_out: HeldOut, units: Floats) -> None:
    """Widens, in place, the scales of the distances that are very large twice within a few windows."""
    scores = held_out.distances * held_out.known[..., None]
    reached_twice = [
        np.minimum(scores[lag:], scores[:-lag]).max(axis=0, initial=0)
        for lag in range(1, tuning.REPEAT_WINDOWS)
    ]
    factor = np.maximum(np.max(reached_twice, axis=0) / tuning.MAX_REFERENCE_DISTANCE, 1)
    held_out.distances[:] /= factor
    units *= factor
