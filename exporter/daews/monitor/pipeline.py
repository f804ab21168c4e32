"""The path of a closed window, from its summary to episodes.

    summary -> quality -> releases -> drift -> encoders -> boundaries -> levels -> episodes

`Pipeline.run` lists the steps in that order. Several windows take the path together, along the first axis of
every array.
"""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from opentelemetry import trace

from daews.arrays import Bools, Floats, Ints, any_along, ratio
from daews.breaks.looks import SampledRows
from daews.breaks.segments import SegmentSums
from daews.config.schema import Model
from daews.drift.baseline import ANCHOR, drift_thresholds
from daews.drift.stage import DriftStage
from daews.drift.step import DriftStep, Unscored
from daews.encoders.forecast import Forecast
from daews.encoders.harm import stage as harm
from daews.encoders.harm.inputs import traffic_inputs
from daews.episodes.episode import Episode
from daews.levels import boundaries, persistence
from daews.levels.boundaries import Crossings, Reading
from daews.levels.materiality import required_effect
from daews.metrics import catalog
from daews.monitor.episode_updates import EpisodeUpdater
from daews.monitor.firing import FiringUpdater, OutsideEvidence
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.outputs.evidence import EvidenceRecorder, Provenance
from daews.monitor.outputs.gauges import ScoredWindows, read_gauges
from daews.monitor.outputs.timeline import Timeline
from daews.monitor.state import MonitorState
from daews.monitor.window_recorder import WindowRecorder
from daews.quality.device_status import DeviceCounts, count_devices
from daews.quality.fault_reach import NO_FAULT
from daews.quality.stage import QualityStage, QualityStep
from daews.releases.references import Translation
from daews.releases.stage import ReleaseStage, ReleaseWindows
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows
from daews.windows.late_rows import LateRows
from daews.windows.lateness import Lateness
from daews.windows.pauses import Exemptions
from daews.windows.summaries.summarise import ClosedWindows
from daews.windows.summaries.summary import Summary

span = trace.get_tracer("daews").start_as_current_span  # does nothing until an SDK is set up


@dataclass(frozen=True)
class PipelineResult:
    """What the pipeline found in some windows."""

    evaluated: ScoredWindows  # as the gauges show them
    reasons: Ints  # [window, cohort, column]: whether the column was scored or why not, as Unscored
    timeline: Timeline
    episodes: list[Episode]  # those that began, rose or ended
    forecast: Forecast


@dataclass(frozen=True)
class _Traffic:
    """What is observed exactly once for each window, whether it is paused or not."""

    devices: DeviceCounts
    lateness: Lateness
    means: Floats  # [window, cohort, column]
    by_release: ReleaseWindows | None
    broken: Bools  # [window, cohort, column]: by a gross break


@dataclass(frozen=True)
class BreakWindows:
    """What the break detectors have taken from the rows of some windows."""

    rows: SampledRows | None = None
    segment_sums: SegmentSums | None = None

    def __getitem__(self, windows: slice) -> Self:
        sums = self.segment_sums and SegmentSums(*(each[windows] for each in self.segment_sums))
        return type(self)(self.rows, sums)


@dataclass(frozen=True)
class _GrossBreaks:
    broken: Bools  # [window, cohort, column]
    episodes: list[Episode]  # those that began, spread or ended
    open_after: list[list[Episode]]  # each window


