"""Runs the quality checks on closed windows, and keeps their levels."""

from dataclasses import dataclass
from math import ceil
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio
from daews.checkpoint.component import CHECK, COHORT, Axes, Component
from daews.config.schema import Derived, Model
from daews.levels import persistence
from daews.levels.persistence import LevelState, Thresholds
from daews.quality import tuning
from daews.quality.baseline import QualityBaseline
from daews.quality.checks import FRESHNESS, SURGE, VOLUME, Checklist, count_failures
from daews.quality.device_status import DeviceCounts
from daews.quality.fault_reach import fault_reach
from daews.quality.limits import CheckResults, compare_with_limits
from daews.quality.records import QualityStageRecord
from daews.quality.recurrence import Recurrence
from daews.quality.volume import ExpectedVolume, RowDelivery, VolumeModel, VolumeShape
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows
from daews.windows.lateness import Lateness
from daews.windows.pauses import Exemptions
from daews.windows.summaries.summary import Summary

_BREACH = (0.5, 0.5)  # a check's score at its limit; a breach gives both levels at once


def quality_thresholds(model: Model) -> Thresholds:
    """One bad window is not an incident, unless it is a batch or a long window."""
    if model.window.batch:  # each run is judged by itself
        return Thresholds(q=1, k=1, stabilisation=1, breach=_BREACH, on=_BREACH, off=_BREACH[0])
    return Thresholds(
        q=1 if model.window.micros >= tuning.LONG_WINDOW else tuning.INCIDENT_BREACHES,
        k=tuning.INCIDENT_WINDOWS,
        stabilisation=model.persistence.stabilisation,
        breach=_BREACH,
        on=_BREACH,
        off=tuning.RECOVERED_SCORE,
    )


@dataclass(frozen=True)
class QualityStep:
    """What the quality stage found in some windows."""

    checklist: Checklist
    results: CheckResults
    levels: Ints  # [window, cohort, check]: 2 during an incident
    expected_rows: Floats  # [window, cohort]: 0 if unknown
    usable: Floats  # [window, cohort]: the share of the expected values that arrived and could be used
    reach: Floats  # [window, cohort, column]: the drift that faults can explain; see fault_reach.py
    daily: Ints  # [window, cohort, column]: days in a row on which values were missing at this hour


@dataclass
class QualityStage(Component, record=QualityStageRecord):
    """What the quality stage keeps between windows."""

    volume: VolumeModel
    recurrence: Recurrence
    level_state: LevelState
    # The check has passed before. Without a reference, a flat line counts only in a column that has varied.
    varied: Annotated[Bools, Axes(COHORT, CHECK)]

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
        broken: Bools,
    ) -> QualityStep:
        """Checks windows, and learns from them. `whole` is false for one that a file's end cuts short."""
        self.resize(len(cohort_index))
        checklist = Checklist(baseline.basis.names)
        judged = ~(exemptions.quality | exemptions.retired)
        usual, margin = _limits_for(model, baseline, cohort_index, windows, volume.sources, late)

        # Windows of a fixed number of rows have no volume to check, and a release may serve any share.
        has_volume = whole[:, None] & (not model.window.rows) & ~cohort_index.releases & judged
        expected = self.volume.advance(
            summary.rows * judged,
            volume.at(windows) * has_volume,
            volume.slots(windows),
            margin[:, VOLUME],
            model.window.micros,
            cohort_index.groups(),
            _delivery(model, late, usual[..., FRESHNESS] if baseline.volume else None, judged),
        )

        silent_devices = fleet.silent_regular * whole[:, None]
        regular_devices = fleet.regular * whole[:, None]
        counts = count_failures(summary, windows, expected.rows, silent_devices, regular_devices)
        results = compare_with_limits(counts, checklist, usual, margin, expected.dispersion)
        _judge_freshness(results, summary, expected)
        results.judged[~judged] = False
        # A gross break has been told already, and is why its column fails checks, or its cohort's are flat.
        shown = broken.copy()
        shown[:, 0] = broken.any(axis=1)  # `all` holds the rows of every broken cohort
        told = shown[..., checklist.column_of] & (checklist.column_of >= 0)
        told |= checklist.named("flat_line") & shown.any(axis=-1, keepdims=True)
        results.judged[told] = False
        if isinstance(model, Derived):  # a layer's rows have been checked as its model's
            results.judged[:] = False
        elif not baseline.has_reference:
            self._skip_columns_that_never_varied(results, checklist)

        scores = results.scores.astype(np.float64)
        self.level_state, levels = persistence.advance(
            self.level_state, quality_thresholds(model), scores, scores, results.judged, results.judged
        )

        columns = len(checklist.columns)
        usable_values = summary.counts[:, :, :columns].sum(axis=(-1, -2))
        faulty = results.breached | (levels > 0)
        shows_time_of_day = 0 < model.window.micros < tuning.LONG_WINDOW
        missing = results.breached[..., checklist.named("missing")] & shows_time_of_day
        return QualityStep(
            checklist,
            results,
            levels,
            expected_rows=expected.rows,
            usable=ratio(usable_values, np.maximum(summary.rows, expected.rows) * columns),
            reach=fault_reach(
                results,
                faulty,
                checklist,
                summary.rows,
                cohort_index,
                _with_predictions(broken, model, checklist),
            ),
            daily=self.recurrence.advance(missing, baseline.calendar.clock(windows)),
        )

    def _skip_columns_that_never_varied(self, results: CheckResults, checklist: Checklist) -> None:
        passed = results.judged & (results.share <= results.limit)
        varied = np.logical_or.accumulate(passed) | self.varied
        self.varied = varied[-1]
        results.judged[:] &= varied | ~checklist.named("flat_line")


