"""Finds the thresholds by running the detectors, fusion and levels over resampled reference windows."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, logistic, smooth
from daews.config.schema import Model
from daews.drift.baseline import drift_thresholds
from daews.drift.calibration.block_bootstrap import draw_paths
from daews.drift.calibration.budget import EMERGING_RATE, FalseAlertCurve, fit_false_alert_curve
from daews.drift.calibration.standardiser import HeldOut
from daews.drift.calibration.tail import Tail, fit_tail, without_spikes
from daews.drift.contrasts import ContrastDesign
from daews.drift.detectors.interface import SequentialDetector
from daews.drift.detectors.registry import DetectorSet
from daews.drift.fusion import FusionWeights, fit_fusion_weights
from daews.levels import persistence

_STEPS = 240
_PATHS = 48
_AT_ONCE = 3_000_000  # simulated values in memory
_THRESHOLDS = 28

_HEADROOM = 1.25  # the CUSUM's cap, as a multiple of the height that raises level 2


@dataclass(frozen=True)
class CalibratedThresholds:
    tails: tuple[Tail, ...]
    fusion_weights: FusionWeights
    false_alert_curve: FalseAlertCurve
    caps: tuple[float, ...]


def calibrate_thresholds(
    model: Model,
    detectors: DetectorSet,
    held: list[HeldOut],
    design: ContrastDesign,
    blocks: Ints,
    budget: float,
) -> CalibratedThresholds:
    """`budget` is the number of windows per false alert."""
    contrasts = np.stack([each.contrasts for each in held], axis=1)
    present = np.stack([each.known for each in held], axis=1)[..., design.signal_of]
    known = held[0].known
    distances = np.max([np.where(each.known[..., None], each.distances, -10) for each in held], axis=0)
    sequential = [
        _sequential_statistic(detector, contrasts[:, None], present[:, None], design)[:, 0]
        for detector in detectors.sequential
    ]
    stable = [*without_spikes(distances, known[..., None])[known].T, *(each[known] for each in sequential)]
    tails = tuple(
        fit_tail(values, *detector.tail) for detector, values in zip(detectors.each, stable, strict=True)
    )
    statistics = [*np.moveaxis(distances, -1, 0), *sequential]
    evidence = np.stack([tail(values) for tail, values in zip(tails, statistics, strict=True)], axis=-1)
    fusion_weights = fit_fusion_weights(model, detectors, evidence[known])

    paths = draw_paths(contrasts, present, blocks, _STEPS, _PATHS, np.random.default_rng(0))
    fused = np.empty((_STEPS, _PATHS, known.shape[-1]), np.float32)
    together = max(_AT_ONCE // (_STEPS * contrasts[0].size), 1)
    for first in range(0, _PATHS, together):
        some = slice(first, first + together)
        drawn = paths.windows[:, some]
        simulated = evidence[drawn]
        perturbed = contrasts[drawn] * paths.stretches[some] + paths.errors[some]
        # A distance belongs to its window, but a sequential detector must run again on the drawn order.
        for position, detector in enumerate(detectors.sequential, len(detectors.distances)):
            statistic = _sequential_statistic(detector, perturbed, present[drawn], design)
            simulated[..., position] = tails[position](statistic)
        fused[:, some] = (fusion_weights.fuse(simulated) * known[drawn]).max(axis=2)
    grid = np.linspace(np.quantile(fused.max(axis=-1), 0.5), fused.max() + 0.5, _THRESHOLDS)
    scored = any_along(known, 1)[paths.windows]
    parts = np.array_split(grid, min(-(-fused.size * len(grid) // _AT_ONCE), len(grid)))
    alerts = np.concatenate([_alerts(model, fused, scored, part) for part in parts])
    false_alert_curve = fit_false_alert_curve(grid, alerts, _STEPS * _PATHS, budget)
    return CalibratedThresholds(
        tails,
        fusion_weights,
        false_alert_curve,
        statistic_caps(detectors, false_alert_curve, fusion_weights, tails),
    )


def _sequential_statistic(
    detector: SequentialDetector, contrasts: Floats, present: Bools, design: ContrastDesign
) -> Floats:
    """From [step, path, reference, cohort, contrast] to each cell's highest statistic."""
    return design.strongest(detector.run(contrasts, present, design).max(axis=2))


def _alerts(model: Model, fused: Floats, scored: Bools, grid: Floats) -> Floats:
    """How many alerts of level 2 each threshold gives. Signals that rise in the same window count once."""
    scores = logistic(fused[:, None] - (grid[:, None, None] + np.log(EMERGING_RATE)).astype(np.float32))
    known = np.broadcast_to(scored[:, None], scores.shape)
    smoothed = smooth(scores, known, np.zeros_like(scores[0]), model.persistence.smoothing)
    thresholds = drift_thresholds(model)
    level_state = persistence.LevelState.empty(thresholds, scores.shape[1:])
    level_state = persistence.LevelState(
        level_state.scores.astype(np.float32),
        level_state.smoothed.astype(np.float32),
        level_state.material,
        level_state.stored,
        level_state.level,
    )
    raised = persistence.advance(level_state, thresholds, scores, smoothed, known, known)[1] >= 2
    begun = np.diff(raised, axis=0, prepend=False) & raised
    return cast(Floats, begun.any(axis=-1).sum(axis=(0, 2)).astype(float))


def statistic_caps(
    detectors: DetectorSet, curve: FalseAlertCurve, fusion_weights: FusionWeights, tails: tuple[Tail, ...]
) -> tuple[float, ...]:
    """For each sequential detector, a little more than the statistic with which it alone raises level 2."""
    caps = []
    for position, detector in enumerate(detectors.sequential, len(detectors.distances)):
        alone = curve.evidence(EMERGING_RATE) - np.log(max(fusion_weights.weights[position], 1e-6))
        caps.append(min(_HEADROOM * tails[position].statistic(alone), detector.ceiling))
    return tuple(caps)
