"""How to read comparisons with one reference: contrast weights, and the scale of every statistic."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.checkpoint.record import Storable
from daews.drift.anchor import FEWEST_WINDOWS
from daews.drift.calibration.scale import Scale, fit_contrast_scale, fit_distance_scale
from daews.drift.comparison import Comparison
from daews.drift.contrasts import ContrastDesign, ContrastTemplates, fit_weights, scatter
from daews.drift.detectors.cusum import CUSUM
from daews.drift.detectors.registry import DetectorSet
from daews.drift.records import StandardiserRecord

_HIGHEST = 13.0  # of a CUSUM over the reference
_FARTHEST = 10.0  # of a standardised distance, twice in five windows
_WIDER, _WIDENINGS = 1.5, 16


@dataclass(frozen=True)
class Standardiser(Storable, record=StandardiserRecord):
    weights: Floats  # [cohort, signal, bin, slot]
    contrasts: Scale
    distances: Scale
    usable: Bools  # [cohort, signal]

    def of(self, cohorts: Ints) -> "Standardiser":
        return Standardiser(
            self.weights[cohorts], self.contrasts[cohorts], self.distances[cohorts], self.usable[cohorts]
        )


@dataclass(frozen=True)
class HeldOut:
    """The reference's windows as live ones will look: each read through a lens that never saw it."""

    contrasts: Floats  # [window, cohort, contrast]
    distances: Floats  # [window, cohort, signal, distance]
    known: Bools  # [window, cohort, signal]


def fit_standardiser(
    comparison: Comparison,
    detectors: DetectorSet,
    design: ContrastDesign,
    templates: ContrastTemplates,
    folds: list[slice],
) -> tuple[Standardiser, HeldOut]:
    rows, residual = comparison.rows, comparison.residual
    parts = scatter(residual, rows, folds)
    covariance = reduce(np.add, parts)
    effects = np.concatenate(
        [
            design.project(residual[fold], fit_weights(templates, covariance - part))
            for fold, part in zip(folds, parts, strict=True)
        ]
    )
    distances = np.concatenate(
        [detectors.measure(comparison[fold]) for fold in folds]
    )  # in parts, to save memory
    by_contrast, by_distance = rows[..., design.signal_of], rows[..., None]
    usable = (rows > 0).sum(axis=0) >= FEWEST_WINDOWS - 1
    held = HeldOut(np.empty_like(effects), np.empty_like(distances), (rows > 0) & usable)
    for fold in folds:
        kept = np.delete(np.arange(len(rows)), fold)
        held.known[fold] &= (rows[kept] > 0).sum(axis=0) >= FEWEST_WINDOWS // 2
        scale = fit_contrast_scale(effects[kept], by_contrast[kept])
        held.contrasts[fold] = scale.standardise(effects[fold], by_contrast[fold])
        scale = fit_distance_scale(distances[kept], by_distance[kept])
        held.distances[fold] = scale.standardise(distances[fold], by_distance[fold])
    contrasts, spreads = fit_contrast_scale(effects, by_contrast), fit_distance_scale(distances, by_distance)
    _tame(held, design, contrasts.unit, spreads.unit)
    return Standardiser(fit_weights(templates, covariance), contrasts, spreads, usable), held


def _tame(held: HeldOut, design: ContrastDesign, contrast_units: Floats, distance_units: Floats) -> None:
    """Widens, in place, the scales of cells that look like drift within their own reference.

    All cells share one threshold, so one odd week in one column would otherwise blind the rest.
    """
    known = held.known[..., design.signal_of]
    for _ in range(_WIDENINGS):
        heights = CUSUM.run(held.contrasts, known, design).max(axis=0)
        if not (wild := heights > _HIGHEST).any():
            break
        held.contrasts[:, wild] /= _WIDER
        contrast_units[wild] *= _WIDER
    scores = held.distances * held.known[..., None]
    twice = [np.minimum(scores[lag:], scores[:-lag]).max(axis=0, initial=0) for lag in range(1, 5)]
    wider = np.maximum(np.max(twice, axis=0) / _FARTHEST, 1)
    held.distances[:] /= wider
    distance_units *= wider
