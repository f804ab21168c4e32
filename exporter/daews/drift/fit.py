"""Learns the drift stage's baseline from the summaries of reference windows. `fit_drift` lists the steps."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from daews.arrays import Bools, Floats, Ints, concatenated, quantile_where, ratio, shares, widen
from daews.config.schema import Model
from daews.drift import one_sided, tuning
from daews.drift.baseline import ANCHOR, DriftBaseline
from daews.drift.calibration.stable_block import StableBlock
from daews.drift.calibration.standardiser import Standardiser, fit_standardiser
from daews.drift.calibration.thresholds import calibrate_thresholds
from daews.drift.comparison import Comparison
from daews.drift.contrasts import ContrastDesign, design_contrasts
from daews.drift.detectors.registry import detector_set
from daews.drift.multivariate import fit_discrepancies
from daews.drift.references.anchor import Anchor, AnchorBlock, cohorts_with_anchor, fit_envelope
from daews.drift.references.peers import (
    ClosestPeers,
    compare_with_peers,
    cross_fit_closest_peers,
    fit_peer_slopes,
)
from daews.drift.scorable import eligible_cells, merge_thin_cells
from daews.drift.signals import Signals
from daews.drift.slow_trend import SlowTrendLimits, fit_slow_trend_limits
from daews.drift.thin_windows import ThinWindows
from daews.ingest.array_spool import ArraySpool
from daews.windows.cohorts import CohortIndex
from daews.windows.seasonality import (
    SeasonalProfile,
    YearlyCycle,
    cross_fit,
    cycles_within_limit,
    fit_profile,
)
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.blocks import column_blocks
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


@dataclass(frozen=True)
class _FittedBlock:
    """What is learned of a block of signals. DriftBaseline explains the fields."""

    profile: SeasonalProfile
    envelope: Floats
    following: Floats
    closest_peers: ClosestPeers
    mean_bias: Floats
    standardisers: tuple[Standardiser, ...]
    slow_trend: Floats | None
    has_peers: bool
    stable: StableBlock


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
    window will. Signals share only the thresholds, so all else is fitted to a block of them at a time.
    """
    probes, discrepancies = fit_discrepancies(basis, summary, timing.folds)
    cycles = cycles_within_limit(timing.slots, len(cohort_index) * len(signals) * signals.width)
    fitter = _BlockFitter(
        model,
        cohort_index,
        summary,
        signals,
        dict(zip(np.flatnonzero(signals.is_discrepancy).tolist(), discrepancies, strict=True)),
        fault_free,
        np.isin(np.arange(len(signals)), basis.positions(model.per_release)),
        replace(timing, slots=list(compress(timing.slots, cycles))),
        previous,
        ArraySpool(),
    )
    blocks = column_blocks(len(signals), summary.counts.shape)
    windows = concatenated([fitter.scorable_windows(block) for block in blocks], axis=1)
    fitted = [fitter.fit(block, windows) for block in blocks]

    # Last, find by a block bootstrap of the held-out scores the thresholds that keep the budget.
    detectors, stable = detector_set(model.detector_names), [each.stable for each in fitted]
    references = 1 + any(each.has_peers for each in fitted)
    thresholds = calibrate_thresholds(model, detectors, stable, references, timing.blocks, budget)

    slow_trend = None
    if timing.yearly:
        limits = [each.slow_trend for each in fitted if each.slow_trend is not None]
        slow_trend = SlowTrendLimits(concatenated(limits, axis=1), timing.yearly.windows_in_a_month)
    profile = SeasonalProfile.of_blocks([each.profile for each in fitted]).with_cycles(timing.slots, cycles)
    return DriftBaseline(
        anchor=Anchor(signals, profile, concatenated([each.envelope for each in fitted], axis=2), windows),
        probes=probes,
        design=one_sided.with_sides_for(model, ContrastDesign.of_blocks([block.design for block in stable])),
        following=concatenated([each.following for each in fitted], axis=1),
        closest_peers=concatenated([each.closest_peers for each in fitted], axis=1),
        mean_bias=concatenated([each.mean_bias for each in fitted], axis=1),
        standardisers=tuple(
            Standardiser.of_blocks([each.standardisers[reference] for each in fitted])
            for reference in range(references)
        ),
        detector_names=detectors.names,
        tails=thresholds.tails,
        fusion_weights=thresholds.fusion_weights,
        false_alert_curve=thresholds.false_alert_curve,
        caps=thresholds.caps,
        slow_trend=slow_trend,
    )