@dataclass(frozen=True)
class Pipeline:
    """Some closed windows on their way through the stages. Running it advances the state."""

    model: Model
    baseline: Baseline
    state: MonitorState
    windows: Windows
    closed: ClosedWindows
    whole: Bools  # [window]: false for one that the end of a file cuts short
    exemptions: Exemptions
    late_rows: LateRows
    provenance: Provenance
    of_breaks: BreakWindows
    outside: OutsideEvidence
    is_newest: bool  # no further windows follow at once, so a snapshot may show the last of these

    def run(self) -> PipelineResult:
        state = self.state
        breaks = self._find_gross_breaks()
        traffic = self._observe_traffic(breaks.broken)
        quality_levels_before = state.quality_levels()
        drift_levels_before = state.drift_levels()

        # Quality, releases and drift. A paused window is scored twice: for the gauges, and then as exempt.
        as_if_unpaused = self._score_on_a_copy(traffic) if self.exemptions.quality.any() else None
        drift_stage = state.drift.stage if state.drift else None
        scored = self._score(traffic, state.quality, state.releases, drift_stage, self.exemptions)

        # Encoders
        harm_probability = self._forecast_harm(scored, breaks.broken)
        scored, forecast = self._run_encoders(scored)
        forecast = replace(forecast, harm=harm_probability)
        shown = as_if_unpaused or scored

        # Boundaries and levels
        level_state_before = state.drift.level_state if state.drift else None
        with span("daews.levels"):
            readings, crossings = self._compare_with_boundaries(shown)
            drift_levels = self._advance_levels(scored, crossings)

        # Episodes
        state.note_starts(self.windows)
        with span("daews.episodes"):
            recorder = EvidenceRecorder(
                self.model, self._cohort_index, scored, level_state_before, self.provenance
            )
            updater = EpisodeUpdater(
                self.model,
                state,
                scored,
                crossings,
                readings,
                self.windows,
                self.closed.unseen,
                recorder,
                forecast,
                self.outside,
                bool(self.exemptions.quality.any()),
                self.of_breaks.segment_sums,
                breaks.open_after,
                WindowRecorder(self.model, state, scored, self.windows, crossings, breaks.broken),
            )
            episodes = breaks.episodes + updater.update(
                drift_levels_before, drift_levels, quality_levels_before
            )
            if self.is_newest:
                updater.read_open_episodes(drift_levels[-1])

        if state.releases and scored.translation:
            state.releases.mark_suspect(
                self.model, self.baseline, scored.translation, drift_levels, state.windows
            )
        reasons = self._unscored_reasons(shown)
        state.note_closed(self.windows, self.closed.summary, reasons)
        timeline = self._timeline(shown, scored.quality, drift_levels, reasons, forecast)
        return PipelineResult(shown, reasons, timeline, episodes + updater.settle_onsets(), forecast)

    @property
    def _cohort_index(self) -> CohortIndex:
        return self.state.cohort_index

    @property
    def _bounded_gauges(self) -> set[str]:
        return {boundaries.quantity(boundary) for boundary in self.model.boundaries}

    def _find_gross_breaks(self) -> _GrossBreaks:
        state, basis = self.state, self.baseline.basis
        found = _GrossBreaks(np.zeros((*self.closed.summary.rows.shape, len(basis.names)), bool), [], [])
        for index, end in enumerate(self.windows.ends.tolist()):
            if state.breaks and state.breaks.gross:
                found.broken[index], changed = state.breaks.close_window(
                    self.model,
                    basis,
                    self._cohort_index,
                    int(self.windows.starts[index]),
                    end,
                    self.of_breaks.rows,
                    state.pauses,
                )
                firing = FiringUpdater(
                    self.model, self.baseline, state, self.outside, state.windows + index, end
                )
                firing.update_gross_breaks()
                found.episodes.extend([*changed, *firing.changed.values()])
            found.open_after.append(
                [each.episode for each in state.breaks.gross.episodes.open]
                if state.breaks and state.breaks.gross
                else []
            )
        return found

    def _observe_traffic(self, broken: Bools) -> _Traffic:
        state = self.state
        devices = self._observe_devices()
        lateness = state.lateness.add_windows(
            self.model, self.windows, self.closed.summary.rows, self.late_rows
        )
        by_release = None
        if state.releases:
            by_release = state.releases.split_by_release(
                self.model, self.baseline, self._cohort_index, self.windows, self.closed, state.windows
            )
        return _Traffic(devices, lateness, self._column_means(), by_release, broken)

    def _observe_devices(self) -> DeviceCounts:
        state, windows = self.state, self.windows
        seen = self.closed.device_observations
        paused = self.exemptions.quality
        if paused.any():  # a paused window takes the path alone
            seen = replace(seen, sizes=seen.sizes * ~paused[seen.windows, seen.cohorts[0]])
            state.fleet.discount_silence(paused[0], int(windows.starts[0]), int(windows.ends[0]))
        with span("daews.fleet"):
            return count_devices(
                self.model,
                state.fleet,
                seen,
                windows,
                state.summariser,
                every_window=catalog.DRIFTING_DEVICES.name in self._bounded_gauges,
                late=self.late_rows,
            )

    def _column_means(self) -> Floats:
        """Thin windows are merged forward. Faults hold no mean back, so none hides a crossed boundary."""
        summary, numeric = self.closed.summary, self.baseline.basis.numeric
        sizes = np.zeros((*summary.totals.shape, 1))
        sizes[:, :, numeric, 0] = summary.counts[:, :, numeric].sum(axis=-1)
        totals = summary.totals[..., None].copy()
        self.state.means.merge([sizes, totals], self.model.min_rows)
        return ratio(totals, sizes, np.nan)[..., 0]

    def _score_on_a_copy(self, traffic: _Traffic) -> ScoredWindows:
        """Scores a paused window for the gauges and the boundaries, so that no stage learns from it."""
        state = self.state
        drift_stage = state.drift.stage if state.drift else None
        copies = deepcopy((state.quality, state.releases, drift_stage))
        return self._score(traffic, *copies, self.exemptions.unpaused(), despite_faults=True)

    def _score(
        self,
        traffic: _Traffic,
        quality_stage: QualityStage,
        release_stage: ReleaseStage | None,
        drift_stage: DriftStage | None,
        exemptions: Exemptions,
        *,
        despite_faults: bool = False,
    ) -> ScoredWindows:
        """The quality checks come first, because what a fault can explain is not scored as drift."""
        with span("daews.quality"):
            quality = self._check_quality(quality_stage, traffic, exemptions)
        drift, translation = None, None
        if drift_stage:
            with span("daews.drift"):
                fault_reach = np.where(despite_faults, NO_FAULT, quality.reach)
                translation = self._translate_releases(release_stage, traffic, fault_reach, exemptions)
                summary = translation.summary if translation else self.closed.summary
                summary = quality.for_drift(self.model, self.baseline.basis, summary)
                drift = self._score_drift(drift_stage, traffic, summary, translation, fault_reach, exemptions)
        return ScoredWindows(
            self.baseline, self.closed.summary, traffic.means, traffic.devices, quality, drift, translation
        )

    def _check_quality(self, stage: QualityStage, traffic: _Traffic, exemptions: Exemptions) -> QualityStep:
        return stage.run(
            self.model,
            self.baseline,
            self.baseline.volume_shape(len(self._cohort_index), self.model.window.micros),
            self._cohort_index,
            self.windows,
            self.closed.summary,
            traffic.devices,
            self.whole,
            exemptions,
            traffic.lateness,
            traffic.broken,
        )

    def _translate_releases(
        self, stage: ReleaseStage | None, traffic: _Traffic, fault_reach: Floats, exemptions: Exemptions
    ) -> Translation | None:
        """Puts each release's predictions on the anchor's scale, if the model has releases."""
        baseline = self.baseline
        if not (stage and traffic.by_release and baseline.drift):
            return None
        return stage.translate(
            self.model,
            baseline,
            baseline.drift,
            self._cohort_index,
            traffic.by_release,
            fault_reach,
            exemptions,
        )

    def _score_drift(
        self,
        stage: DriftStage,
        traffic: _Traffic,
        summary: Summary,
        translation: Translation | None,
        fault_reach: Floats,
        exemptions: Exemptions,
    ) -> DriftStep:
        assert self.baseline.drift  # a state has a drift stage only if its baseline has a reference
        return stage.run(
            self.model,
            self.baseline,
            self.baseline.drift,
            self._cohort_index,
            self.windows,
            summary,
            fault_reach,
            exemptions,
            traffic.lateness,
            translation.blend if translation else None,
        )

    def _forecast_harm(self, scored: ScoredWindows, broken: Bools) -> Floats:
        """A provisional calibration does not know how windows vary, so it gives no forecast."""
        model, state, drift, rows = self.model, self.state, self.baseline.drift, scored.summary.rows
        calibrated = self.baseline.calibration != "provisional"
        if not (state.drift and drift and scored.drift and calibrated and harm.is_forecast(model)):
            return np.full(rows.shape, np.nan, np.float32)
        with span("daews.encoders"):
            importance = state.notifications.importance
            windows = harm.UnlabelledWindows(
                tuple(self._cohort_index.names),
                self.windows.ends,
                traffic_inputs(model, drift.anchor.signals, importance, scored.drift, rows, broken),
                (rows > 0) & ~self.exemptions.drift,
            )
            return harm.forecast_harm(model, state.drift.harm_history, windows, self.outside.loss_reports)

    def _run_encoders(self, scored: ScoredWindows) -> tuple[ScoredWindows, Forecast]:
        """Returns the windows with their final scores, which the encoders may have raised."""
        state, baseline = self.state, self.baseline
        if not (state.drift and baseline.drift and scored.drift):
            return scored, Forecast.empty(scored.summary.rows.shape)
        with span("daews.encoders"):
            step, forecast = state.drift.encoders.run(
                self.model,
                baseline,
                baseline.drift,
                self._cohort_index,
                self.windows,
                scored.drift,
                scored.quality,
            )
        state.drift.recent = state.drift.recent.trimmed().extended(step, baseline.drift)
        return replace(scored, drift=step), forecast

    def _compare_with_boundaries(self, shown: ScoredWindows) -> tuple[dict[str, Reading], Crossings]:
        bounded = self._bounded_gauges
        readings = read_gauges(shown, lambda metric: metric.name in bounded)
        crossings = boundaries.cross(self.model.boundaries, readings, self._cohort_index, len(self.windows))
        return readings, crossings

    def _advance_levels(self, scored: ScoredWindows, crossings: Crossings) -> Ints:
        """Returns the levels of the drift signals and then of the boundaries, as [window, cohort, cell]."""
        of_boundaries = self._advance_boundary_levels(crossings)
        drift_state, step = self.state.drift, scored.drift
        if not (drift_state and step):
            return of_boundaries
        required = required_effect(self.model, scored.summary.rows, any_along(crossings.near, -1))
        material = step.agreed & (step.size > required[..., None])
        drift_state.level_state.resize(len(self._cohort_index))
        drift_state.level_state, of_signals = persistence.advance(
            drift_state.level_state,
            drift_thresholds(self.model, self.baseline.drift),
            step.scores,
            step.smoothed,
            material,
            step.scored,
        )
        # The local reference must not learn from a window with a level or an incident.
        unsound = (of_signals > 0) | scored.quality.levels.any(axis=-1, keepdims=True)
        drift_state.stage.local.add_windows(step.by_reference[ANCHOR].comparison, unsound)
        return np.concatenate([of_signals, of_boundaries], axis=-1)

    def _advance_boundary_levels(self, crossings: Crossings) -> Ints:
        state = self.state
        state.boundaries.resize(len(self._cohort_index))
        if not self.model.boundaries:
            return np.zeros(crossings.crossed.shape, np.int8)
        thresholds = boundaries.thresholds(self.model.persistence.stabilisation)
        scores = crossings.crossed.astype(float)
        state.boundaries, levels = persistence.advance(
            state.boundaries, thresholds, scores, scores, crossings.known, crossings.known
        )
        return boundaries.LEVEL_FACTOR * levels

    def _unscored_reasons(self, shown: ScoredWindows) -> Ints:
        columns = len(self.baseline.basis.names)
        if not shown.drift:
            return np.full((*shown.summary.rows.shape, columns), Unscored.NO_REFERENCE)
        reasons = shown.drift.reasons[..., :columns]
        if not shown.translation:
            return reasons
        too_few_values = np.isin(reasons, (Unscored.THIN, Unscored.NO_VALUES))
        return np.where(shown.translation.withheld & too_few_values, Unscored.NEW_RELEASE, reasons)

    def _timeline(
        self,
        shown: ScoredWindows,
        quality: QualityStep,
        drift_levels: Ints,
        reasons: Ints,
        forecast: Forecast,
    ) -> Timeline:
        rows, step = shown.summary.rows, shown.drift
        return Timeline(
            cohorts=tuple(self._cohort_index.names),
            starts=self.windows.starts,
            ends=self.windows.ends,
            rows=rows.astype(np.int64),
            levels=drift_levels.max(axis=-1, initial=0),
            scored=(reasons == Unscored.SCORED).any(axis=-1),
            scores=(step.scores * step.scored).max(axis=-1) if step else np.zeros(rows.shape),
            faulty=any_along(quality.levels > 0, -1),
            paused=self.exemptions.drift,
            probability=forecast.probability,
            classes=forecast.classes,
            harm=forecast.harm,
        )
