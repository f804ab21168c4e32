"""Passes each closed window to the sums and times from which episodes take their figures and onsets."""

from functools import cached_property

from daews.arrays import Bools, Floats, Ints
from daews.checkpoint.component import COHORT
from daews.config.schema import Derived, Model
from daews.episodes.attribution.column_sums import column_sums
from daews.episodes.attribution.quality_findings import failure_sums
from daews.episodes.recent_sums import single_windows
from daews.episodes.tracker import OpenEpisode
from daews.levels.boundaries import Crossings
from daews.monitor.outputs.gauges import ScoredWindows
from daews.monitor.state import MonitorState
from daews.windows.grid import Windows


class WindowRecorder:
    """Takes in the windows of one step, one by one, so that an episode sees none after its own."""

    def __init__(
        self,
        model: Model,
        state: MonitorState,
        scored: ScoredWindows,
        windows: Windows,
        crossings: Crossings,
        broken: Bools,
    ) -> None:
        """`broken` marks the gross breaks, as [window, cohort, column]."""
        self._state, self._scored, self._windows = state, scored, windows
        self._crossings, self._broken = crossings, broken
        self._has_checks = not isinstance(model, Derived)  # a layer's rows have been checked as its model's

    def add(self, index: int) -> None:
        state, baseline = self._state, self._scored.baseline.drift
        start, end = int(self._windows.starts[index]), int(self._windows.ends[index])
        if self._has_checks:
            parts = [part[index] for part in self._failure_sums]
            # By the reference's cohorts, so that the result does not depend on when new ones are noticed.
            cohorts = len(baseline.anchor.windows) if baseline else 1
            state.failure_sums.add(start, end, parts, single_windows(cohorts * parts[0].shape[1]))
        if self._crossings.known.shape[-1]:
            state.boundary_periods.add(start, self._crossings.known[index])
        if state.drift and baseline:
            single = single_windows(baseline.anchor.windows.size * baseline.anchor.signals.width)
            state.drift.sums.add(start, end, [part[index] for part in self._column_sums], single)
            state.drift.grow(COHORT, len(state.cohort_index))
            broken = self._broken[index]
            state.drift.earliest_onsets[:, : broken.shape[1]][broken] = end

    def note_recoveries(self, index: int, before: Ints, levels: Ints, ended: list[OpenEpisode]) -> None:
        """Takes in a window's levels of drift, those before it, and the episodes that it has ended."""
        if not self._state.drift:
            return
        recovered = levels < before
        for cell in (cell for opened in ended for cell in opened.named):
            recovered[cell] |= levels[cell] == 0
        onsets = self._state.drift.earliest_onsets
        onsets[recovered[:, : onsets.shape[1]]] = self._windows.ends[index]

    @cached_property
    def _failure_sums(self) -> list[Floats]:
        return failure_sums(self._scored.quality, self._scored.summary.rows)

    @cached_property
    def _column_sums(self) -> list[Floats]:
        scored, windows = self._scored, self._windows
        assert scored.baseline.drift and scored.drift
        anchor, translation = scored.baseline.drift.anchor, scored.translation
        return column_sums(
            anchor,
            anchor.profile.at(scored.baseline.calendar.slots(windows), len(windows)),
            translation.summary if translation else scored.summary,
            scored.drift.scored,
            self._state.cohort_index,
            translation.blend if translation else None,
        )