@dataclass(frozen=True)
class _BlockFitter:
    model: Model
    cohort_index: CohortIndex
    summary: Summary
    signals: Signals
    discrepancies: dict[int, Floats]  # by the position of their signal
    fault_free: Bools
    per_release: Bools  # [signal]
    timing: ReferenceTiming
    previous: PreviousAnchor | None
    spool: ArraySpool

    def scorable_windows(self, block: slice) -> Floats:
        rows = self._histograms(block).sum(axis=-1) * self.fault_free[..., block]
        return _count_scorable_windows(rows[..., None], self.timing.folds, self.model.min_rows)

    def fit(self, block: slice, windows: Floats) -> _FittedBlock:
        """`windows` has the scorable windows of all signals."""
        model, cohort_index, timing = self.model, self.cohort_index, self.timing
        signals, fault_free = self.signals.block(block), self.fault_free[..., block]

        # 1. Make a histogram of every signal, the multivariate ones included.
        observed = self._histograms(block)

        # 2. Fit the anchor's seasonal profile, and each window's expected shares without its own fold.
        yearly = timing.yearly and timing.yearly._replace(applies=timing.yearly.applies[block])
        profile, usual = _fit_seasons(observed, fault_free, replace(timing, yearly=yearly))
        lasting_gap = np.zeros_like(profile.mean)
        if self.previous:
            previous = PreviousAnchor(self.previous.anchor.block(block), self.previous.drifting[block])
            learned_gap, lasting_gap = _gaps_to_previous(previous, profile, signals, len(cohort_index))
            profile = SeasonalProfile(profile.mean + learned_gap, profile.effects)
            usual = np.maximum(usual + learned_gap, 0)
        envelope = _fit_envelope(model, self.per_release[block], cohort_index, profile, signals)
        anchor = AnchorBlock(signals, profile, envelope, windows[:, block], cohorts_with_anchor(windows))

        # 3. Compare the reference's windows with that anchor.
        all_cells = anchor.compare(observed, usual, cohort_index)
        del observed, usual
        summary = self.summary.of_columns(block, ("totals",))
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
        if any(len(members) > tuning.MIN_PEERS for members in splits):  # some block may then have peers
            comparison = compare_with_peers(comparison, peers, peer_slopes)
            fitted.append(
                fit_standardiser(comparison, detectors, design, templates, timing.folds, timing.budget)
            )
        standardisers, held_out = zip(*fitted, strict=True)
        paces = [standardiser.pace for standardiser in standardisers]
        return _FittedBlock(
            SeasonalProfile(profile.mean + lasting_gap, profile.effects),
            envelope,
            peer_slopes,
            closest_peers,
            mean_bias,
            standardisers,
            fit_slow_trend_limits(held_out[ANCHOR], design, signals, timing.folds) if yearly else None,
            bool(peers.known.any()),
            StableBlock.of(list(held_out), paces, design, detectors, self.spool),
        )

    def _histograms(self, block: slice) -> Floats:
        discrepancies = [each for at, each in self.discrepancies.items() if block.start <= at < block.stop]
        return self.signals.block(block).histograms(
            self.summary.of_columns(block, ("counts",)), discrepancies
        )


def _fit_seasons(
    observed: Floats, fault_free: Bools, timing: ReferenceTiming
) -> tuple[SeasonalProfile, Floats]:
    """Returns the profile, and each window's cross-fitted shares."""
    counts = observed * fault_free[..., None]
    exposure = counts.sum(axis=-1, keepdims=True)
    profile = fit_profile(counts, exposure, timing.slots, timing.yearly)
    return profile, cross_fit(counts, exposure, timing.slots, timing.folds, timing.yearly)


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
    model: Model, per_release: Bools, cohort_index: CohortIndex, profile: SeasonalProfile, signals: Signals
) -> Floats:
    splits = [cohort_index.members(split) for split in range(max(len(model.cohorts), 1))]
    envelope = fit_envelope(profile.mean, splits, signals)
    if model.version:
        # Releases are the last split. Their mix of the first split is allowed for exactly, but rows may be
        # routed to them by the other splits too.
        envelope[:, -1] = envelope[:, 1:-1].sum(axis=1)
        envelope[:, -1, per_release] = 0
    return envelope


def _fit_mean_bias(comparison: Comparison, totals: Floats) -> Floats:
    """Returns the median, over the windows, of the true mean less the mean that the bins imply."""
    bias = ratio(totals - comparison.signals.implied_totals(comparison.observed), comparison.rows)
    median: Floats = quantile_where(bias, comparison.rows > 0, 0.5)[0]
    return median
