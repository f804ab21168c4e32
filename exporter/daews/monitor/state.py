"""What a monitor carries from one window to the next."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from daews.arrays import Floats, Ints
from daews.checkpoint.record import Storable
from daews.config.schema import Model
from daews.drift.baseline import DriftBaseline, drift_thresholds
from daews.drift.recent_windows import RecentWindows
from daews.drift.references import ThinWindows
from daews.drift.stage import DriftStage
from daews.encoders.stage import EncoderStage
from daews.episodes.episode import Episode
from daews.episodes.tracker import EpisodeTracker
from daews.levels import boundaries
from daews.levels.persistence import LevelState
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.records import DriftStateRecord, MonitorStateRecord
from daews.monitor.warm_up import WarmUp
from daews.quality.checks import Checklist
from daews.quality.devices import DeviceState
from daews.quality.stage import QualityStage
from daews.releases.stage import ReleaseStage
from daews.windows.lateness import LatenessModel
from daews.windows.pauses import PauseSpan
from daews.windows.retirement import CohortActivity
from daews.windows.summaries.summarise import SummariserState


@dataclass
class DriftState(Storable, record=DriftStateRecord):
    stage: DriftStage
    recent: RecentWindows
    level_state: LevelState
    encoders: EncoderStage

    @classmethod
    def start(cls, model: Model, drift: DriftBaseline) -> Self:
        level_state = LevelState.empty(drift_thresholds(model), (0, len(drift.anchor.signals)))
        return cls(
            DriftStage.start(drift), RecentWindows.empty(drift), level_state, EncoderStage.start(drift)
        )

    def recalibrated(self, model: Model, drift: DriftBaseline) -> Self:
        """Evidence gathered on the old scale is dropped. Levels stay until new windows release them."""
        return replace(self.start(model, drift), level_state=self.level_state)


@dataclass
class MonitorState(Storable, record=MonitorStateRecord):
    summariser: SummariserState
    fleet: DeviceState
    quality: QualityStage
    drift: DriftState | None
    boundaries: LevelState
    releases: ReleaseStage | None = None
    warm_up: WarmUp = field(default_factory=WarmUp)
    means: ThinWindows = field(default_factory=lambda: ThinWindows([]))
    drift_episodes: EpisodeTracker = field(default_factory=EpisodeTracker)
    quality_episodes: EpisodeTracker = field(default_factory=EpisodeTracker)
    lateness: LatenessModel = field(default_factory=LatenessModel)
    activity: CohortActivity = field(default_factory=CohortActivity)
    pauses: list[PauseSpan] = field(default_factory=list)  # that the windows so far have been cleared of
    windows: int = 0
    end: int = 0
    starts: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # of the recent windows
    newest: Floats = field(default_factory=lambda: np.empty(0))  # [cohort]: time of the last row
    unscored_windows: Ints = field(
        default_factory=lambda: np.empty(0, np.int64)
    )  # [cohort]: windows that could not be scored

    @classmethod
    def start(cls, model: Model, baseline: Baseline, summariser: SummariserState, fleet: DeviceState) -> Self:
        quality = QualityStage.start(model, Checklist(baseline.basis.names))
        drift = DriftState.start(model, baseline.drift) if baseline.drift else None
        return cls(
            summariser, fleet, quality, drift, no_crossings(model), ReleaseStage.start(model, baseline)
        )

    def open_episodes(self) -> list[Episode]:
        return [each.episode for each in (*self.drift_episodes.open, *self.quality_episodes.open)]

    def standing(self) -> Ints:
        """[cohort, cell]: the levels of the drift signals and then of the boundaries."""
        cohorts = len(self.summariser.cohort_index)
        drift = [self.drift.level_state.widened(cohorts).level] if self.drift else []
        return np.concatenate([*drift, 2 * self.boundaries.widened(cohorts).level], axis=-1)


def no_crossings(model: Model) -> LevelState:
    return LevelState.empty(
        boundaries.thresholds(model.persistence.stabilisation), (0, len(model.boundaries))
    )
