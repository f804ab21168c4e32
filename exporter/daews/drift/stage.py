"""Runs the detectors, the calibration and the fusion on closed windows."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, pick, ratio, smooth, widen
from daews.checkpoint.record import Storable
from daews.config.schema import Model
from daews.drift.anchor import FEWEST_WINDOWS, ReleaseMix
from daews.drift.baseline import ANCHOR, PEERS, DriftBaseline
from daews.drift.calibration.budget import OFF_RATE
from daews.drift.calibration.provisional import LARGE_PSI, SMALL_PSI, ProvisionalRule
from daews.drift.calibration.standardiser import Standardiser
from daews.drift.comparison import Comparison
from daews.drift.detectors.cusum import Cusum, new_memory
from daews.drift.detectors.distances import KS, PSI, kolmogorov_smirnov, measure
from daews.drift.fusion import DETECTORS, etas
from daews.drift.multivariate import FeatureMeans, excess, probes
from daews.drift.peer_echoes import echoes
from daews.drift.records import DriftStageRecord
from daews.drift.references import LocalReference, ThinWindows, against_peers, moved_by, peer_residuals
from daews.drift.signals import SignalKind, Signals
from daews.monitor.fitting.baseline import Baseline
from daews.quality.fault_reach import NO_FAULT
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
    heights: Floats  # [..., signal]: of the CUSUM, raw


@dataclass(frozen=True)
class DriftStep:
    """Arrays are [window, cohort, signal] unless they say otherwise."""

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
class DriftStage(Storable, record=DriftStageRecord):
    """Arrays have the cohort as their first axis, after a reference's and a side's."""

    thin_windows: ThinWindows
    local: LocalReference
    sums: Floats  # [reference, ...]: the CUSUMs' memory
    trends: Floats  # [reference, cohort, contrast]
    mean_scores: Floats
    smoothed: Floats
    shift: Floats
    blame: Floats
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
            np.array([new_memory(0, contrasts)] * references),
            none(references, 0, contrasts),
            none(0, len(signals), len(DETECTORS)),
            np.zeros((0, len(signals))),
            np.zeros((0, len(signals))),
            none(0, products),
            ProvisionalRule.empty(signals),
        )

    def drop(self, cells: Bools, drift: DriftBaseline) -> None:
        """Forgets the evidence of cells, [cohort, signal]."""
        cells = cells[: len(self.smoothed)]
        contrasts = cells[:, drift.design.signal_of]
        self.sums[:, :, contrasts] = self.trends[:, contrasts] = 0
        self.mean_scores[cells] = 0.5
        for each in (self.smoothed, self.shift, self.provisional.mean, *self.thin_windows.parts):
            each[cells[: len(each)]] = 0

    def run(
        self,
        model: Model,
        baseline: Baseline,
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
        self.local.widen(cohorts)
        self.sums, self.trends = widen(self.sums, cohorts, 2), widen(self.trends, cohorts, 1)

        probed = probes(baseline.basis, summary)
        squares = [usual[sources].squares(probe) for usual, probe in zip(drift.probes, probed, strict=True)]
        usual = anchor.profile.at(baseline.calendar.slots(windows), len(windows))
        _leave_out_of_mix(usual, anchor.signals, exemptions.retired)
        whole = anchor.compare(
            anchor.signals.histograms(summary, list(map(excess, squares, probed))), usual, cohort_index, blend
        )
        whole = late.in_season(whole, baseline, windows, sources)
        sound = anchor.signals.sound(
            ~(_explained(whole, reach, standardisers[ANCHOR]) | exemptions.drift[..., None])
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
        # The root of the PSI is about the shift in standard deviations that would give it.
        excess_psi = (
            views[ANCHOR].distances[..., PSI] ** 2 - standardisers[ANCHOR].distances.centre[..., PSI] ** 2
        )
        size = np.maximum(np.abs(effect), np.sqrt(np.maximum(excess_psi, 0)))
        if baseline.calibration == "provisional":
            reference_rows = standardisers[ANCHOR].distances.rows[..., 0] * baseline.windows
            psi = self.provisional.psi(own, reference_rows, model)
            size = np.where(psi > LARGE_PSI, size, 0)
            scores = np.where(psi > SMALL_PSI, scores, np.minimum(scores, drift.false_alert_curve.off / 2))

        self.mean_scores, self.smoothed = (
            widen(self.mean_scores, cohorts, fill=0.5),
            widen(self.smoothed, cohorts),
        )
        mean_scores = smooth(-np.expm1(-evidence), scored[..., None], self.mean_scores, _TREND_MEMORY)
        smoothed = smooth(scores, scored, self.smoothed, model.persistence.smoothing)
        self.mean_scores, self.smoothed = mean_scores[-1], smoothed[-1]
        agreement, agreed = drift.fusion_weights.agreement(mean_scores)
        error = np.sqrt(_TREND_VARIANCE + 1 / baseline.windows)  # the reference errs too
        return DriftStep(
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
        local = moved_by(own, self.local.change)
        raw, near, eta = measure(own), measure(local), etas(model)
        blended = replace(own, expected=local.expected + eta[-1] * (own.expected - local.expected))
        view = self._view(ANCHOR, blended, near + eta[:-1] * (raw - near), drift, standardisers[ANCHOR])
        views = [replace(view, comparison=own, distances=raw)]
        deviations = np.stack([raw[..., KS], near[..., KS], np.full(own.rows.shape, np.nan)], axis=-1)
        if len(standardisers) > PEERS:
            groups, following = (
                drift.anchor.peers(cohort_index),
                drift.following[drift.anchor.sources(len(cohort_index))],
            )
            others, compared = peer_residuals(late.concurrent(own), groups)
            peers = against_peers(own, others, compared & standardisers[PEERS].usable, following)
            views.append(view := self._view(PEERS, peers, measure(peers), drift, standardisers[PEERS]))
            alarming = drift.fusion_weights.fuse(view.evidence) > drift.false_alert_curve.evidence(OFF_RATE)
            view.evidence[echoes(view.trend, view.leader, alarming, groups)] = 0
            deviations[..., -1] = np.where(peers.rows > 0, view.distances[..., KS], np.nan)
        return views, deviations

    def _with_mean_shift(self, effect: Floats, own: Comparison, totals: Floats, bias: Floats) -> Floats:
        """A contrast of bins levels off once values leave the reference's range; the mean goes on."""
        signals, scored = own.signals, own.rows > 0
        gap = ratio(totals - np.einsum("wcsb,sb->wcs", own.expected, signals.centres), own.rows) - bias
        moved = ratio(gap, signals.deviations) * (signals.sorts == SignalKind.COLUMN)
        shift = smooth(moved, scored, widen(self.shift, scored.shape[1]), _TREND_MEMORY)
        self.shift = shift[-1]
        return np.where((np.abs(effect) > 0.5) & (np.abs(shift) > np.abs(effect)), shift, effect)

    def _blame(self, baseline: Baseline, squares: list[Floats], shape: tuple[int, ...]) -> Floats:
        if not baseline.basis.joint:
            return np.zeros((*shape, 0))
        blame = smooth(
            squares[0], any_along(squares[0] > 0, -1)[..., None], widen(self.blame, shape[1]), _TREND_MEMORY
        )
        self.blame = blame[-1]
        return blame

    def _view(
        self,
        reference: int,
        comparison: Comparison,
        distances: Floats,
        drift: DriftBaseline,
        standardiser: Standardiser,
    ) -> ReferenceScores:
        design, rows = drift.design, comparison.rows
        cusum = Cusum(
            design, standardiser.weights, standardiser.contrasts.standardise, self.sums[reference], drift.cap
        )
        statistics = [
            *np.moveaxis(standardiser.distances.standardise(distances, rows[..., None]), -1, 0),
            cusum(comparison),
        ]
        evidence = np.stack([tail(each) for tail, each in zip(drift.tails, statistics, strict=True)], axis=-1)
        evidence *= (rows > 0)[..., None]
        trend = smooth(cusum.scores, (rows > 0)[..., design.signal_of], self.trends[reference], _TREND_MEMORY)
        self.trends[reference] = trend[-1]
        leader = design.leader(cusum.heights + 0.2 * np.abs(trend))
        effect = np.take_along_axis(trend * standardiser.contrasts.unit, leader, -1)
        return ReferenceScores(
            comparison, distances, evidence, cusum.scores, trend, leader, effect, statistics[-1]
        )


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


def _explained(whole: Comparison, reach: Floats, standardiser: Standardiser) -> Bools:
    """Columns whose distance from the anchor is no more than a fault and ordinary variation can give."""
    columns = slice(0, reach.shape[-1])
    beyond = np.maximum(kolmogorov_smirnov(whole)[..., columns] - reach, 0)
    scale = standardiser.distances
    ordinary = (scale.centre + 3 * scale.unit)[:, columns, KS]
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
