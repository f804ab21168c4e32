"""Learns the drift stage's baseline from the summaries of reference windows. `fit_drift` lists the steps."""

from dataclasses import dataclass, replace

import numpy as np

from daews.arrays import Bools, Floats, Ints, quantile_where, ratio, shares, widen
from daews.config.schema import Model
from daews.drift import tuning
from daews.drift.baseline import ANCHOR, DriftBaseline
from daews.drift.calibration.standardiser import fit_standardiser
from daews.drift.calibration.thresholds import calibrate_thresholds
from daews.drift.comparison import Comparison
from daews.drift.contrasts import design_contrasts
from daews.drift.detectors.registry import detector_set
from daews.drift.multivariate import cross_fitted_discrepancies, feature_means_of, fit_reference_means
from daews.drift.references.anchor import Anchor, fit_envelope
from daews.drift.references.peers import compare_with_peers, cross_fit_closest_peers, fit_peer_slopes
from daews.drift.scorable import eligible_cells, merge_thin_cells
from daews.drift.signals import Signals
from daews.drift.slow_trend import fit_slow_trend_limits
from daews.drift.thin_windows import ThinWindows
from daews.windows.cohorts import CohortIndex
from daews.windows.seasonality import SeasonalProfile, YearlyCycle, cross_fit, fit_profile
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.summary import Summary


@dataclass(frozen=True)
class PreviousAnchor:
    """The anchor that stays in force when warm-up windows complete a provisional calibration."""

    anchor: Anchor
    drifting: Bools  # [signal]: it has a level, so its gap from the anchor must not be learned as usual


@dataclass(frozen=True)
class ReferenceTiming:
    """How the reference's windows lie in time."""

    slots: list[tuple[Ints, int]]  # for each seasonal cycle, the slot of each window and the number of slots
    blocks: Ints  # the first window of each block of the bootstrap
    folds: list[slice]  # the windows of each fold of the cross-fitting
    yearly: YearlyCycle | None  # is not among the `slots`, since it is fitted in another way
    budget: float  # the windows in one period of the false-alert budget


def fit_drift(
    model: Model,
    basis: Basis,
    cohort_index: CohortIndex,
    summary: Summary,
    signals: Signals,
    fault_free: Bools,
    timing: ReferenceTiming,
    budget: float,
    previous: PreviousAnchor | None,
) -> DriftBaseline:
    """Fits the baseline. `budget` is the number of windows for each false alert.

    Every reference window is scored with what was fitted on the other folds, so that it looks as a live
    window will. Each array that is deleted here is as large as all the reference's histograms together.
    """
    # 1. Make a histogram of every signal, the multivariate ones included.
    feature_means = feature_means_of(basis, summary)
    discrepancies = [cross_fitted_discrepancies(means, timing.folds) for means in feature_means]
    observed = signals.histograms(summary, discrepancies)

    # 2. Fit the anchor's seasonal profile, and each window's expected shares without its own fold.
    profile, usual, exposure = _fit_seasons(observed, fault_free, timing)
    lasting_gap = np.zeros_like(profile.mean)
    if previous:
        learned_gap, lasting_gap = _gaps_to_previous(previous, profile, signals, len(cohort_index))
        profile = SeasonalProfile(profile.mean + learned_gap, profile.effects)
        usual = np.maximum(usual + learned_gap, 0)
    anchor = Anchor(
        signals=signals,
        profile=profile,
        envelope=_fit_envelope(model, basis, cohort_index, profile, signals),
        windows=_count_scorable_windows(exposure, timing.folds, model.min_rows),
    )

    # 3. Compare the reference's windows with that anchor.
    all_cells = anchor.compare(observed, usual, cohort_index)
    del observed, usual
    cells = eligible_cells(anchor, all_cells, summary, fault_free, cohort_index, model.min_rows)
    del all_cells
    splits = anchor.peers(cohort_index)
    closest_peers = cross_fit_closest_peers(cells.comparison, cells.peers, splits, timing.folds)
    comparison, totals, peers = merge_thin_cells(cells, ThinWindows([]), model.min_rows)
    del cells
    pooled = anchor.pooled(len(cohort_index))
    comparison.observed[:, pooled] = 0
    comparison.expected[:, pooled] = 0
    mean_bias = _fit_mean_bias(comparison, totals)

    # 4. Learn the contrasts' weights and every statistic's scale, against the anchor and against peers.
    detectors = detector_set(model.detector_names)
    design, templates = design_contrasts(signals, shares(profile.mean))
    fitted = [fit_standardiser(comparison, detectors, design, templates, timing.folds, timing.budget)]
    peer_slopes = fit_peer_slopes(comparison, peers)
    if peers.known.any():
        comparison = compare_with_peers(comparison, peers, peer_slopes)
        del peers
        fitted.append(fit_standardiser(comparison, detectors, design, templates, timing.folds, timing.budget))
    del comparison
    standardisers, held_out = zip(*fitted, strict=True)

    # 5. Find, by a block bootstrap of the held-out scores, the thresholds that keep the budget.
    paces = [standardiser.pace for standardiser in standardisers]
    thresholds = calibrate_thresholds(model, detectors, list(held_out), paces, design, timing.blocks, budget)

    slow_trend = None
    if timing.yearly:
        month = timing.yearly.windows_in_a_month
        slow_trend = fit_slow_trend_limits(held_out[ANCHOR], design, signals, timing.folds, month)

    return DriftBaseline(
        anchor=replace(anchor, profile=SeasonalProfile(profile.mean + lasting_gap, profile.effects)),
        probes=tuple(map(fit_reference_means, feature_means)),
        design=design,
        following=peer_slopes,
        closest_peers=closest_peers,
        mean_bias=mean_bias,
        standardisers=standardisers,
        detector_names=detectors.names,
        tails=thresholds.tails,
        fusion_weights=thresholds.fusion_weights,
        false_alert_curve=thresholds.false_alert_curve,
        caps=thresholds.caps,
        slow_trend=slow_trend,
    )


