"""Describes what one drifting cell shows, in numbers and in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from daews.arrays import Floats, Ints
from daews.config.schema import Model
from daews.drift.baseline import PEERS, DriftBaseline
from daews.drift.calibration.budget import score_at
from daews.drift.recent_windows import RecentWindows
from daews.drift.signals import DriftSignal, SignalKind
from daews.drift.step import DriftStep, Unscored
from daews.drift.tuning import OFF_RATE, RECENT_WINDOWS
from daews.episodes import tuning
from daews.episodes.attribution.column_findings import ColumnFindings
from daews.episodes.attribution.onset import estimate_onset, latest_level
from daews.episodes.current_reading import ChangeState
from daews.episodes.episode import Finding, Onset
from daews.episodes.measurement import Measurement
from daews.episodes.recent_sums import RecentSums, WindowRun
from daews.episodes.sentences import against, rows_in_period
from daews.episodes.tracker import Cell
from daews.episodes.wording import with_text, without_values
from daews.windows.cohorts import CohortIndex
from daews.windows.pauses import PauseSpan, sharing_rows
from daews.windows.summaries.bins import CategoryBins
from daews.windows.summaries.embedding import mmd

_JOINT_TEXT = {
    SignalKind.RECONSTRUCTION: "fits the other features less well than it did",
    SignalKind.DEPENDENCE: "its relation to the other features changed",
}


@dataclass(frozen=True)
class DriftWindow:
    """One window of a drift step, with what is needed to describe it."""

    model: Model
    baseline: DriftBaseline
    step: DriftStep
    recent: RecentWindows
    cohort_index: CohortIndex
    sums: RecentSums  # which end with this window
    starts: Ints  # the start times of the recent windows
    earliest_onsets: Ints  # [cohort, signal]: when each cell last recovered, or had a gross break
    pauses: Sequence[PauseSpan]
    unseen: dict[int, str]  # by column, a category that the reference lacks
    index: int  # negative, so that it fits both the step's arrays and the longer recent ones
    end: int
    is_current: bool = False  # cells are described as they stand, and not by the change that raised them

    @property
    def findings(self) -> ColumnFindings:
        return ColumnFindings(self.model, self.baseline, self.cohort_index, self.sums)

    def pauses_of(self, cohort: int) -> list[PauseSpan]:
        """Returns the pauses that have ended, and have left out some of the cohort's rows."""
        cohort_index = self.cohort_index
        ended = (pause for pause in self.pauses if pause.until < self.end)
        return [pause for pause in ended if sharing_rows(pause.named(cohort_index), cohort_index)[cohort]]

    def undisturbed_since(self, cell: Cell) -> int:
        """Returns the time from which the cell's windows belong to one change, if it has one."""
        return max([int(self.earliest_onsets[cell]), *(pause.until for pause in self.pauses_of(cell[0]))])


