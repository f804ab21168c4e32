"""Puts what the statistical stages found in the terms that the encoders read."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Ints, any_along, ratio
from daews.config.schema import Model
from daews.drift.baseline import DriftBaseline
from daews.drift.signals import DriftSignal, SignalKind
from daews.drift.stage import DriftStep
from daews.encoders.inputs import LAYERS, InputLayout, SignalRole, StageOutputs
from daews.levels.materiality import required_effect
from daews.quality.stage import QualityStep
from daews.windows.baseline import WindowBaseline
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows

_DISTANCES = ("ks", "wasserstein", "psi", "jensen_shannon", "chi_square")  # that the encoders were trained on


def layout_of(model: Model, baseline: WindowBaseline, drift: DriftBaseline) -> InputLayout:
    layer = next((each for each in LAYERS if model.name.partition("/")[2].startswith(each)), LAYERS[0])
    signals = drift.anchor.signals
    cells = len(signals) * len(drift.following)
    return InputLayout(
        layer=layer,
        roles=np.array([_role(model, layer, each) for each in signals.each]),
        signal_of=drift.design.signal_of,
        spreads=np.equal(drift.design.names, "spread"),
        reference_windows=baseline.windows,
        storms=float(
            drift.false_alert_curve.once
            - np.log(baseline.budget) / drift.false_alert_curve.slope
            - np.log(cells)
            + 2
        ),
    )


def _role(model: Model, layer: str, signal: DriftSignal) -> SignalRole:
    if layer == "outcome":
        return (
            SignalRole.RESIDUAL if signal.name == "residual" else SignalRole.ERROR
        )  # label-free signs of error too
    if layer == "grounding":
        return SignalRole.GROUNDING
    if signal.layer == "latent":
        return SignalRole.LATENT
    if signal.sort != SignalKind.COLUMN:
        return SignalRole.MIX if signal.sort == SignalKind.MIX else SignalRole.JOINT
    predicted = (model.prediction.column, model.prediction.confidence) if model.prediction else ()
    return SignalRole.PREDICTION if signal.column in predicted else SignalRole.FEATURE


def observe(
    baseline: WindowBaseline, drift: DriftBaseline, step: DriftStep, quality: QualityStep
) -> StageOutputs:
    views, rarity = step.views, drift.false_alert_curve
    compared = np.stack([(view.comparison.rows > 0) & step.scored for view in views], axis=2)
    evidence = np.minimum(np.stack([view.evidence for view in views], axis=2), 20) * compared[..., None]
    is_distance = np.isin(step.detectors.names, _DISTANCES).astype(np.float32)
    anchor, local = step.deviations[..., 0], step.deviations[..., 1]
    return StageOutputs(
        moments=np.stack([view.scores for view in views], axis=2),
        compared=compared,
        cusum=evidence[..., step.detectors.position("cusum")],
        distances=(evidence * (is_distance / len(_DISTANCES))).sum(axis=-1),
        rarity=rarity.slope * (step.fused - rarity.once) + np.log(baseline.budget),
        local=ratio(anchor - local, anchor + local),
        size=step.size,
        agreement=step.agreement,
        uncertainty=step.uncertainty,
        usable=quality.usable,
        fault=any_along(quality.levels > 0, -1),
    )


@dataclass(frozen=True)
class RecordedWindows:
    """Some windows of one layer, as training needs them."""

    name: str  # of the model or its stream
    cohorts: tuple[str, ...]
    starts: Ints
    ends: Ints
    layout: InputLayout
    seen: StageOutputs
    material: Ints  # [window, cohort, signal]: 0, 1 if the effect matters, and 2 if detectors agree too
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
        rows = step.views[0].comparison.rows.max(axis=-1)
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
