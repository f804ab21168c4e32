"""Gives each open episode of a monitor its current reading, from the newest window."""

from dataclasses import dataclass

import numpy as np

from daews.arrays import Ints
from daews.breaks.gross_episodes import GrossBreaks
from daews.breaks.stage import BreakStage
from daews.breaks.step_episodes import with_present_sizes
from daews.config.schema import Model
from daews.episodes import wording
from daews.episodes.attribution.drift import DriftAttribution
from daews.episodes.attribution.drift_findings import DriftingCell, DriftWindow
from daews.episodes.attribution.quality import QualityAttribution
from daews.episodes.current_reading import ChangeState, CurrentReading, SizeUnit, level_now, overall_state
from daews.episodes.episode import Episode, Finding
from daews.episodes.new_categories import NewCategoryWindow
from daews.episodes.sentences import ColumnChange
from daews.episodes.tracker import ALERTING_LEVEL, Cell, OpenEpisode, cells_for_findings
from daews.episodes.tuning import WINDOWS_UNTIL_UNKNOWN
from daews.monitor.state import MonitorState


@dataclass(frozen=True)
class CurrentReader:
    """The attributions and the levels, [cohort, cell], are those of the newest window."""

    model: Model
    state: MonitorState
    drift: DriftAttribution
    quality: QualityAttribution
    categories: NewCategoryWindow
    drift_levels: Ints

    def read(self) -> None:
        for opened in self.state.drift_episodes.open:
            opened.current = self._of_drift(opened)
        for opened in self.state.quality_episodes.open:
            opened.current = self._of_incident(opened)
        for opened in self.state.new_categories.episodes.open:
            opened.current = self._of_new_category(opened)
        if self.state.breaks and self.drift.drift_window:
            self._read_breaks(self.state.breaks, self.drift.drift_window)

    def _of_drift(self, opened: OpenEpisode) -> CurrentReading:
        states = {cell: self._state_of_drift(cell) for cell in self._without_echoes(opened)}
        state = overall_state(list(states.values()))
        cells = [cell for cell in states if states[cell] == state]
        level = int(max(self.drift_levels[cell] for cell in cells))
        cells = [cell for cell in cells if self.drift_levels[cell] == level]
        described = opened.episode
        if state != "unknown":
            described, _, _ = self.drift.describe(cells, opened.episode.id, level)
        highest = int(max(self.drift_levels[cell] for cell in opened.members))
        size = _size_in_deviations(described)
        return self._reading(opened, described, state, size, highest=highest)

    def _without_echoes(self, opened: OpenEpisode) -> list[Cell]:
        """A change of one column in some cohorts shows faintly in `all` and in the joint signals too."""
        window, cells = self.drift.drift_window, opened.members
        joint = np.flatnonzero(window.baseline.anchor.signals.joint) if window else ()
        cells = [cell for cell in cells if cell[1] not in joint] or cells
        if opened.lead == 0:
            return cells
        in_cohorts = {signal for cohort, signal in cells if cohort}
        return [cell for cell in cells if cell[0] or cell[1] not in in_cohorts]

    def _state_of_drift(self, cell: Cell) -> ChangeState:
        cohort, boundary = cell[0], cell[1] - self.state.signal_count
        if boundary < 0:
            assert self.drift.drift_window
            return DriftingCell(self.drift.drift_window, cell).state
        if not self.drift.crossings.known[-1, cohort, boundary]:
            return "unknown"
        return "ongoing" if self.drift.crossings.crossed[-1, cohort, boundary] else "subsiding"

    def _of_new_category(self, opened: OpenEpisode) -> CurrentReading:
        cells = [cell for cell in opened.members if self.categories.has_values(cell)]
        if not cells:
            return self._reading(opened, opened.episode, "unknown")
        if not (shown := [cell for cell in cells if self.categories.effect(cell) > 0]):
            return self._reading(opened, opened.episode, "subsiding", 0, "share")
        described = self.categories.describe(shown, opened.episode.id)
        return self._reading(opened, described, "ongoing", described.evidence[0].observed, "share")

    def _of_incident(self, opened: OpenEpisode) -> CurrentReading:
        results = self.quality.step.results
        judged = [cell for cell in opened.members if results.judged[-1, *cell]]
        failing = [cell for cell in judged if results.breached[-1, *cell]]
        if not judged:
            return self._reading(opened, opened.episode, "unknown")
        described, _, _ = self.quality.describe(failing or judged, opened.episode.id, opened.episode.level)
        state: ChangeState = "ongoing" if failing else "subsiding"
        return self._reading(opened, described, state, described.evidence[0].observed, "share")

    def _read_breaks(self, breaks: BreakStage, window: DriftWindow) -> None:
        for opened in breaks.step_episodes.open:
            described = with_present_sizes(opened, window, self.drift.basis.numeric, breaks.steps)
            states = [
                self._state_of_break(
                    window,
                    cohort,
                    self.drift.basis.numeric[column],
                    breaks.steps.is_back((cohort, column), 1),
                )
                for cohort, column in opened.members
            ]
            opened.current = self._reading(
                opened, described, overall_state(states), _size_in_deviations(described)
            )
        for opened in breaks.gross.episodes.open if breaks.gross else ():
            assert breaks.gross
            opened.current = self._of_gross_break(opened, breaks.gross, window)
        for opened in breaks.segments.episodes.open if breaks.segments else ():
            assert breaks.segments
            described, state = breaks.segments.as_it_stands(self.model, opened.episode)
            opened.current = self._reading(opened, described, state, described.evidence[0].effect)

    def _of_gross_break(self, opened: OpenEpisode, gross: GrossBreaks, window: DriftWindow) -> CurrentReading:
        """Now that its window has closed, the break can be measured on all the rows."""
        signals = self.drift.basis.positions(gross.columns)
        states = {
            (cohort, int(signals[column])): self._state_of_break(
                window, cohort, signals[column], bool(gross.detector.sound_windows[cohort, column])
            )
            for cohort, column in opened.members
        }
        state = overall_state(list(states.values()))
        cells = [cell for cell in states if states[cell] == state]
        names, columns = self.state.cohort_index.names, self.drift.basis.names
        describe = window.findings.describe_as_ordinary if state == "subsiding" else window.findings.describe
        findings = [
            describe(
                Finding(
                    cohort=names[cell[0]],
                    feature=columns[cell[1]],
                    signal="break",
                    text="",
                    score=1,
                    effect=0,
                ),
                cell,
                window.findings.newest(cell, 1),
            )
            for cell in cells_for_findings(cells, wording.MOST_FINDINGS)
        ]
        cohorts = self.state.cohort_index.names_to_report([cohort for cohort, _ in cells])
        features = wording.distinct(columns[signal] for _, signal in cells)
        described = opened.episode.model_copy(
            update={"cohorts": cohorts, "features": features, "evidence": findings}
        )
        return self._reading(opened, wording.summarised(described), state, _size_in_deviations(described))

    @staticmethod
    def _state_of_break(window: DriftWindow, cohort: int, signal: int, is_back: bool) -> ChangeState:
        newest = window.sums.newest(lambda run: run.windows <= WINDOWS_UNTIL_UNKNOWN)
        if not window.findings.rows((cohort, signal), newest):
            return "unknown"
        return "subsiding" if is_back else "ongoing"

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


def _size_in_deviations(described: Episode) -> float | None:
    """That of the leading sentence. Where this has no figures of a column, it is the detectors' estimate."""
    finding = described.evidence[0]
    if finding.histogram and finding.measurements:
        return ColumnChange(finding.measurements).effect_size
    return finding.effect or None
