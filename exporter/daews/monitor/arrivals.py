"""Which cohorts and devices send rows, how many, and which of them are overdue.

Live traffic teaches this, so neither a new config nor a new reference makes it untrue. Every state that
replaces another starts from it. A copy is stored beside the state, so that it outlasts a repair too.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints, widen
from daews.checkpoint.record import Storable
from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.episodes.tracker import EpisodeTracker
from daews.ingest.values.categories import without_decimal_zero
from daews.levels.persistence import UNSEEN, LevelState
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.positions import Sources
from daews.monitor.records import ArrivalsRecord
from daews.monitor.settings import Grouping
from daews.monitor.state import MonitorState
from daews.quality.checks import SURGE, VOLUME, Checklist
from daews.quality.devices import DeviceState
from daews.quality.gaps import GapModel
from daews.quality.recurrence import Recurrence
from daews.quality.rerouting import Rerouting
from daews.quality.stage import QualityStage, quality_thresholds, volume_shape
from daews.quality.volume import VolumeModel, VolumeShape
from daews.windows.cohorts import CohortIndex
from daews.windows.lateness import LatenessModel
from daews.windows.pauses import PauseSpan
from daews.windows.retirement import CohortActivity
from daews.windows.summaries.device_observations import DeviceIndex
from daews.windows.summaries.summarise import SummariserState

_CADENCE = ("newest", "seen_until", "reports", "mean_gap", "longest_gap", "lateness")  # of a `Fleet`


@dataclass(frozen=True)
class Arrivals(Storable, record=ArrivalsRecord):
    grouping: Grouping
    shape: VolumeShape
    cohort_index: CohortIndex
    devices: DeviceIndex
    fleet: DeviceState  # without columns
    columns: tuple[str, ...]  # whose checks are included
    quality: QualityStage
    incidents: EpisodeTracker
    lateness: LatenessModel
    activity: CohortActivity
    pauses: list[PauseSpan]
    newest: Floats
    starts: Ints
    windows: int
    end: int

    @classmethod
    def of(cls, state: MonitorState, baseline: Baseline, grouping: Grouping) -> Self:
        cohort_index = state.summariser.cohort_index
        return cls(
            grouping=grouping,
            shape=volume_shape(baseline, len(cohort_index), grouping.window_micros),
            cohort_index=cohort_index,
            devices=state.summariser.devices,
            fleet=state.fleet.with_columns(np.zeros(0, np.int64)),
            columns=baseline.basis.names,
            quality=state.quality,
            incidents=state.quality_episodes,
            lateness=state.lateness,
            activity=state.activity,
            pauses=state.pauses,
            newest=state.newest,
            starts=state.starts,
            windows=state.windows,
            end=state.end,
        )

    def with_columns(
        self, names: tuple[str, ...], altered: Collection[str] = ()
    ) -> tuple[Self, list[Episode]]:
        """The checks of new and `altered` columns start empty. Also gives the incidents that this ends."""
        was, now = Checklist(self.columns), Checklist(names)
        columns = Sources.matching([None if name in altered else name for name in was.columns], names)
        checks = Sources.matching(
            [
                None if was.feature(at) in altered else (was.feature(at), each)
                for at, each in enumerate(was.checks)
            ],
            [(now.feature(at), each) for at, each in enumerate(now.checks)],
        )
        quality = replace(
            self.quality,
            recurrence=Recurrence(
                *(columns.take(each, -1) for each in vars(self.quality.recurrence).values())
            ),
            level_state=checks.level_state(self.quality.level_state),
            varied=checks.take(self.quality.varied, -1),
        )
        incidents = EpisodeTracker([replace(each) for each in self.incidents.open])
        ended = incidents.renumber(checks.renumbering, self.end)
        return replace(self, columns=names, quality=quality, incidents=incidents), ended

    def restore(
        self,
        state: MonitorState,
        model: Model,
        baseline: Baseline,
        grouping: Grouping,
        altered: Collection[str] = (),
    ) -> list[Episode]:
        """Fills in a state that has just started. Gives the incidents that end, as their subject is gone."""
        arrivals, ended = self.with_columns(baseline.basis.names, altered)
        cohort_index = state.summariser.cohort_index = self._joined_cohort_index(
            state.summariser.cohort_index, model
        )
        cohorts = Sources.matching(_keys(self.cohort_index), _keys(cohort_index))
        cohort_index.attended = cohorts.take(self.cohort_index.attended, 0)
        cohort_index.rows = np.maximum(
            widen(cohort_index.rows, len(cohort_index)), cohorts.take(self.cohort_index.rows, 0)
        )
        stretch = grouping.stretch_from(self.grouping)

        state.windows, state.end, state.starts, state.pauses = (
            self.windows,
            self.end,
            self.starts,
            self.pauses,
        )
        state.newest, state.unscored_windows = (
            cohorts.take(self.newest, 0, np.nan),
            np.zeros(len(cohort_index), np.int64),
        )
        state.lateness = _habits(self.lateness, cohorts, stretch or 1)
        quiet = (cohorts.take(self.activity.quiet, 0) / (stretch or np.inf)).astype(np.int64)
        state.activity = CohortActivity(quiet, cohorts.take(self.activity.retired, 0))

        quality = state.quality = _quality(arrivals.quality, cohorts, model)
        before = replace(self.shape, sources=cohorts.take(self.shape.sources, 0))
        after = volume_shape(baseline, len(cohort_index), grouping.window_micros)
        quality.volume.convert(before, after, self.end, stretch or 1)

        checklist = Checklist(baseline.basis.names)
        void = np.zeros(quality.level_state.level.shape, bool)
        if stretch is None:
            quality.volume.relearn(np.ones(len(cohort_index), bool))
            void[:, [VOLUME, SURGE]] = True
        elif stretch < 1:
            # Rows may come in bursts that longer windows hid. But a shortfall must not be learned as usual.
            quality.volume.relearn(quality.level_state.level[:, VOLUME] == 0)
        if grouping.devices == self.grouping.devices:
            self._restore_devices(state.summariser, state.fleet, model, cohorts)
        else:
            void[:, checklist.named("silent_devices")] = True
        quality.level_state = quality.level_state.without(void)

        incidents = state.quality_episodes = arrivals.incidents
        _renumber_cohorts(incidents, cohorts.renumbering)
        return ended + incidents.release({(at, check) for at, check in np.argwhere(void)}, self.end, "reset")

    def _joined_cohort_index(self, reference: CohortIndex, model: Model) -> CohortIndex:
        """The reference's cohorts, and then the others that still send, or should."""
        old = self.cohort_index
        if self.grouping.cohorts == model.cohorts and old.names[: len(reference)] == reference.names:
            joined = replace(old, names=[*old.names], splits=[*old.splits], vacant=[*old.vacant])
        else:
            joined, known = reference, set(_keys(reference))
            retired = widen(self.activity.retired, len(old))
            for at, key in enumerate(_keys(old)):
                if key not in known and not retired[at]:
                    column = self.grouping.cohorts[old.splits[at]]
                    if column in model.cohorts:
                        joined.names.append(old.names[at])
                        joined.splits.append(model.cohorts.index(column))
        joined.release_split = len(model.cohorts) - 1 if model.version else None
        return joined

    def _restore_devices(
        self, summariser: SummariserState, fleet: DeviceState, model: Model, cohorts: Sources
    ) -> None:
        """Each device's cadence. What its values should be is for the new reference to say."""
        live = np.flatnonzero(self.fleet.seen_until > 0)
        names: pl.Series = self.devices.names.gather(live)
        at = summariser.devices.place(names, len(summariser.devices.names) + len(live))
        fleet.widen(len(summariser.devices.names))
        for name in _CADENCE:
            getattr(fleet, name)[at] = getattr(self.fleet, name)[live]
        for gaps in (fleet.mean_gap, fleet.longest_gap):  # they are measured in whole windows
            gaps[at] = np.maximum(gaps[at], model.window.micros * (gaps[at] > 0))
        moved = cohorts.renumbering
        new_position = np.array([moved.get(cohort, 0) for cohort in range(len(self.cohort_index))])
        splits = Sources.matching(self.grouping.cohorts, model.cohorts or [None])
        fleet.cohorts[:, at] = new_position[splits.take(self.fleet.cohorts[:, live], 0)]


