"""What a monitor carries from one window to the next."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from daews.arrays import Floats, Ints
from daews.config.schema import Model
from daews.detectors.devices import Fleet
from daews.detectors.references import Backlog
from daews.engine.baseline import Baseline, DriftBaseline, drift_thresholds
from daews.engine.drift import DriftStage
from daews.engine.foresight import Foresight
from daews.engine.lateness import Habits
from daews.engine.leave import Absence, Span
from daews.engine.provisional import Lessons
from daews.engine.quality import QualityStage
from daews.engine.recent import Recent
from daews.engine.releasing import ReleaseStage
from daews.policy import boundaries
from daews.policy.episode import Episode
from daews.policy.levels import Track
from daews.policy.tracker import Tracker
from daews.quality.checks import Checklist
from daews.summaries.summarise import Register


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
