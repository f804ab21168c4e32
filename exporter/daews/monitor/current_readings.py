"""Gives each open episode of a monitor its current reading, from the newest window."""

from dataclasses import dataclass

from daews.arrays import Ints
from daews.breaks.stage import BreakStage
from daews.breaks.step_episodes import with_present_sizes
from daews.config.schema import Model
from daews.episodes.attribution.drift import DriftAttribution
from daews.episodes.attribution.drift_findings import DriftingCell
from daews.episodes.attribution.quality import QualityAttribution
from daews.episodes.current_reading import ChangeState, CurrentReading, SizeUnit, level_now, overall_state
from daews.episodes.episode import Episode
from daews.episodes.tracker import ALERTING_LEVEL, Cell, OpenEpisode
from daews.monitor.state import MonitorState


@dataclass(frozen=True)
class CurrentReader:
    """The attributions and the levels, [cohort, cell], are those of the newest window."""

    model: Model
    state: MonitorState
    drift: DriftAttribution
    quality: QualityAttribution
    drift_levels: Ints

    def read(self) -> None:
        for opened in self.state.drift_episodes.open:
            opened.current = self._of_drift(opened)
        for opened in self.state.quality_episodes.open:
            opened.current = self._of_incident(opened)
        if breaks := self.state.breaks:
            self._read_breaks(breaks)

    def _of_drift(self, opened: OpenEpisode) -> CurrentReading:
        states = {cell: self._state_of_drift(cell) for cell in opened.members}
        state = overall_state(list(states.values()))
        cells = [cell for cell in opened.members if states[cell] == state]
        level = int(max(self.drift_levels[cell] for cell in cells))
        cells = [cell for cell in cells if self.drift_levels[cell] == level]
        described = opened.episode
        if state != "unknown":
            described, _, _ = self.drift.describe(cells, opened.episode.id, level)
        highest = int(max(self.drift_levels[cell] for cell in opened.members))
        size = described.evidence[0].effect if described.evidence else None
        return self._reading(opened, described, state, size, highest=highest)

    def _state_of_drift(self, cell: Cell) -> ChangeState:
        cohort, boundary = cell[0], cell[1] - self.state.signal_count
        if boundary < 0:
            assert self.drift.drift_window
            return DriftingCell(self.drift.drift_window, cell).state
        if not self.drift.crossings.known[-1, cohort, boundary]:
            return "unknown"
        return "ongoing" if self.drift.crossings.crossed[-1, cohort, boundary] else "subsiding"

    def _of_incident(self, opened: OpenEpisode) -> CurrentReading:
        results = self.quality.step.results
        judged = [cell for cell in opened.members if results.judged[-1, *cell]]
        failing = [cell for cell in judged if results.breached[-1, *cell]]
        if not judged:
            return self._reading(opened, opened.episode, "unknown")
        described, _, _ = self.quality.describe(failing or judged, opened.episode.id, opened.episode.level)
        state: ChangeState = "ongoing" if failing else "subsiding"
        return self._reading(opened, described, state, described.evidence[0].observed, "share")

    def _read_breaks(self, breaks: BreakStage) -> None:
        basis = self.drift.basis
        columns = [basis.names[column] for column in basis.numeric]
        for opened in breaks.step_episodes.open:
            described = with_present_sizes(opened, self.state.cohort_index, columns, breaks.steps)
            is_back = all(breaks.steps.is_back(cell, 1) for cell in opened.members)
            state: ChangeState = "subsiding" if is_back else "ongoing"
            opened.current = self._reading(opened, described, state, described.evidence[0].effect)
        for opened in breaks.gross.episodes.open if breaks.gross else ():
            assert breaks.gross
            is_sound = all(breaks.gross.detector.sound_windows[cell] for cell in opened.members)
            opened.current = self._reading(opened, opened.episode, "subsiding" if is_sound else "ongoing")
        for opened in breaks.segments.episodes.open if breaks.segments else ():
            assert breaks.segments
            state = "subsiding" if breaks.segments.is_back(opened.episode) else "ongoing"
            opened.current = self._reading(opened, opened.episode, state, opened.episode.evidence[0].effect)

    def _reading(
        self,
        opened: OpenEpisode,
        described: Episode,
        state: ChangeState,
        size: float | None = None,
        unit: SizeUnit = "sd",
        highest: int = ALERTING_LEVEL,
    ) -> CurrentReading:
        level = level_now(opened.episode, highest)
        return CurrentReading.of(described, self.drift.end, state, level, size, unit)
