"""Finds the thresholds by running the detectors, fusion and levels over resampled reference windows."""

import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, logistic, smooth
from daews.config.schema import Model
from daews.drift import tuning
from daews.drift.baseline import ANCHOR, drift_thresholds
from daews.drift.calibration.block_bootstrap import BootstrapPaths, draw_paths
from daews.drift.calibration.budget import FalseAlertCurve, fit_false_alert_curve
from daews.drift.calibration.pace import Pace
from daews.drift.calibration.standardiser import HeldOut
from daews.drift.calibration.tail import Tail, fit_tail, without_spikes
from daews.drift.contrasts import ContrastDesign
from daews.drift.detectors.interface import SequentialDetector
from daews.drift.detectors.registry import DetectorSet
from daews.drift.fusion import FusionWeights, fit_fusion_weights
from daews.levels import persistence

_MAX_VALUES_IN_MEMORY = 3_000_000
_UNKNOWN_DISTANCE = -10  # a z-score below those of known cells
_GRID_MARGIN = 0.5  # puts the highest threshold above all simulated evidence
_MIN_WEIGHT = 1e-6  # keeps the logarithm finite for a detector that is switched off


@dataclass(frozen=True)
class CalibratedThresholds:
    """DriftBaseline explains the fields."""

    tails: tuple[Tail, ...]
    fusion_weights: FusionWeights
    false_alert_curve: FalseAlertCurve
    caps: tuple[float, ...]


@dataclass(frozen=True)
class _StableWindows:
    """The held-out windows of the reference, against all references together."""

    detectors: DetectorSet
    design: ContrastDesign
    contrasts: Floats  # [window, reference, cohort, contrast]
    contrast_known: Bools  # likewise
    pace: Pace  # [reference, cohort, contrast]
    distances: Floats  # [window, cohort, signal, distance]: the highest against any reference
    known: Bools  # [window, cohort, signal]


def calibrate_thresholds(
    model: Model,
    detectors: DetectorSet,
    held_out: list[HeldOut],
    paces: list[Pace],
    design: ContrastDesign,
    blocks: Ints,
    budget: float,
) -> CalibratedThresholds:
    """The lists have an entry for each reference. `budget` is the number of windows for each false alert."""
    distances = [
        np.where(scores.known[..., None], scores.distances, _UNKNOWN_DISTANCE) for scores in held_out
    ]
    stable = _StableWindows(
        detectors=detectors,
        design=design,
        contrasts=np.stack([scores.contrasts for scores in held_out], axis=1),
        contrast_known=np.stack([scores.known for scores in held_out], axis=1)[..., design.signal_of],
        pace=Pace.stacked(paces),
        distances=np.max(distances, axis=0),
        known=held_out[ANCHOR].known,
    )
    del distances
    tails, evidence = _fit_null_distributions(stable)
    fusion_weights = fit_fusion_weights(model, detectors, evidence[stable.known])

    # Where windows are short steps, the paths are longer and fewer.
    slowest = float(np.median(stable.pace.steps[ANCHOR].min(axis=-1)))
    stretch = int(np.clip(round(1 / slowest), 1, tuning.MAX_PATH_STRETCH))
    paths = draw_paths(
        stable.contrasts,
        stable.contrast_known,
        blocks,
        tuning.BOOTSTRAP_WINDOWS * stretch,
        tuning.BOOTSTRAP_PATHS // stretch,
        np.random.default_rng(0),
    )
    fused = _simulate_fused_evidence(stable, evidence, paths, tails, fusion_weights)
    curve = _fit_curve_to_simulation(model, fused, any_along(stable.known, 1)[paths.windows], budget)
    caps = statistic_caps(detectors, curve, fusion_weights, tails)
    return CalibratedThresholds(tails, fusion_weights, curve, caps)


def _fit_null_distributions(stable: _StableWindows) -> tuple[tuple[Tail, ...], Floats]:
    """Returns each detector's null distribution, and the evidence that it gives each stable cell."""
    # The reference in its own order is a single path.
    contrasts, contrast_known = stable.contrasts[:, None], stable.contrast_known[:, None]
    sequential = [
        _sequential_statistic(detector, contrasts, contrast_known, stable)[:, 0]
        for detector in stable.detectors.sequential
    ]
    distance_samples = without_spikes(stable.distances, stable.known[..., None])[stable.known].T
    samples = [*distance_samples, *(statistic[stable.known] for statistic in sequential)]
    tails = tuple(
        fit_tail(sample, detector.tail) for detector, sample in zip(stable.detectors, samples, strict=True)
    )
    statistics = [*np.moveaxis(stable.distances, -1, 0), *sequential]
    evidence = np.stack([tail(values) for tail, values in zip(tails, statistics, strict=True)], axis=-1)
    return tails, evidence


