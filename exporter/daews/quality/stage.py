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
from daews.quality.accumulation import FailureCusum
from daews.quality.baseline import QualityBaseline
from daews.quality.categories import (
    CategoryTurnover,
    UnseenCategories,
    allow_new_values,
    categorical_columns,
    without_new_values,
)
from daews.quality.checks import FRESHNESS, SURGE, VOLUME, Checklist, FailureCounts, count_failures
from daews.quality.device_status import DeviceCounts
from daews.quality.echoes import find_echoes
from daews.quality.fault_reach import fault_reach
from daews.quality.flaw_patterns import CheckedWindows
from daews.quality.limits import CheckResults, compare_with_limits
from daews.quality.records import QualityStageRecord
from daews.quality.recurrence import Recurrence
from daews.quality.routine import RoutineFlaws
from daews.quality.volume import RowDelivery, VolumeModel, VolumeShape
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows
from daews.windows.lateness import Lateness
from daews.windows.pauses import Exemptions
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.summary import Summary

_BREACH = (0.5, 0.5)  # a check's score at its limit; a breach gives both levels at once


def quality_thresholds(model: Model) -> Thresholds:
    """One bad window is not an incident, unless it is a batch or a long window."""
    if model.window.batch:  # each run is judged by itself
        return Thresholds(q=1, k=1, stabilisation=1, breach=_BREACH, on=_BREACH, off=_BREACH[0])
    return Thresholds(
        q=1 if model.window.micros >= tuning.SELF_SUFFICIENT_WINDOW else tuning.INCIDENT_BREACHES,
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
    counts: FailureCounts
    results: CheckResults
    levels: Ints  # [window, cohort, check]: 2 during an incident
    expected_rows: Floats  # [window, cohort]: 0 if unknown
    usable: Floats  # [window, cohort]: the share of the expected values that arrived and could be used
    reach: Floats  # [window, cohort, column]: the drift that faults can explain; see fault_reach.py
    daily: Ints  # [window, cohort, column]: days in a row on which values were missing at this hour
    since: Ints  # [window, cohort, check]: when the present run of breaches began, or else the window
    unseen: UnseenCategories

    def for_drift(self, model: Model, basis: Basis, summary: Summary) -> Summary:
        """Returns the summary without new categories, which have episodes of their own or are allowed."""
        usual = self.results.usual[:, 0, self.checklist.named("unseen")]
        columns = self.unseen.present.any(axis=1) | allow_new_values(model, basis.names)
        return without_new_values(summary, basis, usual, columns)


@dataclass
class QualityStage(Component, record=QualityStageRecord):
    """What the quality stage keeps between windows."""

    volume: VolumeModel
    recurrence: Recurrence
    level_state: LevelState
    # The check has passed before. Without a reference, a flat line counts only in a column that has varied.
    varied: Annotated[Bools, Axes(COHORT, CHECK)]
    cusum: FailureCusum
    flaws: RoutineFlaws
    categories: CategoryTurnover

    @classmethod
    def start(cls, model: Model, checklist: Checklist) -> Self:
        shape = (0, len(checklist.checks))
        return cls(
            VolumeModel.empty(),
            Recurrence.empty(len(checklist.columns)),
            LevelState.empty(quality_thresholds(model), shape),
            np.zeros(shape, bool),
            FailureCusum.empty(checklist),
            RoutineFlaws.empty(checklist),
            CategoryTurnover.empty(len(checklist.columns)),
        )

    def change_windows(
        self, model: Model, before: VolumeShape, after: VolumeShape, now: int, stretch: float | None
    ) -> None:
        """Restates what was learned for a new config and reference.

        The new windows are `stretch` times as long as the old. None says that they cannot be compared.
        """
        self.level_state.change_thresholds(quality_thresholds(model))
        self.categories.forget_absences()
        self.volume.convert(before, after, now, stretch or 1)
        if stretch is None:
            self.volume.relearn(np.ones(len(after.sources), bool))
        elif stretch < 1:
            # Rows may come in bursts that longer windows hid. But a shortfall must not be learned as usual.
            self.volume.relearn(self.level_state.level[:, VOLUME] == 0)

    def clear(self, cells: Bools) -> None:
        """Leaves these cells, [cohort, check], as if their recent windows had never been checked."""
        self.resize(len(cells))
        self.level_state.clear(cells)
        self.flaws.forget(cells)
        self.cusum.sums = self.cusum.sums * ~cells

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
        if not model.window.batch:  # each run is judged by itself
            results = self.cusum.advance(results, counts, margin, checklist)
            expected.shortfall.apply_to(results)
        results.set_silence(expected.silence >= 1, has_rows=summary.rows > 0)
        # A rerouted cohort passes these checks, so that an incident that it has can end.
        results.judged[..., [FRESHNESS, VOLUME, SURGE]] |= expected.rerouted[..., None]
        results.judged[~judged] = False
        results.judged[_caused_by_gross_breaks(broken, checklist)] = False
        if isinstance(model, Derived):  # a layer's rows have been checked as its model's
            results.judged[:] = False
        elif not baseline.has_reference:
            self._skip_columns_that_never_varied(results, checklist)

        unseen = self._judge_unseen(model, baseline, volume.sources, windows, summary, results)
        echoes = find_echoes(results, counts, expected.rows, cohort_index.groups())
        checked = CheckedWindows(baseline.basis, checklist, windows.starts, summary.counts, results, echoes)
        flaws = self.flaws.advance(model, baseline.limits.flaws, checked)
        scores = np.where(flaws.routine, _BREACH[0], results.scores.astype(np.float64))
        self.level_state, levels = persistence.advance(
            self.level_state, quality_thresholds(model), scores, scores, results.judged, results.judged
        )

        columns = len(checklist.columns)
        usable_values = summary.counts[:, :, :columns].sum(axis=(-1, -2))
        faulty = results.breached | (levels > 0)
        faulty[..., checklist.named("unseen")] |= unseen.undecided
        shows_time_of_day = 0 < model.window.micros < tuning.LONG_WINDOW
        missing = results.breached[..., checklist.named("missing")] & shows_time_of_day
        return QualityStep(
            checklist,
            counts,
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
            since=flaws.since,
            unseen=unseen,
        )

    def _judge_unseen(
        self,
        model: Model,
        baseline: QualityBaseline,
        sources: Ints,
        windows: Windows,
        summary: Summary,
        results: CheckResults,
    ) -> UnseenCategories:
        """Lifts the limit of the check `unseen`, unless the unseen categories have replaced known ones."""
        names, columns = baseline.basis.names, categorical_columns(baseline.basis)
        if not (baseline.limits.categories and len(columns)):
            return UnseenCategories.none((*summary.rows.shape, len(names)))
        checks = Checklist(names).named("unseen")
        share, limit = results.share[..., checks], results.limit[..., checks]
        found = self.categories.advance(
            baseline.limits.categories,
            sources,
            columns,
            windows.starts,
            summary.counts,
            excess=share - results.usual[..., checks],
            breached=results.judged[..., checks] & (share > limit) & ~allow_new_values(model, names),
        )
        results.limit[..., checks] = np.where(found.replacing, limit, np.maximum(limit, 1))
        if model.window.batch:  # a run's verdict cannot wait, so the detectors judge its new categories
            return UnseenCategories.none(share.shape)
        return found

    def _skip_columns_that_never_varied(self, results: CheckResults, checklist: Checklist) -> None:
        passed = results.judged & (results.share <= results.limit)
        varied = np.logical_or.accumulate(passed) | self.varied
        self.varied = varied[-1]
        results.judged[:] &= varied | ~checklist.named("flat_line")


def _caused_by_gross_breaks(broken: Bools, checklist: Checklist) -> Bools:
    """A gross break has been told already, and is why its column fails checks, or its cohort's are flat."""
    shown = broken.copy()
    shown[:, 0] = broken.any(axis=1)  # `all` holds the rows of every broken cohort
    caused: Bools = shown[..., checklist.column_of] & (checklist.column_of >= 0)
    caused |= checklist.named("flat_line") & shown.any(axis=-1, keepdims=True)
    return caused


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
