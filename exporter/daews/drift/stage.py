"""Runs the detectors, the calibration and the fusion on closed windows."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, pick, ratio, shares, smooth
from daews.checkpoint.component import COHORT, CONTRAST, OTHER, SIGNAL, Axes, Component
from daews.config.schema import Model
from daews.drift.anchor import FEWEST_WINDOWS, Anchor, ReleaseMix
from daews.drift.baseline import ANCHOR, PEERS, DriftBaseline
from daews.drift.calibration.budget import OFF_RATE
from daews.drift.calibration.provisional import LARGE_PSI, SMALL_PSI, ProvisionalRule
from daews.drift.calibration.standardiser import Standardiser
from daews.drift.comparison import Comparison
from daews.drift.detectors.distances import kolmogorov_smirnov
from daews.drift.detectors.registry import DetectorSet
from daews.drift.fusion import etas
from daews.drift.multivariate import FeatureMeans, excess, probes
from daews.drift.peer_echoes import echoes
from daews.drift.records import DetectorMemoryRecord, DriftStageRecord
from daews.drift.references import LocalReference, ThinWindows, against_peers, moved_by, peer_residuals
from daews.drift.signals import SignalKind, Signals
from daews.quality.fault_reach import NO_FAULT
from daews.windows.baseline import WindowBaseline
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows
from daews.windows.lateness import Lateness
from daews.windows.pauses import Exemptions
from daews.windows.summaries.summary import Summary

_NEARLY_ALL = 0.8
_FOLLOWS = 0.25  # of the peers' movement
_TREND_MEMORY = 0.8
_TREND_VARIANCE = (1 - _TREND_MEMORY) / (1 + _TREND_MEMORY)


class Unscored(IntEnum):
    SCORED = 0
    NO_ROWS = 1
    THIN = 2
    NEW_RELEASE = 3
    FAULT = 4
    NO_VALUES = 5
    THIN_REFERENCE = 6
    EMPTY_REFERENCE = 7
    NO_REFERENCE = 8


@dataclass(frozen=True)
class ReferenceScores:
    """The windows as seen against one reference. Arrays are [window, cohort, ...]."""

    comparison: Comparison
    distances: Floats  # raw: [..., signal, distance]
    evidence: Floats  # [..., signal, detector]
    scores: Floats  # standardised: [..., contrast]
    trend: Floats  # their recent mean
    leader: Ints  # [..., signal]: the strongest contrast
    effect: Floats  # its recent size in standard deviations of rows
    accumulated: Floats  # [..., signal, sequential detector]: raw


@dataclass(frozen=True)
class DriftStep:
    """Arrays are [window, cohort, signal] unless they say otherwise."""

    detectors: DetectorSet
    views: list[ReferenceScores]
    totals: Floats
    reasons: Ints
    deviations: Floats  # [..., anchor, local or peers]
    evidence: Floats  # [..., detector]
    fused: Floats
    scores: Floats
    smoothed: Floats
    reference: Ints  # the one that shows the most
    trend: Floats  # signed, of the strongest contrast
    effect: Floats
    size: Floats  # unsigned, and also of changes of shape; 0 where it may not pass level 1
    agreement: Floats
    agreed: Bools
    uncertainty: Floats
    probes: list[FeatureMeans]
    blame: Floats  # [window, cohort, product]: recent squared gaps in dependence

    @property
    def scored(self) -> Bools:
        return np.equal(self.reasons, Unscored.SCORED)


@dataclass
class DetectorMemory(Component, record=DetectorMemoryRecord):
    values: Annotated[
        Floats, Axes(OTHER, OTHER, COHORT, CONTRAST)
    ]  # by reference, then by the detector's own use


@dataclass
class DriftStage(Component, record=DriftStageRecord):
    """What the drift stage keeps between windows. An axis before the cohort is the reference."""

    thin_windows: ThinWindows
    local: LocalReference
    memories: list[DetectorMemory]  # of each sequential detector
    trends: Annotated[Floats, Axes(OTHER, COHORT, CONTRAST)]
    mean_scores: Annotated[Floats, Axes(COHORT, SIGNAL, empty=0.5)]
    smoothed: Annotated[Floats, Axes(COHORT, SIGNAL)]
    shift: Annotated[Floats, Axes(COHORT, SIGNAL)]
    blame: Annotated[Floats, Axes(COHORT)]
    provisional: ProvisionalRule  # used while calibration is provisional

    @classmethod
    def start(cls, drift: DriftBaseline) -> Self:
        def none(*shape: int) -> Floats:
            return np.zeros(shape, np.float32)

        signals, references, contrasts = (
            drift.anchor.signals,
            len(drift.standardisers),
            len(drift.design.names),
        )
        products = drift.probes[0].mean.shape[1] if signals.joint.any() else 0
        return cls(
            ThinWindows([]),
            LocalReference.empty(signals),
            [
                DetectorMemory(none(references, each.memory_size, 0, contrasts))
                for each in drift.detectors.sequential
            ],
            none(references, 0, contrasts),
            none(0, len(signals), len(drift.detector_names)),
            np.zeros((0, len(signals))),
            np.zeros((0, len(signals))),
            none(0, products),
            ProvisionalRule.empty(signals),
        )

    def clear_evidence(self, cells: Bools, drift: DriftBaseline) -> None:
        """Forgets what speaks for drift in these cells, [cohort, signal]. The local reference stays."""
        self.resize(len(cells))
        contrasts = cells[:, drift.design.signal_of]
        self.trends[:, contrasts] = 0
        for memory in self.memories:
            memory.values[:, :, contrasts] = 0
        self.mean_scores[cells] = 0.5
        self.smoothed[cells] = self.shift[cells] = 0
        self.provisional.clear_evidence(cells)
        self.thin_windows.discard(cells)

    def run(
        self,
        model: Model,
        baseline: WindowBaseline,
        drift: DriftBaseline,
        cohort_index: CohortIndex,
        windows: Windows,
        summary: Summary,
        reach: Floats,
        exemptions: Exemptions,
        late: Lateness,
        blend: ReleaseMix | None = None,
    ) -> DriftStep:
        anchor, cohorts = drift.anchor, len(cohort_index)
        sources = anchor.sources(cohorts)
        standardisers = [standardiser.of(sources) for standardiser in drift.standardisers]
        self.resize(cohorts)

        probed = probes(baseline.basis, summary)
        squares = [usual[sources].squares(probe) for usual, probe in zip(drift.probes, probed, strict=True)]
        usual = anchor.profile.at(baseline.calendar.slots(windows), len(windows))
        _leave_out_of_mix(usual, anchor.signals, exemptions.retired)
        whole = anchor.compare(
            anchor.signals.histograms(summary, list(map(excess, squares, probed))), usual, cohort_index, blend
        )
        whole = _at_the_rows_own_times(whole, late, baseline, anchor, windows)
        sound = anchor.signals.sound(
            ~(_explained(whole, reach, drift, standardisers[ANCHOR]) | exemptions.drift[..., None])
        )
        # How the columns of a new cohort relate is unknown.
        sound[:, anchor.pooled(cohorts)] &= ~(anchor.signals.joint | anchor.signals.probed)
        sound[late.mixed] &= anchor.signals.sorts != SignalKind.MIX
        usable = standardisers[ANCHOR].usable
        own, totals = anchor.scorable(
            whole, summary, sound & usable, cohort_index, self.thin_windows, model.min_rows
        )
        scored = own.rows > 0

        views, deviations = self._views(model, drift, cohort_index, own, standardisers, late)
        evidence = np.max([view.evidence for view in views], axis=0)
        fused = drift.fusion_weights.fuse(evidence)
        scores = drift.false_alert_curve.score(fused)
        reference, trend, effect = _strongest(views, drift, sources)
        effect = self._with_mean_shift(effect, own, totals, drift.mean_bias[sources])
        psi_at = drift.detectors.position("psi")
        # The root of the PSI is about the shift in standard deviations that would give it.
        excess_psi = (
            views[ANCHOR].distances[..., psi_at] ** 2
            - standardisers[ANCHOR].distances.centre[..., psi_at] ** 2
        )
        size = np.maximum(np.abs(effect), np.sqrt(np.maximum(excess_psi, 0)))
        if baseline.calibration == "provisional":
            reference_rows = standardisers[ANCHOR].distances.rows[..., 0] * baseline.windows
            psi = self.provisional.psi(own, reference_rows, model)
            size = np.where(psi > LARGE_PSI, size, 0)
            scores = np.where(psi > SMALL_PSI, scores, np.minimum(scores, drift.false_alert_curve.off / 2))

        mean_scores = smooth(-np.expm1(-evidence), scored[..., None], self.mean_scores, _TREND_MEMORY)
        smoothed = smooth(scores, scored, self.smoothed, model.persistence.smoothing)
        self.mean_scores, self.smoothed = mean_scores[-1], smoothed[-1]
        agreement, agreed = drift.fusion_weights.agreement(mean_scores)
        error = np.sqrt(_TREND_VARIANCE + 1 / baseline.windows)  # the reference errs too
        return DriftStep(
            detectors=drift.detectors,
            views=views,
            totals=totals,
            reasons=_reasons(scored, whole, summary, sound, anchor.windows[sources], usable),
            deviations=deviations,
            evidence=evidence,
            fused=fused,
            scores=scores,
            smoothed=smoothed,
            reference=reference,
            trend=trend,
            effect=effect,
            size=size,
            agreement=agreement,
            agreed=agreed,
            uncertainty=error / (error + np.abs(trend)),
            probes=probed,
            blame=self._blame(baseline, squares, summary.rows.shape),
        )

    def _views(
        self,
        model: Model,
        drift: DriftBaseline,
        cohort_index: CohortIndex,
        own: Comparison,
        standardisers: list[Standardiser],
        late: Lateness,
    ) -> tuple[list[ReferenceScores], Floats]:
        """Against the blend of anchor and local reference, and against peers; and the deviation from each."""
        detectors, local = drift.detectors, moved_by(own, self.local.change)
        ks = detectors.position("ks")
        distance_etas, sequential_etas = np.split(etas(model, detectors), [len(detectors.distances)])
        raw, near = detectors.measure(own), detectors.measure(local)
        blends = [
            replace(own, expected=local.expected + eta * (own.expected - local.expected))
            for eta in sequential_etas
        ]
        view = self._view(ANCHOR, blends, near + distance_etas * (raw - near), drift, standardisers[ANCHOR])
        views = [replace(view, comparison=own, distances=raw)]
        deviations = np.stack([raw[..., ks], near[..., ks], np.full(own.rows.shape, np.nan)], axis=-1)
        if len(standardisers) > PEERS:
            groups, following = (
                drift.anchor.peers(cohort_index),
                drift.following[drift.anchor.sources(len(cohort_index))],
            )
            others, compared = peer_residuals(_concurrent(own, late), groups)
            peers = against_peers(own, others, compared & standardisers[PEERS].usable, following)
            for_each_detector = [peers] * len(detectors.sequential)
            view = self._view(PEERS, for_each_detector, detectors.measure(peers), drift, standardisers[PEERS])
            views.append(view)
            alarming = drift.fusion_weights.fuse(view.evidence) > drift.false_alert_curve.evidence(OFF_RATE)
            view.evidence[echoes(view.trend, view.leader, alarming, groups)] = 0
            deviations[..., -1] = np.where(peers.rows > 0, view.distances[..., ks], np.nan)
        return views, deviations

    def _with_mean_shift(self, effect: Floats, own: Comparison, totals: Floats, bias: Floats) -> Floats:
        """A contrast of bins levels off once values leave the reference's range; the mean goes on."""
        signals, scored = own.signals, own.rows > 0
        gap = ratio(totals - np.einsum("wcsb,sb->wcs", own.expected, signals.centres), own.rows) - bias
        moved = ratio(gap, signals.deviations) * (signals.sorts == SignalKind.COLUMN)
        shift = smooth(moved, scored, self.shift, _TREND_MEMORY)
        self.shift = shift[-1]
        return np.where((np.abs(effect) > 0.5) & (np.abs(shift) > np.abs(effect)), shift, effect)

    def _blame(self, baseline: WindowBaseline, squares: list[Floats], shape: tuple[int, ...]) -> Floats:
        if not baseline.basis.joint:
            return np.zeros((*shape, 0))
        blame = smooth(squares[0], any_along(squares[0] > 0, -1)[..., None], self.blame, _TREND_MEMORY)
        self.blame = blame[-1]
        return blame

    def _view(
        self,
        reference: int,
        comparisons: list[Comparison],
        distances: Floats,
        drift: DriftBaseline,
        standardiser: Standardiser,
    ) -> ReferenceScores:
        """`comparisons` has one for each sequential detector. The first gives the trend and the effect."""
        design, rows = drift.design, comparisons[0].rows
        contrast_rows = rows[..., design.signal_of]
        known = contrast_rows > 0
        scores = [
            standardiser.contrasts.standardise(
                design.project(each.residual, standardiser.weights), contrast_rows
            )
            for each in comparisons
        ]
        by_contrast = [
            detector.update(own_scores, known, memory.values[reference], design, cap)
            for detector, own_scores, memory, cap in zip(
                drift.detectors.sequential, scores, self.memories, drift.caps, strict=True
            )
        ]
        accumulated = [design.strongest(each) for each in by_contrast]
        standardised = standardiser.distances.standardise(distances, rows[..., None])
        statistics = [*np.moveaxis(standardised, -1, 0), *accumulated]
        evidence = np.stack([tail(each) for tail, each in zip(drift.tails, statistics, strict=True)], axis=-1)
        evidence *= (rows > 0)[..., None]
        trend = smooth(scores[0], known, self.trends[reference], _TREND_MEMORY)
        self.trends[reference] = trend[-1]
        leader = design.leader(by_contrast[0] + 0.2 * np.abs(trend))
        effect = np.take_along_axis(trend * standardiser.contrasts.unit, leader, -1)
        return ReferenceScores(
            comparisons[0],
            distances,
            evidence,
            scores[0],
            trend,
            leader,
            effect,
            np.stack(accumulated, axis=-1),
        )