@dataclass(frozen=True)
class DriftingCell:
    """One signal in one cohort, as of one window."""

    window: DriftWindow
    cell: Cell

    @property
    def cohort(self) -> int:
        return self.cell[0]

    @property
    def signal(self) -> DriftSignal:
        return self.window.baseline.anchor.signals.each[self.cell[1]]

    @property
    def position(self) -> tuple[int, int, int]:
        """The cell's index in the step's arrays."""
        return (self.window.index, *self.cell)

    @cached_property
    def reference(self) -> int:
        return int(self.window.step.reference[self.position])

    @property
    def windows_ago(self) -> int:
        """The number of windows since the change began."""
        first_window, _ = self._change_point
        return self.window.index - first_window

    @property
    def since(self) -> int:
        """The time at which the change began."""
        first_window, _ = self._change_point
        return int(self.window.starts[first_window])

    @property
    def onset(self) -> Onset | None:
        _, kind = self._change_point
        return kind

    @property
    def state(self) -> ChangeState:
        """Whether the newest scored windows still show the change."""
        step, recent = self.window.step, self._scores[-tuning.WINDOWS_UNTIL_UNKNOWN :]
        if np.isnan(recent).all() and step.reasons[self.position] != Unscored.THIN:
            return "unknown"
        scores = self._strongest_scores[~np.isnan(self._strongest_scores)]
        if not len(scores):
            return "unknown"
        newest = scores[latest_level(scores) :]
        has_eased = len(newest) < len(scores) or step.smoothed[self.position] < score_at(OFF_RATE)
        is_ordinary = abs(newest.sum()) < tuning.ORDINARY_ERRORS * np.sqrt(len(newest))
        return "subsiding" if has_eased and is_ordinary else "ongoing"

    @cached_property
    def _scores(self) -> Floats:
        """Those of the detectors' leading contrast."""
        return self._scores_of(int(self.window.step.by_reference[self.reference].leader[self.position]))

    def _scores_of(self, contrast: int) -> Floats:
        """Returns a contrast in the recent windows up to this one; NaN where the cell was not scored."""
        scores = self.window.recent.scores[:, self.cohort, self.reference, contrast]
        scores = scores[: len(scores) + self.window.index + 1][-RECENT_WINDOWS:].astype(float)
        starts = self._starts(len(scores))
        for pause in self.window.pauses_of(self.cohort):  # it may have been entered after its windows closed
            scores[pause.covers(starts, np.append(starts[1:], self.window.end))] = np.nan
        return scores

    def _starts(self, count: int) -> Ints:
        """The start times of so many windows, up to this one."""
        return self.window.starts[np.arange(1 - count, 1) + self.window.index]

    @cached_property
    def _change_point(self) -> tuple[int, Onset | None]:
        """The window in which the change began, as a negative index, and how it began."""
        now, starts = self.window.index, self._starts(len(self._scores))
        scored = np.flatnonzero(~np.isnan(self._scores))
        if not len(scored):
            return now, None
        first, kind = estimate_onset(self._scores[scored])
        earliest = self.window.earliest_onsets[self.cell]
        if starts[scored[first]] < earliest:
            scored = scored[starts[scored] >= earliest]
            if not len(scored):
                return now, None
            first, _ = estimate_onset(self._scores[scored])
        first_window = now + 1 - len(self._scores) + int(scored[first])
        # A step that fills all the recent windows began before them, in a way that is no longer known.
        if kind == "abrupt" and now - first_window >= RECENT_WINDOWS - tuning.ONSET_EDGE_WINDOWS:
            kind = None
        return first_window, kind

    @cached_property
    def _is_subsiding(self) -> bool:
        return self.window.is_current and self.state == "subsiding"

    @cached_property
    def _strongest_contrast(self) -> int:
        """The one that has moved most since the cell was last undisturbed, or far more in this window."""
        window, starts = self.window, self._starts(len(self._scores))
        contrasts = np.flatnonzero(window.baseline.design.signal_of == self.cell[1])
        windows = np.arange(1 - len(starts), 1) + window.index
        scores = window.recent.scores[windows, self.cohort, self.reference][:, contrasts].astype(float)
        sizes = np.abs(np.nan_to_num(scores))
        strongest = (sizes[starts >= window.undisturbed_since(self.cell)] ** 2).sum(axis=0).argmax()
        if sizes[-1].max() > max(tuning.OVERTAKING_SCORE, tuning.OVERTAKING_MULTIPLE * sizes[-1, strongest]):
            strongest = sizes[-1].argmax()
        return int(contrasts[strongest])

    @cached_property
    def _strongest_scores(self) -> Floats:
        return self._scores_of(self._strongest_contrast)

    def _measured_windows(self) -> int:
        """Returns how many of the newest windows show the change at its present size."""
        scores = self._strongest_scores[0 if self._is_subsiding else -self.windows_ago - 1 :]
        scored = np.flatnonzero(~np.isnan(scores))
        if not len(scored):
            return 1
        newest = scored[latest_level(scores[scored]) :]
        # A notification tells of the change even if its last window or two happen to be quiet.
        has_lasted = self.window.is_current or len(newest) >= tuning.WINDOWS_OF_A_LARGE_EFFECT
        if has_lasted or abs(scores[newest].mean()) > abs(scores[scored].mean()):
            scored = newest
        # The scores of a large change no longer grow with it, but few windows are enough to measure it.
        if not self._is_subsiding and abs(self.window.step.effect[self.position]) > tuning.LARGE_EFFECT:
            scored = scored[-tuning.WINDOWS_OF_A_LARGE_EFFECT :]
        return len(scores) - int(scored[0])

    def finding(self, feature: str | None) -> Finding:
        window, signal, reference_name = self.window, self.signal, self._reference_name()
        finding = Finding(
            cohort=window.cohort_index.names[self.cohort],
            feature=feature,
            signal=self._leading_detector(),
            text="",
            score=round(float(window.step.scores[self.position]), 6),
            reference=reference_name,
            effect=round(float(window.step.effect[self.position]), 4),
        )
        if signal.sort in _JOINT_TEXT:
            return with_text(finding, _JOINT_TEXT[signal.sort], signal=signal.name.strip("()"))
        if window.baseline.anchor.signals.is_discrepancy[self.cell[1]]:
            return self._describe_embedding(finding)
        run = window.findings.newest(self.cell, self._measured_windows(), window.undisturbed_since(self.cell))
        peer_slope = float(window.baseline.following[self.cell]) if reference_name == "peers" else None
        unseen = window.unseen.get(self.cell[1])
        category = window.baseline.design.names[self._strongest_contrast]
        if self._is_subsiding:
            return window.findings.describe_as_ordinary(finding, self.cell, run, category)
        # New categories have an episode of their own or are allowed, so the detectors leave them out.
        settings = window.model.features.get(signal.name)
        has_new_values = bool(unseen or (settings and settings.allow_new_values))
        known_only = (
            has_new_values and isinstance(signal.bins, CategoryBins) and category in signal.bins.names
        )
        return window.findings.describe(
            finding, self.cell, run, peer_slope=peer_slope, unseen=unseen, known_only=known_only
        )

    def _reference_name(self) -> Literal["anchor", "peers", "pooled"]:
        if self.reference == PEERS:
            return "peers"
        cohort_index = self.window.cohort_index
        pooled = self.window.baseline.anchor.pooled(len(cohort_index))[self.cohort]
        return "pooled" if pooled and not cohort_index.releases[self.cohort] else "anchor"

    def _leading_detector(self) -> str:
        """Returns the detector that adds the most to the fused evidence."""
        baseline = self.window.baseline
        log_weights = np.log(baseline.fusion_weights.weights + 1e-30)
        return baseline.detector_names[np.argmax(self.window.step.evidence[self.position] + log_weights)]

    def _describe_embedding(self, finding: Finding) -> Finding:
        """These quantities cannot be summed, so they are of the newest window alone."""
        window, sort = self.window, self.signal.sort
        finding = finding.model_copy(update={"signal": sort.name.lower()})
        if finding.feature in window.model.hidden:
            return without_values(finding)
        discrepancy = int(window.baseline.anchor.signals.is_discrepancy[: self.cell[1]].sum())
        live = window.step.feature_means[discrepancy].vectors[window.index, self.cohort]
        usual = window.baseline.probes[discrepancy].mean[self.cohort]
        measured = partial(
            Measurement,
            cohorts=[finding.cohort],
            column=finding.feature,
            period=WindowRun(window.sums.sums[-1:]).period(window.model),
            rows=None,
            statistic="quantity",
            comparison="reference",
        )
        is_text = finding.feature in window.model.texts
        if sort == SignalKind.RANK:
            observed, expected = (round(float(np.exp(-each[0])), 4) for each in (live, usual))
            measurement = measured(subject="effective_rank", value=observed, expected=expected)
            direction = "collapsing" if observed < expected else "expanding"
            if is_text:
                direction = f"its texts are more {'alike' if observed < expected else 'varied'} than usual"
            text = f"{direction}: effective rank {', '.join(against(measurement))}"
            finding = finding.model_copy(update={"observed": observed, "expected": expected})
        elif sort == SignalKind.CENTROID:
            distance = round(float(np.linalg.norm(live - usual)), 4)
            measurement = measured(subject="centroid_distance", value=distance)
            text = f"the centroid moved by {measurement.value:.2f} of the reference's radius"
        else:
            measurement = measured(subject="mmd", value=round(float(mmd(live - usual)), 4))
            text = f"the distribution changed, with an MMD of {measurement.value:.2f}"
        if is_text and sort != SignalKind.RANK:
            distance_name = "a distance" if sort == SignalKind.CENTROID else "an MMD"
            text = f"its mix of words changed, by {distance_name} of {measurement.value:.2f}"
        return with_text(finding, f"{text} ({rows_in_period(measurement)})", measurements=[measurement])
