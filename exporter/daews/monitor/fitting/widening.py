"""Widens a baseline's scales, for features that were moved to a new regime or recalibrated."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from daews.arrays import Floats, Ints
from daews.drift.baseline import DriftBaseline
from daews.monitor import tuning
from daews.monitor.fitting.approved_reference import Move
from daews.monitor.fitting.baseline import Baseline
from daews.windows.cohorts import CohortIndex

EVERY_SIGNAL = "*"  # stands for every signal among the factors; `outcome:*` is every signal of that layer


def widen_moved_features(baseline: Baseline, cohort_index: CohortIndex, moves: Sequence[Move]) -> Baseline:
    """Widens the scales of moved features, because a few windows locate a new regime only roughly."""
    drift = baseline.drift
    if not (drift and moves):
        return baseline
    signals = drift.anchor.signals
    factors = np.ones((len(cohort_index), len(signals)), np.float32)
    for move in moves:
        of_feature = signals.joint | [signal.column == move.feature for signal in signals.each]
        cells = np.ix_(_cohorts_sharing_rows(cohort_index, move.cohorts), np.flatnonzero(of_feature))
        factor = 1 + tuning.MOVED_FEATURE_WIDENING / np.sqrt(move.windows)
        factors[cells] = np.maximum(factors[cells], factor)
    return replace(baseline, drift=_scaled(drift, factors))


def _cohorts_sharing_rows(cohort_index: CohortIndex, names: Sequence[str]) -> Ints:
    named = [cohort for cohort in map(cohort_index.find, names) if cohort is not None]
    return np.flatnonzero(
        [any(cohort_index.overlap(cohort, other) for other in named) for cohort in range(len(cohort_index))]
    )


def with_scale_factors(baseline: Baseline, factors: Mapping[str, float], layer: str = "") -> Baseline:
    """Returns the baseline with these factors on its scales, in place of any earlier ones.

    A baseline that has them already is returned itself, so that it is not stored again.
    """
    drift = baseline.drift
    if not (drift and (factors or drift.widened)):
        return baseline
    signals = drift.anchor.signals
    by_column = [1.0 if layer else factors.get(signal.column or "", 1.0) for signal in signals.each]
    for_every_signal = factors.get(f"{layer}:{EVERY_SIGNAL}" if layer else EVERY_SIGNAL, 1)
    wanted = np.where(signals.joint, max(by_column), by_column) * for_every_signal
    change = wanted / (drift.widened or 1)
    if np.allclose(change, 1):
        return baseline
    drift = _scaled(drift, change[None].astype(np.float32))
    return replace(baseline, drift=replace(drift, widened=tuple(wanted.tolist())))


def _scaled(drift: DriftBaseline, factors: Floats) -> DriftBaseline:
    """Multiplies the units of all scales by `factors`, which is [cohort, signal]."""
    standardisers = []
    for standardiser in drift.standardisers:
        contrasts, distances = standardiser.contrasts, standardiser.distances
        contrasts = replace(contrasts, unit=contrasts.unit * factors[:, drift.design.signal_of])
        distances = replace(distances, unit=distances.unit * factors[..., None])
        standardisers.append(replace(standardiser, contrasts=contrasts, distances=distances))
    mean_shift = drift.mean_shift and replace(drift.mean_shift, limits=drift.mean_shift.limits * factors)
    return replace(drift, standardisers=tuple(standardisers), mean_shift=mean_shift)