def _keys(cohort_index: CohortIndex) -> list[tuple[str, str]]:
    """One roster may have `firmware=2.0` where another has `firmware=2`."""
    parted = (name.partition("=") for name in cohort_index.names)
    return [(column, without_decimal_zero(value)) for column, _, value in parted]


def _renumber_cohorts(incidents: EpisodeTracker, kept: Mapping[int, int]) -> None:
    for each in incidents.open:
        each.members, each.named = (
            [(kept[cohort], check) for cohort, check in cells if cohort in kept]
            for cells in (each.members, each.named)
        )
        each.lead = kept.get(each.lead, 0)


def _habits(old: LatenessModel, cohorts: Sources, stretch: float) -> LatenessModel:
    return replace(
        old,
        windows=cohorts.take(old.windows, 0),
        share=cohorts.take(old.share, 0),
        lag=cohorts.take(old.lag, 0) / stretch,
        late_until=cohorts.take(old.late_until, 0),
    )


def _quality(old: QualityStage, cohorts: Sources, model: Model) -> QualityStage:
    return QualityStage(
        _traffic(old.volume, cohorts),
        Recurrence(*(cohorts.take(each, 1) for each in vars(old.recurrence).values())),
        _with_lags(cohorts.level_state(old.level_state, -2), model),
        cohorts.take(old.varied, 0),
    )


def _traffic(old: VolumeModel, cohorts: Sources) -> VolumeModel:
    return VolumeModel(
        rows=cohorts.take(old.rows, 1),
        shape=cohorts.take(old.shape, 1),
        windows=cohorts.take(old.windows, 1),
        owed=cohorts.take(old.owed, 0),
        dispersion=cohorts.take(old.dispersion, 0, 1),
        compared=cohorts.take(old.compared, 0),
        unrest=cohorts.take(old.unrest, 0),
        rerouting=Rerouting(*(cohorts.take(each, 0) for each in vars(old.rerouting).values())),
        gaps=GapModel(*(cohorts.take(each, 0) for each in vars(old.gaps).values())),
        late=cohorts.take(old.late, 0),
        prior=cohorts.take(old.prior, 0),
    )


def _with_lags(level_state: LevelState, model: Model) -> LevelState:
    """As many lags as today's persistence has. A level is held even if the scores that raised it go."""
    thresholds = quality_thresholds(model)
    return replace(
        level_state,
        scores=widen(level_state.scores[: thresholds.k], thresholds.k, 0, UNSEEN),
        smoothed=widen(level_state.smoothed[: thresholds.stabilisation], thresholds.stabilisation, 0, UNSEEN),
        stored=np.maximum(level_state.stored, level_state.level),
    )
