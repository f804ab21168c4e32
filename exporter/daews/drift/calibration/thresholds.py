"""Finds the thresholds by running the detectors, fusion and levels over resampled reference windows."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, pairwise

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, logistic, smooth
from daews.config.schema import Model
from daews.drift import tuning
from daews.drift.baseline import ANCHOR, drift_thresholds
from daews.drift.calibration.block_bootstrap import block_autocorrelations, draw_paths
from daews.drift.calibration.budget import FalseAlertCurve, fit_false_alert_curve
from daews.drift.calibration.stable_block import Simulation, StableBlock
from daews.drift.calibration.tail import Tail, fit_tail, without_spikes
from daews.drift.detectors.registry import DetectorSet
from daews.drift.fusion import FusionWeights, fit_fusion_weights
from daews.ingest.array_spool import ArraySpool
from daews.levels import persistence
from daews.windows.summaries.blocks import blocks as in_blocks

_TAIL_VALUES = 200_000  # a larger sample is thinned
_GRID_MARGIN = 0.5  # puts the highest threshold above all simulated evidence
_MIN_WEIGHT = 1e-6  # keeps the logarithm finite for a detector that is switched off


@dataclass(frozen=True)
class CalibratedThresholds:
    """DriftBaseline explains the fields."""

    tails: tuple[Tail, ...]
    fusion_weights: FusionWeights
    false_alert_curve: FalseAlertCurve
    caps: tuple[float, ...]


def calibrate_thresholds(
    model: Model,
    detectors: DetectorSet,
    stable: list[StableBlock],
    references: int,
    blocks: Ints,
    budget: float,
) -> CalibratedThresholds:
    """Uses the scores against the first `references`. `budget` is the windows for each false alert."""
    tails = _fit_null_distributions(stable, detectors)
    fusion_weights = fit_fusion_weights(model, detectors, (block.evidence(tails) for block in stable))

    # Where windows are short steps, the paths are longer and fewer.
    slowest = float(np.median(np.min([block.pace.steps[ANCHOR].min(axis=-1) for block in stable], axis=0)))
    stretch = int(np.clip(round(1 / slowest), 1, tuning.MAX_PATH_STRETCH))
    autocorrelations = [block_autocorrelations(*block.scores(references), blocks) for block in stable]
    window_count, _, cohorts, _ = stable[0].contrasts.shape
    edges = list(accumulate((len(block.design.names) for block in stable), initial=0))
    shape = (tuning.BOOTSTRAP_PATHS // stretch, references, cohorts, edges[-1])
    spread_factors = ArraySpool().empty(shape, np.float32, (1, references, cohorts, 4 * edges[1]))
    steps = tuning.BOOTSTRAP_WINDOWS * stretch
    paths = draw_paths(np.hstack(autocorrelations), blocks, window_count, steps, spread_factors)

    fused = [
        Simulation(
            block, paths, spread_factors[:, :, :, first:end], detectors, tails, fusion_weights
        ).fused_evidence()
        for block, (first, end) in zip(stable, pairwise(edges), strict=True)
    ]
    scored = np.concatenate([any_along(block.known, 1) for block in stable], axis=-1)
    curve = _fit_curve_to_simulation(model, np.concatenate(fused, axis=-1), scored[paths.windows], budget)
    caps = statistic_caps(detectors, curve, fusion_weights, tails)
    return CalibratedThresholds(tails, fusion_weights, curve, caps)


def _fit_null_distributions(stable: list[StableBlock], detectors: DetectorSet) -> tuple[Tail, ...]:
    """Fits each detector's to every nth known cell, counted as if all the signals were one block."""
    cells = reduce(np.add, (block.known.sum(axis=-1) for block in stable))
    nth = max(int(cells.sum()) // _TAIL_VALUES, 1)
    cells_before = cells.cumsum().reshape(cells.shape) - cells
    samples = []
    for block in stable:
        known, statistics = block.known, block.statistics[:].copy()
        distances = statistics[..., : len(detectors.distances)]
        distances[:] = without_spikes(distances, known[..., None])
        numbers = cells_before[..., None] + known.cumsum(axis=-1) - 1
        samples.append(statistics[known & (numbers % nth == 0)])
        cells_before += known.sum(axis=-1)
    by_detector = zip(detectors, np.concatenate(samples).T, strict=True)
    return tuple(fit_tail(sample, detector.tail) for detector, sample in by_detector)


def _fit_curve_to_simulation(model: Model, fused: Floats, scored: Bools, budget: float) -> FalseAlertCurve:
    """Counts the false alerts on a grid of thresholds, from the median evidence to beyond the highest.

    The arrays are [step, path, signal]. Signals that rise in the same window count once.
    """
    steps, path_count, _ = fused.shape
    lowest, highest = np.quantile(fused.max(axis=-1), 0.5), fused.max() + _GRID_MARGIN
    grid = np.linspace(lowest, highest, tuning.THRESHOLD_GRID_SIZE)
    offsets = (grid + np.log(tuning.EMERGING_RATE)).astype(np.float32)
    # Evidence that never reaches a threshold raises no alert at it.
    thresholds, paths, signals = np.nonzero(fused.max(axis=0) >= offsets[:, None, None])
    began = np.zeros((steps, len(grid), path_count), bool)
    for chunk in in_blocks(len(paths), steps):
        series = slice(None), paths[chunk], signals[chunk]
        step, risen = _rises(model, logistic(fused[series] - offsets[thresholds[chunk]]), scored[series])
        began[step, thresholds[chunk][risen], paths[chunk][risen]] = True
    return fit_false_alert_curve(grid, began.sum(axis=(0, 2)).astype(float), steps * path_count, budget)


def _rises(model: Model, scores: Floats, known: Bools) -> tuple[Ints, ...]:
    """Returns the steps and the series of the rises to level 2. The arrays are [step, series]."""
    scores, known = np.ascontiguousarray(scores), np.ascontiguousarray(known)
    smoothed = smooth(scores, known, np.zeros_like(scores[0]), model.persistence.smoothing)
    thresholds = drift_thresholds(model)
    start = persistence.LevelState.empty(thresholds, scores.shape[1:])
    start = replace(start, scores=start.scores.astype(np.float32), smoothed=start.smoothed.astype(np.float32))
    _, levels = persistence.advance(start, thresholds, scores, smoothed, known, known)
    alerting = levels >= 2
    return np.nonzero(np.diff(alerting, axis=0, prepend=False) & alerting)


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
