"""Opens and ends the episodes of steps and segments, unless another episode has told their news."""

from collections.abc import Callable
from dataclasses import dataclass

from daews.arrays import Bools
from daews.breaks.column_steps import ColumnStep
from daews.breaks.segments import SegmentSums
from daews.breaks.step_episodes import STEPPED_WINDOWS, open_step_episode
from daews.breaks.tuning import LASTING_STEP_WINDOWS
from daews.config.schema import Model
from daews.episodes.attribution.drift_findings import DriftWindow
from daews.episodes.episode import Episode, instant
from daews.episodes.tracker import ALERTING_LEVEL, OpenEpisode
from daews.monitor.state import MonitorState
from daews.windows.summaries.basis import Basis


@dataclass(frozen=True)
class BreakUpdater:
    """Takes in one window. Each update returns the episodes that began, changed or ended."""

    model: Model
    basis: Basis
    state: MonitorState
    window: int  # counted from the model's first
    time: int
    start_of: Callable[[int], int]  # the start time of a recent window, by its number

    def update_steps(self, steps: list[ColumnStep], window: Callable[[], DriftWindow]) -> list[Episode]:
        """Makes sure that each lasting step in a feature is told once, whatever was open before it."""
        breaks, changed = self.state.breaks, []
        if not breaks:
            return []
        if news := [step for step in steps if self._is_news(step)]:
            cells_now = {(step.cohort, step.column) for step in news}
            changed += breaks.step_episodes.remove_cells(cells_now, self.time, "superseded")
            opened = open_step_episode(
                window(), self.basis.numeric, news, number=self.window, since=self._onset
            )
            breaks.step_episodes.open.append(opened)
            changed.append(opened.episode)
        members = (cell for opened in breaks.step_episodes.open for cell in opened.members)
        undone = {
            cell for cell in members if breaks.steps.is_back(cell, self.model.persistence.stabilisation)
        }
        return changed + breaks.step_episodes.remove_cells(undone, self.time, "recovered")

    def update_segments(self, sums: SegmentSums, sound: Bools) -> list[Episode]:
        """`sound` marks the columns without a fault."""
        segments, changed = self.state.breaks.segments if self.state.breaks else None, []
        if not segments:
            return []
        segments.sums.add(self.start_of(self.window), self.time, [sums.counts, sums.totals])
        columns = segments.detector.columns
        for step in segments.detector.update(sums, sound[self.basis.positions(columns)]):
            if not segments.is_news(step):
                continue
            feature, recent = columns[step.column], self._recently_fired()
            if opened := next((each for each in recent if each.episode.features[:1] == [feature]), None):
                opened.episode = segments.name_in(self.model, opened.episode, step)
                changed.append(opened.episode)
            elif step.conclusive and not any(feature in each.episode.features for each in recent):
                changed.append(
                    segments.open(self.model, step, self.window, self._onset_of_segment(), self.time)
                )
        return changed + segments.end_undone(self.model, self.time)

    @property
    def _since(self) -> int:
        """The earliest time at which a lasting step that is found now may have begun."""
        return self.start_of(self.window + 1 - LASTING_STEP_WINDOWS)

    @property
    def _onset(self) -> int:
        """The time at which it most likely did."""
        return self.start_of(self.window + 1 - STEPPED_WINDOWS)

    def _onset_of_segment(self) -> int:
        """A segment has rows in every cohort, so it is not measured while any of them is paused."""
        return max([self._onset, *(pause.until for pause in self.state.pauses if pause.until < self.time)])

    def _is_news(self, step: ColumnStep) -> bool:
        """It is not, if an episode that names its feature has been raised or has fired since it began."""
        feature = self.basis.names[self.basis.numeric[step.column]]
        if feature not in self.model.features:
            return False
        since, cohort_index = instant(self._since), self.state.cohort_index
        for opened in self.state.open_with_cells():
            episode = opened.episode
            is_recent = max([episode.raised_at, *(start for start, _ in episode.firing)]) > since
            same_rows = any(cohort_index.overlap(step.cohort, cohort) for cohort, _ in opened.members)
            names_it = not self.model.siblings(feature).isdisjoint(episode.features)
            if is_recent and same_rows and episode.level >= ALERTING_LEVEL and names_it:
                return False
        return True

    def _recently_fired(self) -> list[OpenEpisode]:
        assert self.state.breaks
        return [
            opened
            for opened in (*self.state.drift_episodes.open, *self.state.breaks.step_episodes.open)
            if opened.episode.firing and opened.episode.firing[-1][0] > instant(self._since)
        ]
