"""Collects from the drift and quality stages what the encoders' inputs are built from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Ints, any_along, ratio
from daews.config.schema import Model
from daews.drift.baseline import DriftBaseline
from daews.drift.signals import DriftSignal, SignalKind
from daews.drift.step import DriftStep
from daews.encoders import tuning
from daews.encoders.inputs import LAYERS, InputLayout, SignalRole, StageOutputs
from daews.levels.materiality import required_effect
from daews.quality.stage import QualityStep
from daews.windows.baseline import WindowBaseline
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows

# The encoders were trained on the mean evidence of these detectors.
_DISTANCES = ("ks", "wasserstein", "psi", "jensen_shannon", "chi_square")


def layout_of(model: Model, baseline: WindowBaseline, drift: DriftBaseline) -> InputLayout:
    """Describes the signals and the reference of a model, or of one of its layers."""
    suffix = model.name.partition("/")[2]
    layer = next((name for name in LAYERS if suffix.startswith(name)), LAYERS[0])
    signals = drift.anchor.signals
    cells = len(signals) * len(drift.following)
    curve = drift.false_alert_curve
    return InputLayout(
        layer=layer,
        roles=np.array([_role(model, layer, signal) for signal in signals.each]),
        signal_of=drift.design.signal_of,
        spreads=np.equal(drift.design.names, "spread"),
        reference_windows=baseline.windows,
        storms=float(curve.once - np.log(baseline.budget) / curve.slope - np.log(cells) + 2),
    )


def _role(model: Model, layer: str, signal: DriftSignal) -> SignalRole:
    if layer == "outcome":
        # The signs of error that need no labels count as errors too.
        return SignalRole.RESIDUAL if signal.name == "residual" else SignalRole.ERROR
    if layer == "grounding":
        return SignalRole.GROUNDING
    if signal.layer == "latent":
        return SignalRole.LATENT
    if signal.sort != SignalKind.COLUMN:
        return SignalRole.MIX if signal.sort == SignalKind.MIX else SignalRole.JOINT
    return SignalRole.PREDICTION if signal.column in model.outputs else SignalRole.FEATURE


def observe(
    baseline: WindowBaseline, drift: DriftBaseline, step: DriftStep, quality: QualityStep
) -> StageOutputs:
    """Gathers the two stages' results for the same windows into the arrays that the inputs are built from."""
    views = step.by_reference
    curve = drift.false_alert_curve
    compared = np.stack([(view.comparison.rows > 0) & step.scored for view in views], axis=2)
    evidence = np.stack([view.evidence for view in views], axis=2)
    evidence = np.minimum(evidence, tuning.MAX_EVIDENCE) * compared[..., None]
    is_distance = np.isin(step.detectors.names, _DISTANCES).astype(np.float32)
    anchor, local = step.deviations[..., 0], step.deviations[..., 1]
    return StageOutputs(
        moments=np.stack([view.scores for view in views], axis=2),
        compared=compared,
        cusum=evidence[..., step.detectors.position("cusum")],
        distances=(evidence * (is_distance / len(_DISTANCES))).sum(axis=-1),
        rarity=curve.slope * (step.fused - curve.once) + np.log(baseline.budget),
        local=ratio(anchor - local, anchor + local),
        size=step.size,
        agreement=step.agreement,
        uncertainty=step.uncertainty,
        usable=quality.usable,
        fault=any_along(quality.levels > 0, -1),
    )


@dataclass(frozen=True)
class RecordedWindows:
    """Some windows of one layer, recorded so that encoders can be trained on them."""

    name: str  # of the model or its layer
    cohorts: tuple[str, ...]
    starts: Ints
    ends: Ints
    layout: InputLayout
    seen: StageOutputs
    material: Ints  # [window, cohort, signal]: 1 if the effect matters, 2 if the detectors also agree, else 0
    provisional: bool

    @classmethod
    def of(
        cls,
        model: Model,
        baseline: WindowBaseline,
        drift: DriftBaseline,
        cohort_index: CohortIndex,
        windows: Windows,
        step: DriftStep,
        quality: QualityStep,
    ) -> Self:
        rows = step.by_reference[0].comparison.rows.max(axis=-1)
        matters = step.size > required_effect(model, rows, np.zeros(rows.shape, bool))[..., None]
        return cls(
            model.name,
            tuple(cohort_index.names),
            windows.starts,
            windows.ends,
            layout_of(model, baseline, drift),
            observe(baseline, drift, step, quality),
            matters * (1 + step.agreed.astype(np.int8)),
            baseline.calibration == "provisional",
        )