def _with_predictions(broken: Bools, model: Model, checklist: Checklist) -> Bools:
    """A cohort's predictions are broken wherever one of its inputs is."""
    is_prediction = np.array([name not in model.features for name in checklist.columns])
    with_predictions: Bools = broken | (broken.any(axis=-1, keepdims=True) & is_prediction)
    return with_predictions


def _limits_for(
    model: Model,
    baseline: QualityBaseline,
    cohort_index: CohortIndex,
    windows: Windows,
    sources: Ints,
    late: Lateness,
) -> tuple[Floats, Floats]:
    """Returns the usual shares of failures, [window, cohort, check], and their margins, [cohort, check]."""
    limits = baseline.limits
    usual = limits.usual.at(baseline.calendar.slots(windows), len(windows))[..., 0][:, sources]
    margin = limits.margin[sources]
    if model.version:  # a release may serve only the worst of the cohorts
        usual[:, cohort_index.releases] = usual.max(axis=1, keepdims=True)
        margin[cohort_index.releases] = margin.max(axis=0)
    if late.late_rows:  # a late row is compared with what is usual at its own time
        usual = np.maximum(
            usual + late.seasonal_correction(limits.usual, baseline, windows, sources)[..., 0], 0
        )
    return usual, margin


def _judge_freshness(results: CheckResults, summary: Summary, expected: ExpectedVolume) -> None:
    """Puts the volume model's finding of silence in the place of the count of empty windows."""
    silent = expected.silence >= 1
    results.share[..., FRESHNESS] = silent
    results.usual[..., FRESHNESS] = 0
    results.limit[..., FRESHNESS] = 0.5
    results.judged[..., FRESHNESS] = (summary.rows > 0) | silent
    # A rerouted cohort passes these checks, so that an incident that it has can end.
    results.judged[..., [FRESHNESS, VOLUME, SURGE]] |= expected.rerouted[..., None]


def _delivery(model: Model, late: Lateness, reference_gap_share: Floats | None, judged: Bools) -> RowDelivery:
    if model.window.micros:
        deadline = ceil(model.longest_silence / model.window.micros)
    else:
        deadline = 1 if model.window.batch else 0  # an empty batch is made only for a run that was missed
    if reference_gap_share is None:
        reference_gap_share = np.full(judged.shape, tuning.UNKNOWN_GAP_SHARE)
    return RowDelivery(
        late_rows=late.rows,
        usual_late_share=late.usual_share,
        allowed_empty_windows=np.maximum(late.allowed_empty_windows, deadline - 1),
        reference_gap_share=np.minimum(reference_gap_share, tuning.MAX_GAP_SHARE),
        judged=judged,
        deadline=deadline,
    )
