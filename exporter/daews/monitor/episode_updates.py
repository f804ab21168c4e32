"""Passes each window in which a level changed to the episode trackers."""

from dataclasses import dataclass
from functools import partial

from daews.arrays import Ints
from daews.breaks.column_steps import ColumnStep, gaps_from_the_anchor
from daews.breaks.segments import SegmentSums
from daews.config.schema import Model
from daews.drift.baseline import ANCHOR
from daews.encoders.forecast import Forecast
from daews.episodes.attribution.drift import DriftAttribution
from daews.episodes.attribution.drift_findings import DriftingCell, DriftWindow
from daews.episodes.attribution.quality import QualityAttribution
from daews.episodes.episode import Episode, EpisodeKind
from daews.episodes.new_categories import NewCategoryWindow
from daews.levels.boundaries import Crossings, Reading
from daews.metrics import catalog
from daews.monitor.break_updates import BreakUpdater
from daews.monitor.category_updates import CategoryUpdater
from daews.monitor.current_readings import CurrentReader
from daews.monitor.firing import FiringUpdater, OutsideEvidence
from daews.monitor.outputs.evidence import EvidenceRecorder
from daews.monitor.outputs.gauges import ScoredWindows
from daews.monitor.state import MonitorState
from daews.monitor.window_recorder import WindowRecorder
from daews.quality.fault_reach import NO_FAULT
from daews.windows.grid import Windows


