"""Runs the quality stage on closed windows."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio
from daews.checkpoint.component import (
    CHECK,
    COHORT,
    Axes,
    Component,
)
from daews.config.schema import Derived, Model
from daews.levels import persistence as levels
from daews.levels.persistence import LevelState, Thresholds
from daews.quality import tuning
from daews.quality.baseline import QualityBaseline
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


def quality_thresholds(model: Model) -> Thresholds:
    """One bad window is a blip, unless it is so long that nobody should wait for a second."""
    if model.window.batch:  # each run is mended, or not, by itself
        return Thresholds(1, 1, 1, (0.5, 0.5), (0.5, 0.5), 0.5)
    q = 1 if model.window.micros >= tuning.LONG_WINDOW else 2
    return Thresholds(q, 3, model.persistence.stabilisation, (0.5, 0.5), (0.5, 0.5), 0.4)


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
class QualityStage(Component, record=QualityStageRecord):
    volume: VolumeModel
    recurrence: Recurrence
    level_state: LevelState
    varied: Annotated[
        Bools, Axes(COHORT, CHECK)
    ]  # [cohort, check]: a flat line only counts in a column that is known to vary

    @classmethod
    def start(cls, model: Model, checklist: Checklist) -> Self:
        shape = (0, len(checklist.checks))
        return cls(
            VolumeModel.empty(),
            Recurrence.empty(len(checklist.columns)),
            LevelState.empty(quality_thresholds(model), shape),
            np.zeros(shape, bool),
        )

    def change_windows(
        self, model: Model, before: VolumeShape, after: VolumeShape, now: int, stretch: float | None
    ) -> None:
        """Restates what was learned for a new config and reference.

        The new windows are `stretch` times as long as the old. None says that they cannot be compared.
        """
        self.level_state.change_thresholds(quality_thresholds(model))
        self.volume.convert(before, after, now, stretch or 1)
        if stretch is None:
            self.volume.relearn(np.ones(len(after.sources), bool))
        elif stretch < 1:
            # Rows may come in bursts that longer windows hid. But a shortfall must not be learned as usual.
            self.volume.relearn(self.level_state.level[:, VOLUME] == 0)

    def run(
        self,
        model: Model,
        baseline: QualityBaseline,
        volume: VolumeShape,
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
        self.resize(cohorts)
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
        elif not baseline.has_reference:
            passed = verdict.judged & (verdict.share <= verdict.limit)
            varied = np.logical_or.accumulate(passed) | self.varied
            self.varied = varied[-1]
            verdict.judged[:] &= varied | ~checklist.named("flat_line")

        scores = verdict.scores.astype(np.float64)
        thresholds = quality_thresholds(model)
        self.level_state, raised = levels.advance(
            self.level_state, thresholds, scores, scores, verdict.judged, verdict.judged
        )
        values = summary.counts[:, :, : len(checklist.columns)].sum(axis=(-1, -2))
        usable = ratio(values, np.maximum(summary.rows, expected) * len(checklist.columns))
        explained = reach(verdict, verdict.breached | (raised > 0), checklist, summary.rows, cohort_index)
        gaps = verdict.breached[..., checklist.named("missing")] & (
            0 < model.window.micros < tuning.LONG_WINDOW
        )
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
