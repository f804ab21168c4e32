"""Scores closed windows for drift. `DriftStage.run` lists the steps."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, pick, ratio, shares, smooth
from daews.checkpoint.component import COHORT, CONTRAST, OTHER, SIGNAL, Axes, Component
from daews.config.schema import Model
from daews.drift import one_sided, tuning
from daews.drift.baseline import ANCHOR, PEERS, DriftBaseline
from daews.drift.calibration.budget import score_at
from daews.drift.calibration.provisional import ProvisionalRule
from daews.drift.calibration.standardiser import Standardiser
from daews.drift.comparison import Comparison
from daews.drift.fusion import anchor_shares
from daews.drift.mean_shift import MeanShiftTest
from daews.drift.multivariate import discrepancy_histogram, feature_means_of
from daews.drift.records import DetectorMemoryRecord, DriftStageRecord
from daews.drift.references.anchor import Anchor, ReleaseMix
from daews.drift.references.local import LocalReference
from daews.drift.references.peers import PeerMovement, compare_with_peers, mirrored_cells
from daews.drift.scorable import (
    eligible_cells,
    explained_by_faults,
    merge_thin_cells,
    unscored_reasons,
    with_releases_reconstructed,
)
from daews.drift.signals import SignalKind, Signals
from daews.drift.slow_trend import SlowTrend
from daews.drift.step import DriftStep, ReferenceScores
from daews.drift.thin_windows import ThinWindows
from daews.windows.baseline import WindowBaseline
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows
from daews.windows.lateness import Lateness
from daews.windows.pauses import Exemptions
from daews.windows.summaries.summary import Summary

_CHANCE_SCORE = 0.5  # the mean of a detector's calibrated score on stable data


@dataclass
class DetectorMemory(Component, record=DetectorMemoryRecord):
    """The state of one sequential detector, as [reference, the detector's own slot, cohort, contrast]."""

    values: Annotated[Floats, Axes(OTHER, OTHER, COHORT, CONTRAST)]


@dataclass
class DriftStage(Component, record=DriftStageRecord):
    """What the drift stage keeps between windows. Its own arrays are exponentially weighted means."""

    thin_windows: ThinWindows
    local: LocalReference
    memories: list[DetectorMemory]  # one for each sequential detector
    trends: Annotated[Floats, Axes(OTHER, COHORT, CONTRAST)]  # of the standardised contrasts, by reference
    mean_scores: Annotated[Floats, Axes(COHORT, SIGNAL, empty=_CHANCE_SCORE)]  # of each detector's score
    smoothed: Annotated[Floats, Axes(COHORT, SIGNAL)]  # of the fused score
    shift: Annotated[Floats, Axes(COHORT, SIGNAL)]  # of the mean's shift, in standard deviations
    correlation_gaps: Annotated[Floats, Axes(COHORT)]  # of the squared gap, for each pair of columns
    provisional: ProvisionalRule  # used only while the calibration is provisional
    mean_shift: MeanShiftTest  # used only with a brief reference
    slow_trend: SlowTrend  # used only with a yearly cycle

    @classmethod
    def start(cls, drift: DriftBaseline) -> Self:
        """Returns the state before any window, which has no cohorts yet."""
        signals = drift.anchor.signals
        references = len(drift.standardisers)
        contrasts = len(drift.design.names)
        pairs = drift.probes[0].mean.shape[1] if signals.joint.any() else 0
        return cls(
            thin_windows=ThinWindows([]),
            local=LocalReference.empty(signals),
            memories=[
                DetectorMemory(np.zeros((references, detector.memory_size, 0, contrasts), np.float32))
                for detector in drift.detectors.sequential
            ],
            trends=np.zeros((references, 0, contrasts), np.float32),
            mean_scores=np.zeros((0, len(signals), len(drift.detector_names)), np.float32),
            smoothed=np.zeros((0, len(signals))),
            shift=np.zeros((0, len(signals))),
            correlation_gaps=np.zeros((0, pairs), np.float32),
            provisional=ProvisionalRule.empty(signals),
            mean_shift=MeanShiftTest.empty(signals),
            slow_trend=SlowTrend.empty(signals),
        )

    def clear_evidence(self, cells: Bools, drift: DriftBaseline) -> None:
        """Forgets the evidence of drift in these cells, [cohort, signal]. The local reference stays."""
        self.resize(len(cells))
        contrasts = cells[:, drift.design.signal_of]
        self.trends[:, contrasts] = 0
        for memory in self.memories:
            memory.values[:, :, contrasts] = 0
        self.mean_scores[cells] = _CHANCE_SCORE
        self.smoothed[cells] = 0
        self.shift[cells] = 0
        self.provisional.clear_evidence(cells)
        self.mean_shift.clear_evidence(cells)
        self.slow_trend.clear_evidence(cells)
        self.thin_windows.discard(cells)

    def forget_dependence(self, drift: DriftBaseline) -> None:
        """Forgets the recent gaps in dependence, because the pairs of columns have changed."""
        self.correlation_gaps = self.start(drift).correlation_gaps

    def run(
        self,
        model: Model,
        baseline: WindowBaseline,
        drift: DriftBaseline,
        cohort_index: CohortIndex,
        windows: Windows,
        summary: Summary,
        fault_reach: Floats,
        exemptions: Exemptions,
        late: Lateness,
        release_mix: ReleaseMix | None = None,
    ) -> DriftStep:
        """Scores the windows in order, and updates the state."""
        rises_only = one_sided.is_one_sided(model, drift.design)
        anchor = drift.anchor
        sources = anchor.sources(len(cohort_index))
        standardisers = [standardiser.for_cohorts(sources) for standardiser in drift.standardisers]
        self.resize(len(cohort_index))

        # 1. Make a histogram of every signal, the multivariate ones included.
        feature_means = feature_means_of(baseline.basis, summary)
        squared_gaps = [
            reference_means[sources].squared_gaps(means)
            for reference_means, means in zip(drift.probes, feature_means, strict=True)
        ]
        discrepancies = list(map(discrepancy_histogram, squared_gaps, feature_means))
        observed = anchor.signals.histograms(summary, discrepancies)

        # 2. Put beside each the counts that the anchor expects at that time of day and week.
        usual = anchor.profile.at(baseline.calendar.slots(windows), len(windows))
        _drop_retired_from_mix(usual, anchor.signals, exemptions.retired)
        all_cells = anchor.compare(observed, usual, cohort_index, release_mix)
        all_cells = _adjusted_for_late_rows(all_cells, late, baseline, anchor, windows)

        # 3. Keep the cells that can be scored.
        fault_free = _fault_free_cells(all_cells, fault_reach, exemptions, late, drift, standardisers[ANCHOR])
        has_scale = standardisers[ANCHOR].usable
        eligible = with_releases_reconstructed(fault_free & has_scale, anchor.signals, cohort_index)
        cells = eligible_cells(anchor, all_cells, summary, eligible, cohort_index, model.min_rows, late)
        drift.closest_peers.add_to(cells.peers, cells.comparison.residual)
        comparison, totals, peers = merge_thin_cells(cells, self.thin_windows, model.min_rows)
        scored = comparison.rows > 0

        # 4. Run the detectors against each reference.
        against_anchor, local_distances = self._detect_against_anchor(
            model, drift, comparison, standardisers[ANCHOR]
        )
        per_reference = [against_anchor]
        if len(standardisers) > PEERS:
            per_reference.append(
                self._detect_against_peers(drift, cohort_index, comparison, peers, standardisers[PEERS])
            )
        shifts = _mean_shifts(comparison, totals, drift.mean_bias[sources])
        if rises_only:
            _drop_evidence_of_falls(per_reference, shifts, drift, standardisers)

        # 5. Fuse their evidence, and put it on the scale of the false-alert budget.
        limits = drift.mean_shift.for_cohorts(sources) if drift.mean_shift else None
        if limits:  # an undersampled column leaves the reference's histogram without any change
            for found, undersampled in zip(per_reference, limits.undersampled, strict=False):
                found.evidence[:, undersampled] = 0
        evidence = np.max([found.evidence for found in per_reference], axis=0)
        fused = drift.fusion_weights.fuse(evidence)
        scores = drift.false_alert_curve.score(fused)
        # With a yearly cycle, a small change that lasts for months is enough by itself.
        slow_scores = self.slow_trend.scores(drift.slow_trend, sources, against_anchor, drift.design)
        is_slow_trend = slow_scores > np.maximum(scores, score_at(tuning.WEAK_RATE))
        scores = np.maximum(scores, slow_scores)

        # 6. Estimate the effect size.
        reference = np.where(is_slow_trend, ANCHOR, _reference_to_report(per_reference, drift, sources))
        trend = pick(np.stack([found.leading_trend for found in per_reference], axis=-1), reference)
        effect = pick(np.stack([found.effect for found in per_reference], axis=-1), reference)
        effect = self._with_mean_shift(effect, shifts, scored)
        size = np.maximum(np.abs(effect), _effect_of_psi(against_anchor, drift, standardisers[ANCHOR]))

        # 7. While the variation between windows is unknown, a level also needs a large PSI.
        if baseline.calibration == "provisional":
            reference_rows = standardisers[ANCHOR].distances.rows[..., 0] * baseline.windows
            psi = self.provisional.lasting_psi(comparison, reference_rows, model)
            size = np.where(psi > tuning.LARGE_PSI, size, 0)
            below_any_level = drift.false_alert_curve.off / 2
            scores = np.where(psi > tuning.SMALL_PSI, scores, np.minimum(scores, below_any_level))

        # 8. With a brief reference, a large shift of the mean or far more noise is enough by itself.
        shifted = np.zeros_like(scored)
        if limits:
            shift_scores = self.mean_shift.scores(limits, shifts, comparison, summary)
            if rises_only:
                shift_scores = shift_scores * (shifts > 0)
            shifted = shift_scores > score_at(tuning.EMERGING_RATE)
            scores = np.maximum(scores, shift_scores)
            size = np.where(shifted, np.maximum(size, np.abs(shifts)), size)
        if rises_only:  # this also keeps the encoders from raising an alert for a fall
            effects = against_anchor.trend * standardisers[ANCHOR].contrasts.unit
            rises = one_sided.largest_rise(effects, drift.design)
            size = size * (((shifts > 0) | (rises > 0)) & ~one_sided.traded_off(model, rises, anchor.signals))

        # 9. Smooth the scores, and count the detectors' votes.
        smoothed = smooth(scores, scored, self.smoothed, model.persistence.smoothing)
        self.smoothed = smoothed[-1]
        mean_scores = smooth(-np.expm1(-evidence), scored[..., None], self.mean_scores, tuning.TREND_MEMORY)
        self.mean_scores = mean_scores[-1]
        agreement, agreed = drift.fusion_weights.agreement(mean_scores)

        return DriftStep(
            detectors=drift.detectors,
            by_reference=per_reference,
            totals=totals,
            reasons=unscored_reasons(
                scored, all_cells, summary, fault_free, anchor.windows[sources], has_scale
            ),
            deviations=_ks_deviations(per_reference, local_distances, drift),
            evidence=evidence,
            fused=fused,
            scores=scores,
            smoothed=smoothed,
            reference=reference,
            trend=trend,
            effect=effect,
            size=size,
            agreement=agreement,
            agreed=agreed | shifted | is_slow_trend,
            uncertainty=_uncertainty(trend, baseline.windows),
            feature_means=feature_means,
            dependence_gaps=self._dependence_gaps(baseline, squared_gaps, summary.rows.shape),
        )

    def _detect_against_anchor(
        self, model: Model, drift: DriftBaseline, comparison: Comparison, standardiser: Standardiser
    ) -> tuple[ReferenceScores, Floats]:
        """Runs each detector against `eta * anchor + (1 - eta) * local reference`, with its own eta.

        The result holds the comparison with, and the distances from, the anchor alone. The distances from
        the local reference are returned beside it.
        """
        detectors = drift.detectors
        distance_etas, sequential_etas = np.split(anchor_shares(model, detectors), [len(detectors.distances)])
        against_local = comparison.with_reference_moved(self.local.change)
        anchor_distances = detectors.measure(comparison)
        local_distances = detectors.measure(against_local)
        blended_distances = local_distances + distance_etas * (anchor_distances - local_distances)
        local_to_anchor = comparison.expected - against_local.expected
        blends = {
            eta: replace(comparison, expected=against_local.expected + eta * local_to_anchor)
            for eta in set(sequential_etas)
        }
        blended_comparisons = [blends[eta] for eta in sequential_etas]
        found = self._detect(ANCHOR, blended_comparisons, blended_distances, drift, standardiser)
        return replace(found, comparison=comparison, distances=anchor_distances), local_distances

    def _detect_against_peers(
        self,
        drift: DriftBaseline,
        cohort_index: CohortIndex,
        comparison: Comparison,
        peers: PeerMovement,
        standardiser: Standardiser,
    ) -> ReferenceScores:
        splits = drift.anchor.peers(cohort_index)
        slopes = drift.following[drift.anchor.sources(len(cohort_index))]
        usable_peers = peers._replace(known=peers.known & standardiser.usable)
        against_peers = compare_with_peers(comparison, usable_peers, slopes)
        comparisons = [against_peers] * len(drift.detectors.sequential)
        found = self._detect(PEERS, comparisons, drift.detectors.measure(against_peers), drift, standardiser)
        fused = drift.fusion_weights.fuse(found.evidence)
        unusual = fused > drift.false_alert_curve.evidence(tuning.OFF_RATE)
        # A thin cell that waits for rows has no evidence, but its trend stands.
        unusual |= (against_peers.rows == 0) & (np.abs(found.leading_trend) > tuning.MIN_DEPARTED_TREND)
        effects = found.trend * standardiser.contrasts.unit
        mirrored = mirrored_cells(found.trend, found.leader, unusual, splits)
        found.evidence[mirrored | drift.closest_peers.mirrored(effects, found.leader)] = 0
        return found

    def _detect(
        self,
        reference: int,
        comparisons: list[Comparison],
        distances: Floats,
        drift: DriftBaseline,
        standardiser: Standardiser,
    ) -> ReferenceScores:
        """Standardises the statistics, advances the sequential detectors, and turns both into evidence.

        `comparisons` has one entry for each sequential detector. The first gives the trend and the effect.
        """
        design, rows = drift.design, comparisons[0].rows
        contrast_rows = rows[..., design.signal_of]
        known = contrast_rows > 0

        scores_by_detector, statistics_by_contrast = [], []
        previous = None  # detectors with the same `eta` share their comparison
        for detector, comparison, memory, cap in zip(
            drift.detectors.sequential, comparisons, self.memories, drift.caps, strict=True
        ):
            if comparison is not previous:
                contrasts = design.project(comparison.residual, standardiser.weights)
                scores, previous = standardiser.contrasts.standardise(contrasts, contrast_rows), comparison
            scores_by_detector.append(scores)
            statistics_by_contrast.append(
                detector.update(scores, known, memory.values[reference], design, standardiser.pace, cap)
            )
        sequential_statistics = [design.strongest(statistic) for statistic in statistics_by_contrast]

        standardised_distances = standardiser.distances.standardise(distances, rows[..., None])
        statistics = [*np.moveaxis(standardised_distances, -1, 0), *sequential_statistics]
        evidence = np.stack(
            [tail(statistic) for tail, statistic in zip(drift.tails, statistics, strict=True)], axis=-1
        )
        evidence *= (rows > 0)[..., None]

        trend = smooth(scores_by_detector[0], known, self.trends[reference], tuning.TREND_MEMORY)
        self.trends[reference] = trend[-1]
        leader = design.leader(statistics_by_contrast[0] + tuning.LEADER_TREND_WEIGHT * np.abs(trend))
        return ReferenceScores(
            comparison=comparisons[0],
            distances=distances,
            evidence=evidence,
            scores=scores_by_detector[0],
            trend=trend,
            leader=leader,
            effect=np.take_along_axis(trend * standardiser.contrasts.unit, leader, -1),
            sequential_statistics=np.stack(sequential_statistics, axis=-1),
        )

    def _with_mean_shift(self, effect: Floats, shifts: Floats, scored: Bools) -> Floats:
        """Replaces a large effect by the standardised shift of the mean, where that is larger.

        A contrast of bins saturates once the values leave the reference's range, but the mean does not.
        """
        shift = smooth(shifts, scored, self.shift, tuning.TREND_MEMORY)
        self.shift = shift[-1]
        saturated = (np.abs(effect) > tuning.SATURATING_EFFECT) & (np.abs(shift) > np.abs(effect))
        return np.where(saturated, shift, effect)

    def _dependence_gaps(
        self, baseline: WindowBaseline, squared_gaps: list[Floats], shape: tuple[int, ...]
    ) -> Floats:
        """Smooths the terms of the dependence signal, from which an episode names the columns."""
        if not baseline.basis.joint:
            return np.zeros((*shape, 0))
        gaps = squared_gaps[0]
        smoothed = smooth(
            gaps, any_along(gaps > 0, -1)[..., None], self.correlation_gaps, tuning.TREND_MEMORY
        )
        self.correlation_gaps = smoothed[-1]
        return smoothed


def _drop_evidence_of_falls(
    per_reference: list[ReferenceScores],
    shifts: Floats,
    drift: DriftBaseline,
    standardisers: list[Standardiser],
) -> None:
    """Changes the evidence in place. A distance has no sign, and peers that improve leave a cohort behind."""
    for found in per_reference:
        distances = found.evidence[..., : len(drift.detectors.distances)]
        # The bins understate a few very high values, but the mean does not.
        distances *= (one_sided.has_risen(found.comparison) | (shifts > 0))[..., None]
    if len(per_reference) > PEERS:
        own, against_peers = (
            one_sided.largest_rise(found.trend * standardiser.contrasts.unit, drift.design)
            for found, standardiser in zip(per_reference, standardisers, strict=True)
        )
        per_reference[PEERS].evidence[own < tuning.MIN_OWN_SHARE_OF_RISE * np.abs(against_peers)] = 0


def _mean_shifts(comparison: Comparison, totals: Floats, mean_bias: Floats) -> Floats:
    """Returns each window's mean less the anchor's, in standard deviations. It is 0 for all but numbers."""
    signals = comparison.signals
    mean_gap = ratio(totals - signals.implied_totals(comparison.expected), comparison.rows) - mean_bias
    shifts: Floats = ratio(mean_gap, signals.deviations) * (signals.sorts == SignalKind.COLUMN)
    return shifts


def _drop_retired_from_mix(usual: Floats, signals: Signals, retired: Bools) -> None:
    """Changes `usual` in place. The other cohorts' shares grow when one retires, and that is not drift."""
    if not retired.any():
        return
    for position in np.flatnonzero(signals.sorts == SignalKind.MIX):
        cohorts = list(signals.each[position].cohorts)
        usual[:, 0, position, : len(cohorts)] *= ~retired[:, cohorts]


def _adjusted_for_late_rows(
    comparison: Comparison, late: Lateness, baseline: WindowBaseline, anchor: Anchor, windows: Windows
) -> Comparison:
    """Compares late rows with what the anchor expects at their own time of day and week."""
    signals = comparison.signals
    if late.mix_distorted.any():
        # Late rows distort the mix of cohorts, so that signal is given no residual.
        distorted = late.mix_distorted[:, None, None, None] & (signals.sorts == SignalKind.MIX)[:, None]
        comparison = replace(
            comparison, expected=np.where(distorted, comparison.observed, comparison.expected)
        )
    if not len(late.late_rows):
        return comparison
    expected = comparison.expected
    seasonal_change = late.seasonal_correction(
        anchor.profile, baseline, windows, anchor.sources(expected.shape[1])
    )
    adjusted = shares(np.maximum(shares(expected) + seasonal_change, 0)) * comparison.rows[..., None]
    applies = expected.any(axis=-1) & signals.additive & (late.rows > 0)[..., None]
    return replace(comparison, expected=np.where(applies[..., None], adjusted, expected))


def _fault_free_cells(
    all_cells: Comparison,
    fault_reach: Floats,
    exemptions: Exemptions,
    late: Lateness,
    drift: DriftBaseline,
    standardiser: Standardiser,
) -> Bools:
    """Returns the cells that no fault, pause or lateness keeps from being scored."""
    signals = drift.anchor.signals
    ks_scale = standardiser.distance_scale(drift.detectors.position("ks"))
    excluded_columns = explained_by_faults(all_cells, fault_reach, ks_scale) | exemptions.drift[..., None]
    cells = signals.fault_free(~excluded_columns)
    # The reference does not show how the columns of a new cohort depend on each other.
    cells[:, drift.anchor.pooled(cells.shape[1])] &= ~(signals.joint | signals.is_discrepancy)
    cells[late.mix_unknown] &= signals.sorts != SignalKind.MIX
    return cells


def _reference_to_report(per_reference: list[ReferenceScores], drift: DriftBaseline, sources: Ints) -> Ints:
    """Returns, for each cell, the reference against which the fused evidence is strongest."""
    trend_sizes = np.abs(np.stack([found.leading_trend for found in per_reference], axis=-1))
    fused = np.stack([drift.fusion_weights.fuse(found.evidence) for found in per_reference], axis=-1)

    # If nearly all cohorts have left the anchor, one that hardly follows its peers only seems to stand out.
    from_anchor = trend_sizes[..., ANCHOR]
    largest = from_anchor[:, 1:].max(axis=1, keepdims=True, initial=0)
    departed = from_anchor > np.maximum(largest * tuning.DEPARTED_SHARE_OF_LARGEST, tuning.MIN_DEPARTED_TREND)
    scored_cohorts = (per_reference[ANCHOR].comparison.rows > 0).sum(axis=1, keepdims=True)
    nearly_all_departed = departed.sum(axis=1, keepdims=True) > tuning.NEARLY_ALL_COHORTS * scored_cohorts
    hardly_follows = drift.following[sources] < tuning.MIN_FOLLOWING_SLOPE
    fused[..., PEERS:] *= ~(nearly_all_departed & hardly_follows)[..., None]

    reference: Ints = np.argmax(fused + tuning.REFERENCE_TREND_WEIGHT * trend_sizes, axis=-1)
    return reference


def _effect_of_psi(
    against_anchor: ReferenceScores, drift: DriftBaseline, standardiser: Standardiser
) -> Floats:
    """Returns the root of the PSI beyond its usual value.

    That is about the shift, in standard deviations, that would give this PSI, whatever the change's shape.
    """
    psi = drift.detectors.position("psi")
    excess = against_anchor.distances[..., psi] ** 2 - standardiser.distance_scale(psi).centre ** 2
    return np.sqrt(np.maximum(excess, 0))


def _ks_deviations(
    per_reference: list[ReferenceScores], local_distances: Floats, drift: DriftBaseline
) -> Floats:
    """Stacks the KS distances from the anchor, the local reference and the peers (NaN without peers)."""
    ks = drift.detectors.position("ks")
    from_anchor = per_reference[ANCHOR].distances[..., ks]
    from_peers = np.full(from_anchor.shape, np.nan)
    if len(per_reference) > PEERS:
        peers = per_reference[PEERS]
        from_peers[:] = np.where(peers.comparison.rows > 0, peers.distances[..., ks], np.nan)
    return np.stack([from_anchor, local_distances[..., ks], from_peers], axis=-1)


def _uncertainty(trend: Floats, reference_windows: int) -> Floats:
    """Returns e / (e + |trend|), where e is the standard error of the trend and the reference's mean."""
    trend_variance = (1 - tuning.TREND_MEMORY) / (1 + tuning.TREND_MEMORY)
    standard_error = np.sqrt(trend_variance + 1 / reference_windows)
    uncertainty: Floats = standard_error / (standard_error + np.abs(trend))
    return uncertainty
