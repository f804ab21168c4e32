"""Passes each window in which a level changed to the episode trackers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from daews.arrays import Ints
from daews.config.schema import Model
from daews.encoders.forecast import Forecast
from daews.episodes.attribution.drift import DriftAttribution
from daews.episodes.attribution.drift_findings import DriftingCell, DriftWindow
from daews.episodes.attribution.quality import QualityAttribution
from daews.episodes.episode import Episode, EpisodeKind
from daews.episodes.tracker import Attribution, EpisodeTracker
from daews.levels.boundaries import Crossings, Reading
from daews.metrics import catalog
from daews.monitor.outputs.evidence import EvidenceRecorder
from daews.monitor.outputs.gauges import ScoredWindows
from daews.monitor.state import MonitorState
from daews.quality.stage import quality_thresholds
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

    def update(self, before_drift: Ints, drift_levels: Ints, before_quality: Ints) -> list[Episode]:
        """Takes in the step's levels and those before it. Returns the episodes that began, rose or ended."""
        quality_levels = self.evaluated.quality.levels
        return [
            *self._update_tracker("drift", self._drift_attribution, before_drift, drift_levels, drift_levels),
            *self._update_tracker(
                "quality", self._quality_attribution, before_quality, quality_levels, drift_levels
            ),
        ]

    def settle_onsets(self) -> list[Episode]:
        """Returns the episodes whose onset has now become clear, which takes time for a small change."""
        settled = []
        for opened in self.state.drift_episodes.open:
            if opened.episode.onset or not opened.named:
                continue
            window, leading_cell = self._drift_window(-1), opened.named[0]
            if not window or leading_cell[1] >= len(window.baseline.anchor.signals):
                continue  # a boundary has no onset
            if onset := DriftingCell(window, leading_cell).onset:
                opened.episode = opened.episode.model_copy(update={"onset": onset})
                settled.append(opened.episode)
        return settled

    def _update_tracker(
        self,
        kind: EpisodeKind,
        attribution_at: Callable[[int], Attribution],
        levels_before: Ints,
        levels: Ints,
        drift_levels: Ints,
    ) -> list[Episode]:
        tracker = self.state.drift_episodes if kind == "drift" else self.state.quality_episodes
        previous_levels = np.concatenate([levels_before[None], levels[:-1]])
        windows_with_changes = np.flatnonzero((levels != previous_levels).any(axis=(1, 2))) - len(levels)
        changed = []
        for index in windows_with_changes.tolist():
            updated = tracker.update(
                previous_levels[index],
                levels[index],
                attribution_at(index),
                window=self._window_number(index),
                end=int(self.windows.ends[index]),
                name=f"{self.model.name} {kind}",
            )
            self._attach_evidence(tracker, index, drift_levels[index])
            with_evidence = {opened.episode.id: opened.episode for opened in tracker.open}
            changed += [with_evidence.get(episode.id, episode) for episode in updated]
        return changed

    def _attach_evidence(self, tracker: EpisodeTracker, index: int, drift_levels: Ints) -> None:
        """Gives each episode that has reached a new level its evidence record and the encoders' outlook."""
        for opened in tracker.open:
            if opened.episode.record and opened.episode.record.level >= opened.episode.level:
                continue
            record = self.recorder.record(opened, index, is_drifting=bool(drift_levels[opened.lead].any()))
            with_outlook = self.forecast.with_outlook(opened, index)
            opened.episode = with_outlook.model_copy(update={"record": record})

    def _window_number(self, index: int) -> int:
        return self.state.windows + len(self.windows) + index

    def _unseen_categories(self, index: int) -> dict[int, str]:
        names = self.evaluated.baseline.basis.names
        return {
            column: category
            for (window, column), category in self.unseen.items()
            if window == len(self.windows) + index and names[column] not in self.model.hidden
        }

    def _drift_window(self, index: int) -> DriftWindow | None:
        baseline, step, state = self.evaluated.baseline.drift, self.evaluated.drift, self.state
        if not (baseline and step and state.drift):
            return None
        return DriftWindow(
            model=self.model,
            baseline=baseline,
            step=step,
            recent=state.drift.recent,
            cohort_index=state.summariser.cohort_index,
            starts=state.starts,
            unseen=self._unseen_categories(index),
            index=index,
        )

    def _drift_attribution(self, index: int) -> DriftAttribution:
        return DriftAttribution(
            model=self.model,
            basis=self.evaluated.baseline.basis,
            cohort_index=self.state.summariser.cohort_index,
            drift_window=self._drift_window(index),
            crossings=self.crossings,
            readings=self.readings,
            public_quantities=catalog.METRICS,
            usable=self.evaluated.quality.usable[index],
            index=index,
            window_number=self._window_number(index),
            open_episodes=self.state.drift_episodes.open,
            start=int(self.windows.starts[index]),
            end=int(self.windows.ends[index]),
        )

    def _quality_attribution(self, index: int) -> QualityAttribution:
        # An incident needs q breaches, so it is taken to have begun q windows ago.
        first_breach = max(index + 1 - quality_thresholds(self.model).q, -len(self.state.starts))
        return QualityAttribution(
            model=self.model,
            cohort_index=self.state.summariser.cohort_index,
            step=self.evaluated.quality,
            unseen=self._unseen_categories(index),
            index=index,
            window_number=self._window_number(index),
            since=int(self.state.starts[first_breach]),
            end=int(self.windows.ends[index]),
        )