def _simulate_fused_evidence(
    stable: _StableWindows,
    evidence: Floats,
    paths: BootstrapPaths,
    tails: tuple[Tail, ...],
    fusion_weights: FusionWeights,
) -> Floats:
    """Returns the highest fused evidence among the cohorts, as [step, path, signal]."""
    steps, path_count = paths.windows.shape
    detectors = stable.detectors
    fused = np.empty((steps, path_count, stable.known.shape[-1]), np.float32)
    chunk_size = max(_MAX_VALUES_IN_MEMORY // (steps * stable.contrasts[0].size), 1)
    for first in range(0, path_count, chunk_size):
        chunk = slice(first, first + chunk_size)
        drawn = paths.windows[:, chunk]
        simulated = evidence[drawn]
        contrasts = stable.contrasts[drawn] * paths.spread_factors[chunk] + paths.mean_errors[chunk]
        # A distance belongs to its window, but a sequential detector must run again in the drawn order.
        for position, detector in enumerate(detectors.sequential, len(detectors.distances)):
            statistic = _sequential_statistic(detector, contrasts, stable.contrast_known[drawn], stable)
            simulated[..., position] = tails[position](statistic)
        fused[:, chunk] = (fusion_weights.fuse(simulated) * stable.known[drawn]).max(axis=2)
    return fused


def _sequential_statistic(
    detector: SequentialDetector, contrasts: Floats, known: Bools, stable: _StableWindows
) -> Floats:
    """Returns each cell's highest statistic, from contrasts as [step, path, reference, cohort, contrast]."""
    return stable.design.strongest(detector.run(contrasts, known, stable.design, stable.pace).max(axis=2))


def _fit_curve_to_simulation(model: Model, fused: Floats, scored: Bools, budget: float) -> FalseAlertCurve:
    """Counts the false alerts on a grid of thresholds, from the median evidence to beyond the highest."""
    steps, path_count, _ = fused.shape
    lowest, highest = np.quantile(fused.max(axis=-1), 0.5), fused.max() + _GRID_MARGIN
    grid = np.linspace(lowest, highest, tuning.THRESHOLD_GRID_SIZE)
    chunks = min(math.ceil(fused.size * len(grid) / _MAX_VALUES_IN_MEMORY), len(grid))
    alerts = [_count_alerts(model, fused, scored, chunk) for chunk in np.array_split(grid, chunks)]
    return fit_false_alert_curve(grid, np.concatenate(alerts), steps * path_count, budget)


def _count_alerts(model: Model, fused: Floats, scored: Bools, grid: Floats) -> Floats:
    """Counts the rises to level 2 at each threshold. Signals that rise in the same window count once."""
    offsets = (grid[:, None, None] + np.log(tuning.EMERGING_RATE)).astype(np.float32)
    scores = logistic(fused[:, None] - offsets)  # [step, threshold, path, signal]
    known = np.broadcast_to(scored[:, None], scores.shape)
    smoothed = smooth(scores, known, np.zeros_like(scores[0]), model.persistence.smoothing)
    thresholds = drift_thresholds(model)
    start = persistence.LevelState.empty(thresholds, scores.shape[1:])
    start = replace(start, scores=start.scores.astype(np.float32), smoothed=start.smoothed.astype(np.float32))
    _, levels = persistence.advance(start, thresholds, scores, smoothed, known, known)
    alerting = levels >= 2
    began = np.diff(alerting, axis=0, prepend=False) & alerting
    return cast(Floats, began.any(axis=-1).sum(axis=(0, 2)).astype(float))


def statistic_caps(
    detectors: DetectorSet, curve: FalseAlertCurve, fusion_weights: FusionWeights, tails: tuple[Tail, ...]
) -> tuple[float, ...]:
    """Returns, for each sequential detector, a little more than the statistic that alone raises level 2."""
    caps = []
    for position, detector in enumerate(detectors.sequential, len(detectors.distances)):
        weight = max(fusion_weights.weights[position], _MIN_WEIGHT)
        evidence_alone = curve.evidence(tuning.EMERGING_RATE) - np.log(weight)
        caps.append(min(tuning.CAP_HEADROOM * tails[position].statistic(evidence_alone), detector.ceiling))
    return tuple(caps)
