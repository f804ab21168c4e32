"""Learns the drift stage's baseline from the summaries of reference windows."""

from dataclasses import dataclass, replace

import numpy as np

from daews.arrays import Bools, Ints, quantile_where, ratio, shares, widen
from daews.config.schema import Model
from daews.drift.anchor import Anchor
from daews.drift.baseline import DriftBaseline
from daews.drift.calibration.standardiser import fit_standardiser
from daews.drift.calibration.thresholds import calibrate_thresholds
from daews.drift.contrasts import lay_out
from daews.drift.detectors.registry import detector_set
from daews.drift.multivariate import cross_fitted, fit_usual, probes
from daews.drift.references import ThinWindows, against_peers, envelopes, fit_following, peer_residuals
from daews.drift.signals import Signals
from daews.windows.cohorts import CohortIndex
from daews.windows.seasonality import SeasonalProfile, cross_fit, fit_profile
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.summary import Summary

_NOTICEABLE = 0.04  # a chi-square distance between histograms


@dataclass(frozen=True)
class PreviousAnchor:
    anchor: Anchor
    drifting: Bools  # [signal]: it has a level, so its gap from the anchor must not be learned as usual


@dataclass(frozen=True)
class ReferenceTiming:
    slots: list[tuple[Ints, int]]
    blocks: Ints
    folds: list[slice]


def fit_drift(
    model: Model,
    basis: Basis,
    cohort_index: CohortIndex,
    summary: Summary,
    signals: Signals,
    sound: Bools,
    timing: ReferenceTiming,
    budget: float,
    older: PreviousAnchor | None,
) -> DriftBaseline:
    probed = probes(basis, summary)
    observed = signals.histograms(summary, [cross_fitted(probe, timing.folds) for probe in probed])
    clean = observed * sound[..., None]
    exposure = clean.sum(axis=-1, keepdims=True)
    profile = fit_profile(clean, exposure, timing.slots)
    usual = cross_fit(clean, exposure, timing.slots, timing.folds)
    del clean  # here and below: each is as large as all the reference's histograms together
    gap = np.zeros_like(profile.mean)
    if older:
        kept = widen(older.anchor.profile.mean, len(cohort_index))
        change = (kept - profile.mean) * (kept.any(axis=-1) & ~signals.probed)[..., None]
        real_gap = (change**2 / (kept + 0.01)).sum(axis=-1) > _NOTICEABLE
        gap = change * (real_gap & older.drifting)[..., None]
        change -= gap
        profile, usual = (
            SeasonalProfile(profile.mean + change, profile.effects),
            np.maximum(usual + change, 0),
        )
    rows = exposure[..., 0]
    merged = exposure.copy()
    ThinWindows([]).merge([merged], model.min_rows)
    scorable = np.maximum((merged[..., 0] > 0).sum(axis=0), rows.any(axis=0)).astype(float)
    spread = sum(rows[fold].any(axis=0) for fold in timing.folds) > np.int64(1)
    envelope = envelopes(
        profile.mean, [cohort_index.members(split) for split in range(max(len(model.cohorts), 1))], signals
    )
    if model.version:
        # What a release should show follows its mix of the first split. It may be routed by the others too.
        envelope[:, -1] = envelope[:, 1:-1].sum(axis=1)
        envelope[:, -1, basis.positions(model.per_release)] = 0
    anchor = Anchor(signals, profile, envelope, np.where(spread, scorable, np.minimum(scorable, 1)))

    whole = anchor.compare(observed, usual, cohort_index)
    del observed, usual
    own, totals = anchor.scorable(whole, summary, sound, cohort_index, ThinWindows([]), model.min_rows)
    own.observed[:, anchor.pooled(len(cohort_index))] = own.expected[:, anchor.pooled(len(cohort_index))] = 0
    del whole
    implied = np.einsum("wcsb,sb->wcs", own.observed, signals.centres)
    bias = quantile_where(ratio(totals - implied, own.rows), own.rows > 0, 0.5)[0]
    detectors = detector_set()
    design, templates = lay_out(signals, shares(profile.mean))
    fitted = [fit_standardiser(own, detectors, design, templates, timing.folds)]
    others, compared = peer_residuals(own, anchor.peers(cohort_index))
    following = fit_following(own, others)
    if compared.any():
        own = against_peers(own, others, compared, following)
        del others
        fitted.append(fit_standardiser(own, detectors, design, templates, timing.folds))
    del own
    standardisers, held = zip(*fitted, strict=True)
    tuned = calibrate_thresholds(model, detectors, list(held), design, timing.blocks, budget)
    return DriftBaseline(
        replace(anchor, profile=SeasonalProfile(profile.mean + gap, profile.effects)),
        tuple(map(fit_usual, probed)),
        design,
        following,
        bias,
        standardisers,
        detectors.names,
        tuned.tails,
        tuned.fusion_weights,
        tuned.false_alert_curve,
        tuned.caps,
    )