def _fit_seasons(
    observed: Floats, fault_free: Bools, timing: ReferenceTiming
) -> tuple[SeasonalProfile, Floats, Floats]:
    """Returns the profile, each window's cross-fitted shares, and the rows behind each histogram."""
    counts = observed * fault_free[..., None]
    exposure = counts.sum(axis=-1, keepdims=True)
    profile = fit_profile(counts, exposure, timing.slots, timing.yearly)
    return profile, cross_fit(counts, exposure, timing.slots, timing.folds, timing.yearly), exposure


def _gaps_to_previous(
    previous: PreviousAnchor, profile: SeasonalProfile, signals: Signals, cohorts: int
) -> tuple[Floats, Floats]:
    """Splits the gap from the warm-up windows' mean shares to the previous anchor's in two parts.

    The first is added before the scales are fitted, which then learn it as usual. The second belongs to
    drifting signals and is added afterwards, so that it still counts as drift.
    """
    previous_shares = widen(previous.anchor.profile.mean, cohorts)
    comparable = previous_shares.any(axis=-1) & ~signals.is_discrepancy
    gap = (previous_shares - profile.mean) * comparable[..., None]
    chi_square = (gap**2 / (previous_shares + tuning.LASTING_GAP_SHARE_FLOOR)).sum(axis=-1)
    lasting_gap = gap * ((chi_square > tuning.MIN_LASTING_GAP) & previous.drifting)[..., None]
    return gap - lasting_gap, lasting_gap


def _count_scorable_windows(exposure: Floats, folds: list[slice], min_rows: int) -> Floats:
    """Counts each cell's windows once the thin ones are merged. A cell within one fold counts at most 1."""
    rows = exposure[..., 0]
    merged = exposure.copy()
    ThinWindows([]).merge([merged], min_rows)
    windows: Floats = np.maximum((merged[..., 0] > 0).sum(axis=0), rows.any(axis=0)).astype(float)
    folds_with_rows: Ints = np.sum([rows[fold].any(axis=0) for fold in folds], axis=0)
    return np.where(folds_with_rows > 1, windows, np.minimum(windows, 1))


def _fit_envelope(
    model: Model, basis: Basis, cohort_index: CohortIndex, profile: SeasonalProfile, signals: Signals
) -> Floats:
    splits = [cohort_index.members(split) for split in range(max(len(model.cohorts), 1))]
    envelope = fit_envelope(profile.mean, splits, signals)
    if model.version:
        # Releases are the last split. Their mix of the first split is allowed for exactly, but rows may be
        # routed to them by the other splits too.
        envelope[:, -1] = envelope[:, 1:-1].sum(axis=1)
        envelope[:, -1, basis.positions(model.per_release)] = 0
    return envelope


def _fit_mean_bias(comparison: Comparison, totals: Floats) -> Floats:
    """Returns the median, over the windows, of the true mean less the mean that the bins imply."""
    bias = ratio(totals - comparison.signals.implied_totals(comparison.observed), comparison.rows)
    median: Floats = quantile_where(bias, comparison.rows > 0, 0.5)[0]
    return median
