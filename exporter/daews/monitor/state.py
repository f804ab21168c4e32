"""The state that a monitor keeps from one window to the next, as a tree of components."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.breaks.stage import BreakStage
from daews.checkpoint.component import COHORT, OTHER, SIGNAL, Axes, Component
from daews.config.schema import Model
from daews.drift.baseline import DriftBaseline, drift_thresholds
from daews.drift.recent_windows import RecentWindows
from daews.drift.stage import DriftStage
from daews.drift.step import Unscored
from daews.drift.thin_windows import ThinWindows
from daews.drift.tuning import RECENT_WINDOWS
from daews.encoders.harm.daily_history import DailyHistory
from daews.encoders.stage import EncoderStage
from daews.episodes.boundary_periods import BoundaryPeriods
from daews.episodes.episode import Episode
from daews.episodes.new_categories import NewCategories
from daews.episodes.recent_sums import RecentSums
from daews.episodes.tracker import EpisodeTracker, OpenEpisode
from daews.levels import boundaries
from daews.levels.persistence import LevelState
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.records import DriftStateRecord, MonitorStateRecord
from daews.monitor.warm_up import WarmUp
from daews.notifications.policy import NotificationPolicy
from daews.quality.checks import Checklist
from daews.quality.devices import DeviceState
from daews.quality.stage import QualityStage
from daews.releases.stage import ReleaseStage
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows
from daews.windows.lateness import LatenessModel
from daews.windows.pauses import PauseSpan
from daews.windows.retirement import CohortActivity
from daews.windows.summaries.summarise import SummariserState
from daews.windows.summaries.summary import Summary


@dataclass
class DriftState(Component, record=DriftStateRecord):
    """The part of the state that exists only if the model has a reference."""

    stage: DriftStage
    recent: RecentWindows
    level_state: LevelState
    encoders: EncoderStage
    harm_history: DailyHistory  # the inputs of the forecast of harm
    sums: RecentSums  # of the signals, in the parts of ColumnSum
    # When each cell last recovered or had a gross break. A change that is found later did not begin before.
    earliest_onsets: Annotated[Ints, Axes(COHORT, SIGNAL)]

    @classmethod
    def start(cls, model: Model, drift: DriftBaseline) -> Self:
        level_state = LevelState.empty(drift_thresholds(model), (0, len(drift.anchor.signals)))
        return cls(
            DriftStage.start(drift),
            RecentWindows.empty(drift),
            level_state,
            EncoderStage.start(drift),
            DailyHistory.empty(),
            RecentSums(),
            np.zeros((0, len(drift.anchor.signals)), np.int64),
        )

    def recalibrated(self, model: Model, drift: DriftBaseline) -> Self:
        """Drops the evidence that was gathered on the old scales. Levels stay until new windows end them."""
        return replace(self.start(model, drift), level_state=self.level_state)

    def clear_evidence(self, cells: Bools, drift: DriftBaseline) -> None:
        """Forgets the levels of these cells, [cohort, signal], and the evidence behind them."""
        self.level_state.clear(cells)
        self.stage.clear_evidence(cells, drift)
        self.encoders.clear_evidence(cells, drift)
        self.harm_history.reset(np.asarray(cells.any(axis=1)))


@dataclass
class MonitorState(Component, record=MonitorStateRecord):
    """All that a monitor has learned from live windows. Each operation on it reaches every part."""

    summariser: SummariserState
    fleet: DeviceState
    quality: QualityStage
    drift: DriftState | None
    boundaries: LevelState
    releases: ReleaseStage | None = None
    breaks: BreakStage | None = None  # of a model with a reference, and of no layer
    notifications: NotificationPolicy = field(default_factory=NotificationPolicy)
    warm_up: WarmUp = field(default_factory=WarmUp)
    # Thin windows that wait to be merged, for the gauges of the columns' means.
    means: ThinWindows = field(default_factory=lambda: ThinWindows([]))
    drift_episodes: EpisodeTracker = field(default_factory=EpisodeTracker)
    quality_episodes: EpisodeTracker = field(default_factory=EpisodeTracker)
    new_categories: NewCategories = field(default_factory=NewCategories)
    failure_sums: RecentSums = field(default_factory=RecentSums)  # of the checks, in the parts of FailureSum
    boundary_periods: BoundaryPeriods = field(default_factory=BoundaryPeriods)
    lateness: LatenessModel = field(default_factory=LatenessModel)
    activity: CohortActivity = field(default_factory=CohortActivity)
    pauses: list[PauseSpan] = field(default_factory=list)  # those that have been applied to this state
    windows: int = 0  # the number of closed windows
    end: int = 0  # of the newest closed window
    # The start times of the recent windows.
    starts: Annotated[Ints, Axes(OTHER)] = field(default_factory=lambda: np.empty(0, np.int64))
    # The time of each cohort's last row.
    newest: Annotated[Floats, Axes(COHORT, empty=np.nan)] = field(default_factory=lambda: np.empty(0))
    # The windows since the last scored one that had rows, but no values or reference to score them with.
    unscored_windows: Annotated[Ints, Axes(COHORT)] = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def start(cls, model: Model, baseline: Baseline, summariser: SummariserState, fleet: DeviceState) -> Self:
        quality = QualityStage.start(model, Checklist(baseline.basis.names))
        drift = DriftState.start(model, baseline.drift) if baseline.drift else None
        return cls(
            summariser,
            fleet,
            quality,
            drift,
            no_crossings(model),
            ReleaseStage.start(model, baseline.releases),
        )

    @property
    def cohort_index(self) -> CohortIndex:
        return self.summariser.cohort_index

    @property
    def signal_count(self) -> int:
        return self.drift.level_state.level.shape[1] if self.drift else 0

    @property
    def trackers(self) -> dict[str, EpisodeTracker]:
        of_breaks = self.breaks.trackers if self.breaks else {}
        of_levels = {"drift": self.drift_episodes, "quality": self.quality_episodes}
        return of_levels | of_breaks | {"category": self.new_categories.episodes}

    def open_with_cells(self) -> list[OpenEpisode]:
        return [opened for tracker in self.trackers.values() for opened in tracker.open]

    def open_episodes(self) -> list[Episode]:
        return [opened.episode for opened in self.open_with_cells()]

    def drift_levels(self) -> Ints:
        """Returns the levels of the drift signals and then of the boundaries, as [cohort, cell]."""
        cohorts = len(self.cohort_index)
        of_signals = [self.drift.level_state.levels(cohorts)] if self.drift else []
        of_boundaries = boundaries.LEVEL_FACTOR * self.boundaries.levels(cohorts)
        return np.concatenate([*of_signals, of_boundaries], axis=-1)

    def quality_levels(self) -> Ints:
        """Returns the levels of the checks, as [cohort, check]."""
        return self.quality.level_state.levels(len(self.cohort_index))

    def note_starts(self, windows: Windows) -> None:
        """Keeps the start times of the recent windows, by which an episode says when its change began."""
        self.starts = np.append(self.starts[-RECENT_WINDOWS:], windows.starts)

    def note_closed(self, windows: Windows, summary: Summary, reasons: Ints) -> None:
        """Counts windows that have passed every stage. `reasons` holds Unscored, [window, cohort, column]."""
        self.windows += len(windows)
        self.end = int(windows.ends[-1])
        self.grow(COHORT, reasons.shape[1])
        self.newest = np.fmax(self.newest, np.fmax.reduce(summary.newest))
        best = reasons.min(axis=-1)
        # A thin window or a fault does not count: the first is merged forward, and the second is reported.
        unscorable = (best > Unscored.FAULT) & (best < Unscored.NO_REFERENCE) & (summary.rows > 0)
        for window in range(len(windows)):
            scored = best[window] == Unscored.SCORED
            self.unscored_windows = np.where(scored, 0, self.unscored_windows + unscorable[window])

    def clear_unscored_windows(self, cohorts: Bools) -> None:
        self.unscored_windows = self.unscored_windows * ~cohorts

    def take_unscored_windows(self, old: Self) -> None:
        """Takes over the counts of a state whose cohorts have the same positions."""
        self.unscored_windows = old.unscored_windows
        self.grow(COHORT, len(self.cohort_index))


def no_crossings(model: Model) -> LevelState:
    """Returns the level state of boundaries that have never been crossed."""
    return LevelState.empty(
        boundaries.thresholds(model.persistence.stabilisation), (0, len(model.boundaries))
    )
