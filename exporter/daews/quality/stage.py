"""Runs the quality stage on closed windows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio, widen
from daews.checkpoint.record import Storable
from daews.config.durations import HOUR
from daews.config.schema import Derived, Model
from daews.levels import persistence as levels
from daews.levels.persistence import LevelState, Thresholds
from daews.monitor.fitting.baseline import Baseline
from daews.quality.checks import FRESHNESS, SURGE, VOLUME, Checklist, tally
from daews.quality.device_status import DeviceCounts
from daews.quality.fault_reach import reach
from daews.quality.gaps import UNKNOWN_GAPS
from daews.quality.limits import CheckResults, judge
from daews.quality.records import QualityStageRecord
from daews.quality.recurrence import Recurrence
from daews.quality.volume import RowDelivery, VolumeModel, VolumeShape
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows
from daews.windows.lateness import Lateness
from daews.windows.pauses import Exemptions
from daews.windows.summaries.summary import Summary

_LONG_WINDOW = 12 * HOUR


def quality_thresholds(model: Model) -> Thresholds:
    """One bad window is a blip, unless it is so long that nobody should wait for a second."""
    if model.window.batch:  # each run is mended, or not, by itself
        return Thresholds(1, 1, 1, (0.5, 0.5), (0.5, 0.5), 0.5)
    q = 1 if model.window.micros >= _LONG_WINDOW else 2
    return Thresholds(q, 3, model.persistence.stabilisation, (0.5, 0.5), (0.5, 0.5), 0.4)


def gross_rise(model: Model) -> float:
    """More is asked of a window that raises an incident alone."""
    return 0.45 if model.window.micros >= _LONG_WINDOW else 0.3


def volume_shape(baseline: Baseline, cohorts: int, window_micros: int) -> VolumeShape:
    sources = baseline.drift.anchor.sources(cohorts) if baseline.drift else np.zeros(cohorts, int)
    return VolumeShape(baseline.calendar, baseline.volume, sources, window_micros)


@dataclass(frozen=True)
class QualityStep:
    checklist: Checklist
    verdict: CheckResults
    levels: Ints  # [window, cohort, check]: 2 during an incident
    expected_rows: Floats  # [window, cohort]; 0 if unknown
    usable: Floats
    reach: Floats  # [window, cohort, column]
    daily: Ints  # likewise: days in a row on which values were missing at this hour


@dataclass
class QualityStage(Storable, record=QualityStageRecord):
    volume: VolumeModel
    recurrence: Recurrence
    level_state: LevelState
    varied: Bools  # [cohort, check]: a flat line only counts in a column that is known to vary

    @classmethod
    def start(cls, model: Model, checklist: Checklist) -> Self:
        shape = (0, len(checklist.checks))
        return cls(
            VolumeModel.empty(),
            Recurrence.empty(len(checklist.columns)),
            LevelState.empty(quality_thresholds(model), shape),
            np.zeros(shape, bool),
        )

    def excuse(self, cohorts: Bools, *, relearn: bool) -> None:
        """Forgets the rows that these cohorts owe; with `relearn`, the volume of those that send, too."""
        volume, cohorts = self.volume, cohorts[: len(self.volume.owed)]
        for learned in (volume.rows, volume.shape, volume.windows):
            learned[:, cohorts & (volume.owed == 0) & relearn] = 0
        volume.owed[cohorts] = volume.unrest[cohorts] = 0

    def run(
        self,
        model: Model,
        baseline: Baseline,
        cohort_index: CohortIndex,
        windows: Windows,
        summary: Summary,
        fleet: DeviceCounts,
        whole: Bools,
        exemptions: Exemptions,
        late: Lateness,
    ) -> QualityStep:
        """`whole` is false for a window that the end of a file cuts short."""
        checklist, cohorts = Checklist(baseline.basis.names), len(cohort_index)
        slots, count = baseline.calendar.slots(windows), len(windows)
        volume = volume_shape(baseline, cohorts, model.window.micros)
        sources = volume.sources
        margin = baseline.limits.margin[sources]
        shape = volume.at(windows) * (whole[:, None] & (not model.window.rows))
        shape = shape * ~cohort_index.releases  # their shares are free
        watched = ~(exemptions.quality | exemptions.retired)
        slot = volume.slots(windows)
        usual = baseline.limits.usual.at(slots, count)[..., 0][:, sources]
        if model.version:  # a release may serve the worst of the cohorts alone
            usual[:, cohort_index.releases] = usual.max(axis=1, keepdims=True)
            margin[cohort_index.releases] = margin.max(axis=0)
        if late.late_rows:
            usual = np.maximum(
                usual + late.season(baseline.limits.usual, baseline, windows, sources)[..., 0], 0
            )
        due = self.volume.expect(
            summary.rows * watched,
            shape * watched,
            slot,
            margin[:, VOLUME],
            model.window.micros,
            cohort_index.groups(),
            _delivery(model, late, usual[..., FRESHNESS] if baseline.volume else None, watched),
        )
        expected, silence = due.rows, due.silence

        devices = fleet.silent_regular * whole[:, None], fleet.regular * whole[:, None]
        verdict = judge(tally(summary, windows, expected, *devices), checklist, usual, margin, due.dispersion)
        verdict.share[..., FRESHNESS] = silence >= 1
        verdict.usual[..., FRESHNESS], verdict.limit[..., FRESHNESS] = 0, 0.5
        verdict.judged[..., FRESHNESS] = (summary.rows > 0) | (silence >= 1)
        verdict.judged[..., [FRESHNESS, VOLUME, SURGE]] |= due.rerouted[..., None]
        verdict.judged[~watched] = False
        if isinstance(model, Derived):
            verdict.judged[:] = False
        elif not baseline.drift:
            passed = verdict.judged & (verdict.share <= verdict.limit)
            varied = np.logical_or.accumulate(passed) | widen(self.varied, cohorts)
            self.varied = varied[-1]
            verdict.judged[:] &= varied | ~checklist.named("flat_line")

        scores = verdict.scores.astype(np.float64)
        thresholds = quality_thresholds(model)
        self.level_state, raised = levels.advance(
            self.level_state.widened(cohorts), thresholds, scores, scores, verdict.judged, verdict.judged
        )
        values = summary.counts[:, :, : len(checklist.columns)].sum(axis=(-1, -2))
        usable = ratio(values, np.maximum(summary.rows, expected) * len(checklist.columns))
        explained = reach(verdict, verdict.breached | (raised > 0), checklist, summary.rows, cohort_index)
        gaps = verdict.breached[..., checklist.named("missing")] & (0 < model.window.micros < _LONG_WINDOW)
        daily = self.recurrence.follow(gaps, baseline.calendar.clock(windows))
        return QualityStep(checklist, verdict, raised, expected, usable, explained, daily)


def _delivery(model: Model, late: Lateness, gaps: Floats | None, watched: Bools) -> RowDelivery:
    """The closer makes an empty batch only for a run that was missed."""
    deadline = (
        -(-model.longest_silence // model.window.micros) if model.window.micros else int(model.window.batch)
    )
    gaps = np.full(watched.shape, UNKNOWN_GAPS) if gaps is None else np.minimum(gaps, 0.99)
    return RowDelivery(
        late.rows, late.habit, np.maximum(late.patience, deadline - 1), gaps, watched, deadline
    )
