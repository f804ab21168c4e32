"""The reference version in force as a monitor uses it, and the widening of its scales."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel

from daews.arrays import Floats
from daews.drift.baseline import DriftBaseline
from daews.ingest.reference_file import Reference
from daews.monitor.fitting.baseline import Baseline
from daews.windows.cohorts import CohortIndex

EVERY = "*"  # among widened features; `outcome:*` is every signal of that layer
_DOUBT = 1.5


class Move(BaseModel):
    """A feature that was moved to a new regime, and how many windows showed where that lies."""

    feature: str
    cohorts: list[str]
    windows: int


@dataclass(frozen=True)
class ApprovedReference:
    """What a monitor needs of the version in force."""

    key: str  # tells it from the one before
    read: Callable[[], Reference]
    moves: Sequence[Move] = ()


def widen_moved_features(baseline: Baseline, cohort_index: CohortIndex, moves: Sequence[Move]) -> Baseline:
    """Widens the scales of what was moved: a few windows place a regime only roughly, and the error lasts."""
    drift = baseline.drift
    if not (drift and moves):
        return baseline
    signals = drift.anchor.signals
    doubt = np.ones((len(cohort_index), len(signals)), np.float32)
    for move in moves:
        moved = [at for name in move.cohorts if (at := cohort_index.find(name)) is not None]
        cohorts = [
            at for at in range(len(cohort_index)) if any(cohort_index.overlap(at, each) for each in moved)
        ]
        named = signals.joint | [each.column == move.feature for each in signals.each]
        cells = np.ix_(np.array(cohorts, int), np.flatnonzero(named))
        doubt[cells] = np.maximum(doubt[cells], 1 + _DOUBT / np.sqrt(move.windows))
    return replace(baseline, drift=_scaled(drift, doubt))


def widened(baseline: Baseline, factors: Mapping[str, float], layer: str = "") -> Baseline:
    """With these factors on its scales, in place of any others. The same object if it has them already."""
    drift = baseline.drift
    if not (drift and (factors or drift.widened)):
        return baseline
    signals = drift.anchor.signals
    own = [1.0 if layer else factors.get(each.column or "", 1.0) for each in signals.each]
    wanted = np.where(signals.joint, max(own), own) * factors.get(f"{layer}:{EVERY}" if layer else EVERY, 1)
    change = wanted / (drift.widened or 1)
    if np.allclose(change, 1):
        return baseline
    drift = _scaled(drift, change[None].astype(np.float32))
    return replace(baseline, drift=replace(drift, widened=tuple(wanted.tolist())))


def _scaled(drift: DriftBaseline, factors: Floats) -> DriftBaseline:
    """`factors` is [cohort, signal]."""
    standardisers = tuple(
        replace(
            standardiser,
            contrasts=replace(
                standardiser.contrasts, unit=standardiser.contrasts.unit * factors[:, drift.design.signal_of]
            ),
            distances=replace(standardiser.distances, unit=standardiser.distances.unit * factors[..., None]),
        )
        for standardiser in drift.standardisers
    )
    return replace(drift, standardisers=standardisers)