def _at_the_rows_own_times(
    whole: Comparison, late: Lateness, baseline: WindowBaseline, anchor: Anchor, windows: Windows
) -> Comparison:
    """Late rows are compared with what the anchor expects at their own time of day and week."""
    if late.blurred.any():
        neutral = late.blurred[:, None, None, None] & (whole.signals.sorts == SignalKind.MIX)[:, None]
        whole = replace(whole, expected=np.where(neutral, whole.observed, whole.expected))
    if not len(late.late_rows):
        return whole
    change = late.season(anchor.profile, baseline, windows, anchor.sources(whole.rows.shape[1]))
    moved = shares(np.maximum(shares(whole.expected) + change, 0)) * whole.rows[..., None]
    known = whole.expected.any(axis=-1) & whole.signals.additive & (late.rows > 0)[..., None]
    return replace(whole, expected=np.where(known[..., None], moved, whole.expected))


def _concurrent(own: Comparison, late: Lateness) -> Comparison:
    """Without the cohorts whose rows are from another time than their peers'."""
    if not len(late.late_rows):
        return own
    kept = late.concurrent(np.asarray(own.rows.any(axis=-1)))[..., None, None]
    return replace(own, observed=own.observed * kept, expected=own.expected * kept)


def _strongest(
    views: list[ReferenceScores], drift: DriftBaseline, sources: Ints
) -> tuple[Ints, Floats, Floats]:
    """The reference that shows the most, and its trend and effect."""
    trends = np.stack([np.take_along_axis(view.trend, view.leader, -1) for view in views], axis=-1)
    effects = np.stack([view.effect for view in views], axis=-1)
    claims = np.stack([drift.fusion_weights.fuse(view.evidence) for view in views], axis=-1)
    # If nearly all have left the anchor, one that hardly follows its peers only seems to stand out from them.
    scored, moves = views[ANCHOR].comparison.rows > 0, np.abs(trends[..., ANCHOR])
    away = moves > np.maximum(moves[:, 1:].max(axis=1, keepdims=True, initial=0) / 2, 1)
    everywhere = away.sum(axis=1, keepdims=True) > _NEARLY_ALL * scored.sum(axis=1, keepdims=True)
    claims[..., PEERS:] *= ~(everywhere & (drift.following[sources] < _FOLLOWS))[..., None]
    reference = np.argmax(claims + 0.01 * np.abs(trends), axis=-1)
    return reference, pick(trends, reference), pick(effects, reference)


