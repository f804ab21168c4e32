"""Brings the windows in which a level changed before the episode trackers."""

from dataclasses import dataclass

import numpy as np

from daews.arrays import Ints
from daews.config.schema import Model
from daews.encoders.forecast import Forecast
from daews.episodes.attribution.drift import DriftAttribution
from daews.episodes.attribution.drift_findings import DriftingCell, DriftWindow
from daews.episodes.attribution.quality import QualityAttribution
from daews.episodes.episode import Episode
from daews.levels.boundaries import Crossings, Reading
from daews.metrics import catalog
from daews.monitor.outputs.evidence import EvidenceRecorder
from daews.monitor.outputs.gauges import ScoredWindows
from daews.monitor.state import MonitorState
from daews.quality.stage import quality_thresholds
from daews.windows.grid import Windows


@dataclass(frozen=True)
class EpisodeUpdater:
    """Windows are negative indices here, which fit both the step's arrays and the longer recent ones."""

    model: Model
    state: MonitorState
    evaluated: ScoredWindows
    crossings: Crossings
    readings: dict[str, Reading]
    windows: Windows
    unseen: dict[tuple[int, int], str]
    recorder: EvidenceRecorder
    forecast: Forecast

    def hear(self, before_drift: Ints, drift_levels: Ints, before_quality: Ints) -> list[Episode]:
        changed = []
        for kind, tracker, attribution, before, levels in (
            ("drift", self.state.drift_episodes, self._drift_attribution, before_drift, drift_levels),
            (
                "quality",
                self.state.quality_episodes,
                self._quality_attribution,
                before_quality,
                self.evaluated.quality.levels,
            ),
        ):
            earlier = np.concatenate([before[None], levels[:-1]])
            for window in (np.flatnonzero((levels != earlier).any(axis=(1, 2))) - len(levels)).tolist():
                end, name = int(self.windows.ends[window]), f"{self.model.name} {kind}"
                updated = tracker.update(
                    earlier[window], levels[window], attribution(window), self._number(window), end, name
                )
                for each in tracker.open:
                    if not each.episode.record or each.episode.record.level < each.episode.level:
                        raised = bool(drift_levels[window, each.lead].any())
                        record = self.recorder.record(each, window, raised=raised)
                        informed = self.forecast.inform(each, window)
                        each.episode = informed.model_copy(update={"record": record})
                recorded = {each.episode.id: each.episode for each in tracker.open}
                changed += [recorded.get(episode.id, episode) for episode in updated]
        return changed

    def settle_onsets(self) -> list[Episode]:
        """A small change shows only later whether it is a step or a ramp. Gives the episodes that now do."""
        settled = []
        for each in self.state.drift_episodes.open:
            moment = self._moment(-1)
            if each.episode.onset or not (
                moment and each.named and each.named[0][1] < moment.step.scores.shape[-1]
            ):
                continue
            if kind := DriftingCell(moment, each.named[0]).onset:
                each.episode = each.episode.model_copy(update={"onset": kind})
                settled.append(each.episode)
        return settled

    def _number(self, window: int) -> int:
        return self.state.windows + len(self.windows) + window

    def _unseen(self, window: int) -> dict[int, str]:
        names = self.evaluated.baseline.basis.names
        return {
            column: value
            for (at, column), value in self.unseen.items()
            if at == len(self.windows) + window and names[column] not in self.model.hidden
        }

    def _moment(self, window: int) -> DriftWindow | None:
        drift, step, state = self.evaluated.baseline.drift, self.evaluated.drift, self.state
        if not (drift and step and state.drift):
            return None
        return DriftWindow(
            self.model,
            drift,
            step,
            state.drift.recent,
            state.summariser.cohort_index,
            state.starts,
            self._unseen(window),
            window,
        )

    def _drift_attribution(self, window: int) -> DriftAttribution:
        return DriftAttribution(
            self.model,
            self.evaluated.baseline.basis,
            self.state.summariser.cohort_index,
            self._moment(window),
            self.crossings,
            self.readings,
            catalog.METRICS,
            self.evaluated.quality.usable[window],
            window,
            self._number(window),
            self.state.drift_episodes.open,
            int(self.windows.starts[window]),
            int(self.windows.ends[window]),
        )

    def _quality_attribution(self, window: int) -> QualityAttribution:
        first = max(window + 1 - quality_thresholds(self.model).q, -len(self.state.starts))
        return QualityAttribution(
            self.model,
            self.state.summariser.cohort_index,
            self.evaluated.quality,
            self._unseen(window),
            window,
            self._number(window),
            int(self.state.starts[first]),
            int(self.windows.ends[window]),
        )
