"""One run of closed windows through every stage, in order."""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from daews.arrays import Bools, Ints, any_along
from daews.config.schema import Model
from daews.drift.baseline import drift_thresholds
from daews.drift.stage import Unscored
from daews.encoders.forecast import Forecast
from daews.episodes.episode import Episode
from daews.levels import boundaries, persistence
from daews.levels.boundaries import Crossings
from daews.levels.materiality import required_effect
from daews.monitor.episode_updates import EpisodeUpdater
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.outputs.evidence import EvidenceRecorder, Provenance
from daews.monitor.outputs.gauges import ScoredWindows, read
from daews.monitor.outputs.timeline import Timeline
from daews.monitor.scoring import WindowScorer, span
from daews.monitor.state import MonitorState
from daews.windows.grid import Windows
from daews.windows.late_rows import LateRows
from daews.windows.pauses import Exemptions
from daews.windows.summaries.summarise import ClosedWindows


@dataclass(frozen=True)
class PipelineResult:
    evaluated: ScoredWindows
    reasons: Ints  # [window, cohort, column]
    timeline: Timeline
    episodes: list[Episode]  # that began, rose or ended
    forecast: Forecast


def run(
    model: Model,
    baseline: Baseline,
    state: MonitorState,
    windows: Windows,
    closed: ClosedWindows,
    whole: Bools,
    exemptions: Exemptions,
    late_rows: LateRows,
    provenance: Provenance,
) -> PipelineResult:
    cohort_index, summary = state.summariser.cohort_index, closed.summary
    paused = exemptions.quality.any()
    bounded = {boundaries.quantity(boundary) for boundary in model.boundaries}

    before_quality = state.quality_levels()
    arrived = WindowScorer.take(model, baseline, state, windows, closed, whole, exemptions, late_rows)
    stages = state.quality, state.drift.stage if state.drift else None, state.releases
    # A paused window is scored on a copy, which feeds the gauges and the boundaries and is then thrown away.
    on_copy = (
        arrived.evaluate(*deepcopy(stages), exemptions.unpaused(), despite_faults=True) if paused else None
    )
    evaluated = arrived.evaluate(*stages, exemptions)
    forecast = Forecast.empty(summary.rows.shape)
    if state.drift and baseline.drift and evaluated.drift:
        with span("daews.encoders"):
            lifted, forecast = state.drift.encoders.run(
                model, baseline, baseline.drift, cohort_index, windows, evaluated.drift, evaluated.quality
            )
        evaluated = replace(evaluated, drift=lifted)
        state.drift.recent = state.drift.recent.trimmed().extended(lifted, baseline.drift)
    shown = on_copy or evaluated

    with span("daews.levels"):
        readings = read(shown, lambda metric: metric.name in bounded)
        crossings = boundaries.cross(model.boundaries, readings, cohort_index, len(windows))
        before_drift = state.drift_levels()
        level_state = state.drift.level_state if state.drift else None
        drift_levels = _levels(model, state, evaluated, crossings)

    state.note_starts(windows)
    with span("daews.episodes"):
        recorder = EvidenceRecorder(model, cohort_index, evaluated, level_state, provenance)
        updater = EpisodeUpdater(
            model, state, evaluated, crossings, readings, windows, closed.unseen, recorder, forecast
        )
        episodes = updater.hear(before_drift, drift_levels, before_quality)

    columns, step = len(baseline.basis.names), shown.drift
    reasons = (
        step.reasons[..., :columns]
        if step
        else np.full((*summary.rows.shape, columns), Unscored.NO_REFERENCE)
    )
    if state.releases and evaluated.translation and shown.translation:
        state.releases.review(model, baseline, evaluated.translation, drift_levels, state.windows)
        unscored = np.isin(reasons, (Unscored.THIN, Unscored.NO_VALUES))
        reasons = np.where(shown.translation.withheld & unscored, Unscored.NEW_RELEASE, reasons)
    state.note_closed(windows, summary, reasons)
    timeline = Timeline(
        cohorts=tuple(cohort_index.names),
        starts=windows.starts,
        ends=windows.ends,
        rows=summary.rows.astype(np.int64),
        levels=drift_levels.max(axis=-1, initial=0),
        scored=(reasons == Unscored.SCORED).any(axis=-1),
        scores=(step.scores * step.scored).max(axis=-1) if step else np.zeros(summary.rows.shape),
        faulty=any_along(evaluated.quality.levels > 0, -1),
        paused=exemptions.drift,
        probability=forecast.probability,
        classes=forecast.classes,
    )
    return PipelineResult(shown, reasons, timeline, episodes + updater.settle_onsets(), forecast)


def _levels(model: Model, state: MonitorState, evaluated: ScoredWindows, crossings: Crossings) -> Ints:
    cohorts, crossed = crossings.known.shape[1], crossings.crossed.astype(float)
    critical: Ints = np.zeros(crossed.shape, np.int8)
    state.boundaries.resize(cohorts)
    if model.boundaries:
        thresholds = boundaries.thresholds(model.persistence.stabilisation)
        state.boundaries, critical = persistence.advance(
            state.boundaries, thresholds, crossed, crossed, crossings.known, crossings.known
        )
    if not (state.drift and (step := evaluated.drift)):
        return 2 * critical
    required = required_effect(model, evaluated.summary.rows, any_along(crossings.near, -1))
    material = step.agreed & (step.size > required[..., None])
    level_state = state.drift.level_state
    level_state.resize(cohorts)
    state.drift.level_state, raised = persistence.advance(
        level_state,
        drift_thresholds(model, evaluated.baseline.drift),
        step.scores,
        step.smoothed,
        material,
        step.scored,
    )
    state.drift.stage.local.propose(
        step.views[0].comparison, (raised > 0) | evaluated.quality.levels.any(axis=-1, keepdims=True)
    )
    return np.concatenate([raised, 2 * critical], axis=-1)