def _leave_out_of_mix(usual: Floats, signals: Signals, retired: Bools) -> None:
    """In place. The others' shares of the rows grow when a cohort retires, and that is no drift."""
    for position in np.flatnonzero(signals.sorts == SignalKind.MIX) if retired.any() else []:
        cohorts = list(signals.each[position].cohorts)
        usual[:, 0, position, : len(cohorts)] *= ~retired[:, cohorts]


def _explained(whole: Comparison, reach: Floats, drift: DriftBaseline, standardiser: Standardiser) -> Bools:
    """Columns whose distance from the anchor is no more than a fault and ordinary variation can give."""
    columns = slice(0, reach.shape[-1])
    beyond = np.maximum(kolmogorov_smirnov(whole)[..., columns] - reach, 0)
    scale = standardiser.distances
    ordinary = (scale.centre + 3 * scale.unit)[:, columns, drift.detectors.position("ks")]
    noisier = np.sqrt(np.maximum(ratio(scale.rows[:, columns, 0], whole.rows[..., columns]), 1))
    return (reach > NO_FAULT) & (beyond <= ordinary * noisier)


def _reasons(
    scored: Bools, whole: Comparison, summary: Summary, sound: Bools, windows: Floats, usable: Bools
) -> Ints:
    causes = {
        Unscored.SCORED: scored,
        Unscored.EMPTY_REFERENCE: windows == 0,
        Unscored.THIN_REFERENCE: (windows < FEWEST_WINDOWS) | ~usable,
        Unscored.NO_ROWS: (summary.rows == 0)[..., None],
        Unscored.NO_VALUES: whole.rows == 0,
        Unscored.FAULT: ~sound,
    }
    return np.select(list(causes.values()), list(causes), Unscored.THIN)