@dataclass(frozen=True)
class EpisodeUpdater:
    """A window's index is negative here, so that it fits the step's arrays and the longer recent ones."""

    model: Model
    state: MonitorState
    evaluated: ScoredWindows
    crossings: Crossings
    readings: dict[str, Reading]
    windows: Windows
    unseen: dict[tuple[int, int], str]  # by window and column, a category that the reference lacks
    recorder: EvidenceRecorder
    forecast: Forecast
    outside: OutsideEvidence
    is_paused: bool
    segment_sums: SegmentSums | None
    gross_breaks: list[list[Episode]]  # those that were open after each window
    window_recorder: WindowRecorder

    def update(self, before_drift: Ints, drift_levels: Ints, before_quality: Ints) -> list[Episode]:
        """Takes in the step's levels and those before it. Returns the episodes that began, rose or ended."""
        state, step = self.state, self.evaluated.drift
        changed: list[Episode] = []
        gaps = None
        if state.breaks and step:
            numeric = self.evaluated.baseline.basis.numeric
            gaps = gaps_from_the_anchor(
                step.by_reference[ANCHOR].comparison, step.totals, self.evaluated.summary.low, numeric
            )
        for index in range(-len(self.windows), 0):
            number, quality_levels = self._window_number(index), self.evaluated.quality.levels[index]
            self.window_recorder.add(index)
            changed += self._update_drift(index, before_drift, drift_levels[index])
            changed += self._update_tracker("quality", index, before_quality, quality_levels)
            before_drift, before_quality = drift_levels[index], quality_levels
            steps = []
            if state.breaks and gaps is not None:
                steps = state.breaks.steps.update(gaps[index], state.cohort_index.groups(), number)
            changed += self._update_firing(index, drift_levels[index], self._without_wandering(steps))
            changed += self._attach_evidence(index, drift_levels[index])
        state.notifications.keep_only({episode.id for episode in state.open_episodes()})
        return changed

    def settle_onsets(self) -> list[Episode]:
        """Returns the episodes whose onset has now become clear, which takes time for a small change."""
        settled = []
        for opened in self.state.drift_episodes.open:
            if opened.episode.onset or not opened.named:
                continue
            if opened.named[0][1] >= self.state.signal_count:
                continue  # a boundary has no onset
            if onset := DriftingCell(self._drift_window(-1), opened.named[0]).onset:
                opened.episode = opened.episode.model_copy(update={"onset": onset})
                settled.append(opened.episode)
        return settled

    def read_open_episodes(self, drift_levels: Ints) -> None:
        """Gives each open episode its current reading. `drift_levels` are those of the last window."""
        if self.state.open_with_cells():
            drift, quality = (
                self._drift_attribution(-1, is_current=True),
                self._quality_attribution(-1, is_current=True),
            )
            CurrentReader(
                self.model, self.state, drift, quality, self._new_category_window(-1), drift_levels
            ).read()

    def _update_drift(self, index: int, before: Ints, levels: Ints) -> list[Episode]:
        were_open = list(self.state.drift_episodes.open)
        changed = self._update_tracker("drift", index, before, levels)
        if (levels < before).any():
            ended = [opened for opened in were_open if opened.episode.resolved_at]
            self.window_recorder.note_recoveries(index, before, levels, ended)
        return changed

    def _update_tracker(self, kind: EpisodeKind, index: int, before: Ints, levels: Ints) -> list[Episode]:
        if (levels == before).all():
            return []
        return self.state.trackers[kind].update(
            before,
            levels,
            self._drift_attribution(index) if kind == "drift" else self._quality_attribution(index),
            window=self._window_number(index),
            end=int(self.windows.ends[index]),
            name=f"{self.model.name} {kind}",
        )

    def _update_firing(self, index: int, drift_levels: Ints, steps: list[ColumnStep]) -> list[Episode]:
        firing = FiringUpdater(
            self.model,
            self.evaluated.baseline,
            self.state,
            self.outside,
            window=self._window_number(index),
            time=int(self.windows.ends[index]),
            gross_breaks=self.gross_breaks[index],
        )
        breaks = BreakUpdater(
            self.model, self.evaluated.baseline.basis, self.state, firing.window, firing.time, self._start_of
        )
        changed = CategoryUpdater(self.state, self._new_category_window(index), firing.window).update()
        firing.update_new_categories()
        firing.update_incidents(partial(self._quality_attribution, index))
        if self.segment_sums:
            # Paused windows and faults move segments too.
            sound = (self.evaluated.quality.reach[index] <= NO_FAULT).all(axis=0) & ~self.is_paused
            sums = SegmentSums(*(each[index] for each in self.segment_sums))
            changed += firing.take_changed() + breaks.update_segments(sums, sound)
            firing.update_segments()
        changed += firing.take_changed() + breaks.update_steps(steps, partial(self._drift_window, index))
        firing.update_steps(partial(self._drift_window, index))
        firing.update_drift(
            self.evaluated.drift, index, drift_levels, partial(self._drift_attribution, index)
        )
        return changed + firing.take_changed()

    def _without_wandering(self, steps: list[ColumnStep]) -> list[ColumnStep]:
        """Drops the steps of undersampled columns, whose reference cannot tell a step from a slow swing."""
        drift, numeric = self.evaluated.baseline.drift, self.evaluated.baseline.basis.numeric
        if not (steps and drift and drift.mean_shift):
            return steps
        limits = drift.mean_shift.for_cohorts(drift.anchor.sources(len(self.state.cohort_index)))
        return [step for step in steps if not limits.undersampled[ANCHOR, step.cohort, numeric[step.column]]]

    def _start_of(self, window: int) -> int:
        """The start of a recent window, by its number."""
        return int(self.state.starts[max(window - self._window_number(0), -len(self.state.starts))])

    def _attach_evidence(self, index: int, drift_levels: Ints) -> list[Episode]:
        """Gives each episode that has reached a new level its evidence record and the encoders' outlook."""
        attached = []
        for opened in (*self.state.drift_episodes.open, *self.state.quality_episodes.open):
            if opened.episode.record and opened.episode.record.level >= opened.episode.level:
                continue
            record = self.recorder.record(opened, index, is_drifting=bool(drift_levels[opened.lead].any()))
            with_outlook = self.forecast.with_outlook(opened, index)
            opened.episode = with_outlook.model_copy(update={"record": record})
            attached.append(opened.episode)
        return attached

    def _window_number(self, index: int) -> int:
        return self.state.windows + len(self.windows) + index

    def _new_category_window(self, index: int) -> NewCategoryWindow:
        start, end = int(self.windows.starts[index]), int(self.windows.ends[index])
        position = len(self.windows) + index
        examples = {column: value for (window, column), value in self.unseen.items() if window == position}
        return NewCategoryWindow(
            self.model, self.state.cohort_index, self.evaluated.quality, index, start, end, examples
        )

    def _unseen_categories(self, index: int) -> dict[int, str]:
        names = self.evaluated.baseline.basis.names
        return {
            column: category
            for (window, column), category in self.unseen.items()
            if window == len(self.windows) + index and names[column] not in self.model.hidden
        }

    def _drift_window(self, index: int, *, is_current: bool = False) -> DriftWindow:
        """Only for a model with a reference."""
        baseline, step, state = self.evaluated.baseline.drift, self.evaluated.drift, self.state
        assert baseline and step and state.drift
        return DriftWindow(
            model=self.model,
            baseline=baseline,
            step=step,
            recent=state.drift.recent,
            cohort_index=state.summariser.cohort_index,
            sums=state.drift.sums,
            starts=state.starts,
            earliest_onsets=state.drift.earliest_onsets,
            pauses=state.pauses,
            unseen=self._unseen_categories(index),
            index=index,
            end=int(self.windows.ends[index]),
            is_current=is_current,
        )

    def _drift_attribution(self, index: int, *, is_current: bool = False) -> DriftAttribution:
        return DriftAttribution(
            model=self.model,
            basis=self.evaluated.baseline.basis,
            cohort_index=self.state.summariser.cohort_index,
            drift_window=self._drift_window(index, is_current=is_current) if self.state.drift else None,
            crossings=self.crossings,
            boundary_periods=self.state.boundary_periods,
            readings=self.readings,
            public_quantities=catalog.METRICS,
            usable=self.evaluated.quality.usable[index],
            index=index,
            window_number=self._window_number(index),
            open_episodes=self.state.drift_episodes.open,
            start=int(self.windows.starts[index]),
            end=int(self.windows.ends[index]),
        )

    def _quality_attribution(self, index: int, *, is_current: bool = False) -> QualityAttribution:
        return QualityAttribution(
            model=self.model,
            cohort_index=self.state.summariser.cohort_index,
            step=self.evaluated.quality,
            sums=self.state.failure_sums,
            unseen=self._unseen_categories(index),
            index=index,
            window_number=self._window_number(index),
            end=int(self.windows.ends[index]),
            is_current=is_current,
        )
