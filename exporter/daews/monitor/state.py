"""What a monitor carries from one window to the next."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from daews.arrays import Floats, Ints
from daews.config.schema import Model
from daews.drift.baseline import DriftBaseline, drift_thresholds
from daews.drift.recent_windows import Recent
from daews.drift.references import Backlog
from daews.drift.stage import DriftStage
from daews.encoders.stage import Foresight
from daews.episodes.episode import Episode
from daews.episodes.tracker import Tracker
from daews.levels import boundaries
from daews.levels.persistence import Track
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.warm_up import Lessons
from daews.quality.checks import Checklist
from daews.quality.devices import Fleet
from daews.quality.stage import QualityStage
from daews.releases.stage import ReleaseStage
from daews.windows.lateness import Habits
from daews.windows.pauses import Span
from daews.windows.retirement import Absence
from daews.windows.summaries.summarise import Register


@dataclass
class DriftState:
    stage: DriftStage
    recent: Recent
    track: Track
    foresight: Foresight

    @classmethod
    def start(cls, model: Model, drift: DriftBaseline) -> Self:
        track = Track.empty(drift_thresholds(model), (0, len(drift.anchor.signals)))
        return cls(DriftStage.start(drift), Recent.none(drift), track, Foresight.start(drift))

    def recalibrated(self, model: Model, drift: DriftBaseline) -> Self:
        """Evidence gathered on the old scale is dropped. Levels stay until new windows release them."""
        return replace(self.start(model, drift), track=self.track)


@dataclass
class State:
    register: Register
    fleet: Fleet
    quality: QualityStage
    drift: DriftState | None
    boundaries: Track
    releases: ReleaseStage | None = None
    lessons: Lessons = field(default_factory=Lessons)
    means: Backlog = field(default_factory=lambda: Backlog([]))
    drift_episodes: Tracker = field(default_factory=Tracker)
    quality_episodes: Tracker = field(default_factory=Tracker)
    habits: Habits = field(default_factory=Habits)
    absence: Absence = field(default_factory=Absence)
    pauses: list[Span] = field(default_factory=list)  # that the windows so far have been cleared of
    windows: int = 0
    end: int = 0
    starts: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # of the recent windows
    newest: Floats = field(default_factory=lambda: np.empty(0))  # [cohort]: time of the last row
    blind: Ints = field(
        default_factory=lambda: np.empty(0, np.int64)
    )  # [cohort]: windows that could not be scored

    @classmethod
    def start(cls, model: Model, baseline: Baseline, register: Register, fleet: Fleet) -> Self:
        quality = QualityStage.start(model, Checklist(baseline.basis.names))
        drift = DriftState.start(model, baseline.drift) if baseline.drift else None
        return cls(register, fleet, quality, drift, no_crossings(model), ReleaseStage.start(model, baseline))

    def open_episodes(self) -> list[Episode]:
        return [each.episode for each in (*self.drift_episodes.open, *self.quality_episodes.open)]

    def standing(self) -> Ints:
        """[cohort, cell]: the levels of the drift signals and then of the boundaries."""
        cohorts = len(self.register.roster)
        drift = [self.drift.track.widened(cohorts).level] if self.drift else []
        return np.concatenate([*drift, 2 * self.boundaries.widened(cohorts).level], axis=-1)


def no_crossings(model: Model) -> Track:
    return Track.empty(boundaries.thresholds(model.persistence.stabilisation), (0, len(model.boundaries)))
