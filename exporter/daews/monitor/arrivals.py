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
from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.episodes.tracker import Tracker
from daews.ingest.values.categories import without_decimal_zero
from daews.levels.persistence import UNSEEN, Track
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.positions import Sources
from daews.monitor.settings import Grouping
from daews.monitor.state import State
from daews.quality.checks import SURGE, VOLUME, Checklist
from daews.quality.devices import Fleet
from daews.quality.gaps import Gaps
from daews.quality.recurrence import Recurrence
from daews.quality.rerouting import Rerouting
from daews.quality.stage import QualityStage, quality_thresholds, volume_shape
from daews.quality.volume import Traffic, VolumeShape
from daews.windows.cohorts import Roster
from daews.windows.lateness import Habits
from daews.windows.pauses import Span
from daews.windows.retirement import Absence
from daews.windows.summaries.device_observations import DeviceNames
from daews.windows.summaries.summarise import Register

_CADENCE = ("newest", "seen_until", "reports", "mean_gap", "longest_gap", "lateness")  # of a `Fleet`


@dataclass(frozen=True)
class Arrivals:
    grouping: Grouping
    shape: VolumeShape
    roster: Roster
    devices: DeviceNames
    fleet: Fleet  # without columns
    columns: tuple[str, ...]  # whose checks are included
    quality: QualityStage
    incidents: Tracker
    habits: Habits
    absence: Absence
    pauses: list[Span]
    newest: Floats
    starts: Ints
    windows: int
    end: int

    @classmethod
    def of(cls, state: State, baseline: Baseline, grouping: Grouping) -> Self:
        roster = state.register.roster
        return cls(
            grouping=grouping,
            shape=volume_shape(baseline, len(roster), grouping.window_micros),
            roster=roster,
            devices=state.register.devices,
            fleet=state.fleet.with_columns(np.zeros(0, np.int64)),
            columns=baseline.basis.names,
            quality=state.quality,
            incidents=state.quality_episodes,
            habits=state.habits,
            absence=state.absence,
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
            track=checks.track(self.quality.track),
            varied=checks.take(self.quality.varied, -1),
        )
        incidents = Tracker([replace(each) for each in self.incidents.open])
        ended = incidents.renumber(checks.renumbering, self.end)
        return replace(self, columns=names, quality=quality, incidents=incidents), ended

    def restore(
        self,
        state: State,
        model: Model,
        baseline: Baseline,
        grouping: Grouping,
        altered: Collection[str] = (),
    ) -> list[Episode]:
        """Fills in a state that has just started. Gives the incidents that end, as their subject is gone."""
        arrivals, ended = self.with_columns(baseline.basis.names, altered)
        roster = state.register.roster = self._joined_roster(state.register.roster, model)
        cohorts = Sources.matching(_keys(self.roster), _keys(roster))
        roster.attended = cohorts.take(self.roster.attended, 0)
        roster.rows = np.maximum(widen(roster.rows, len(roster)), cohorts.take(self.roster.rows, 0))
        stretch = grouping.stretch_from(self.grouping)

        state.windows, state.end, state.starts, state.pauses = (
            self.windows,
            self.end,
            self.starts,
            self.pauses,
        )
        state.newest, state.blind = cohorts.take(self.newest, 0, np.nan), np.zeros(len(roster), np.int64)
        state.habits = _habits(self.habits, cohorts, stretch or 1)
        quiet = (cohorts.take(self.absence.quiet, 0) / (stretch or np.inf)).astype(np.int64)
        state.absence = Absence(quiet, cohorts.take(self.absence.retired, 0))

        quality = state.quality = _quality(arrivals.quality, cohorts, model)
        before = replace(self.shape, sources=cohorts.take(self.shape.sources, 0))
        after = volume_shape(baseline, len(roster), grouping.window_micros)
        quality.traffic.convert(before, after, self.end, stretch or 1)

        checklist = Checklist(baseline.basis.names)
        void = np.zeros(quality.track.level.shape, bool)
        if stretch is None:
            quality.traffic.relearn(np.ones(len(roster), bool))
            void[:, [VOLUME, SURGE]] = True
        elif stretch < 1:
            # Rows may come in bursts that longer windows hid. But a shortfall must not be learned as usual.
            quality.traffic.relearn(quality.track.level[:, VOLUME] == 0)
        if grouping.devices == self.grouping.devices:
            self._restore_devices(state.register, state.fleet, model, cohorts)
        else:
            void[:, checklist.named("silent_devices")] = True
        quality.track = quality.track.without(void)

        incidents = state.quality_episodes = arrivals.incidents
        _renumber_cohorts(incidents, cohorts.renumbering)
        return ended + incidents.release({(at, check) for at, check in np.argwhere(void)}, self.end, "reset")

    def _joined_roster(self, reference: Roster, model: Model) -> Roster:
        """The reference's cohorts, and then the others that still send, or should."""
        old = self.roster
        if self.grouping.cohorts == model.cohorts and old.names[: len(reference)] == reference.names:
            joined = replace(old, names=[*old.names], splits=[*old.splits], vacant=[*old.vacant])
        else:
            joined, known = reference, set(_keys(reference))
            retired = widen(self.absence.retired, len(old))
            for at, key in enumerate(_keys(old)):
                if key not in known and not retired[at]:
                    column = self.grouping.cohorts[old.splits[at]]
                    if column in model.cohorts:
                        joined.names.append(old.names[at])
                        joined.splits.append(model.cohorts.index(column))
        joined.release_split = len(model.cohorts) - 1 if model.version else None
        return joined

    def _restore_devices(self, register: Register, fleet: Fleet, model: Model, cohorts: Sources) -> None:
        """Each device's cadence. What its values should be is for the new reference to say."""
        live = np.flatnonzero(self.fleet.seen_until > 0)
        names: pl.Series = self.devices.names.gather(live)
        at = register.devices.place(names, len(register.devices.names) + len(live))
        fleet.widen(len(register.devices.names))
        for name in _CADENCE:
            getattr(fleet, name)[at] = getattr(self.fleet, name)[live]
        for gaps in (fleet.mean_gap, fleet.longest_gap):  # they are measured in whole windows
            gaps[at] = np.maximum(gaps[at], model.window.micros * (gaps[at] > 0))
        moved = cohorts.renumbering
        new_position = np.array([moved.get(cohort, 0) for cohort in range(len(self.roster))])
        splits = Sources.matching(self.grouping.cohorts, model.cohorts or [None])
        fleet.cohorts[:, at] = new_position[splits.take(self.fleet.cohorts[:, live], 0)]


def _keys(roster: Roster) -> list[tuple[str, str]]:
    """One roster may have `firmware=2.0` where another has `firmware=2`."""
    parted = (name.partition("=") for name in roster.names)
    return [(column, without_decimal_zero(value)) for column, _, value in parted]


def _renumber_cohorts(incidents: Tracker, kept: Mapping[int, int]) -> None:
    for each in incidents.open:
        each.members, each.named = (
            [(kept[cohort], check) for cohort, check in cells if cohort in kept]
            for cells in (each.members, each.named)
        )
        each.lead = kept.get(each.lead, 0)


def _habits(old: Habits, cohorts: Sources, stretch: float) -> Habits:
    return replace(
        old,
        windows=cohorts.take(old.windows, 0),
        share=cohorts.take(old.share, 0),
        lag=cohorts.take(old.lag, 0) / stretch,
        late_until=cohorts.take(old.late_until, 0),
    )


def _quality(old: QualityStage, cohorts: Sources, model: Model) -> QualityStage:
    return QualityStage(
        _traffic(old.traffic, cohorts),
        Recurrence(*(cohorts.take(each, 1) for each in vars(old.recurrence).values())),
        _with_lags(cohorts.track(old.track, -2), model),
        cohorts.take(old.varied, 0),
    )


def _traffic(old: Traffic, cohorts: Sources) -> Traffic:
    return Traffic(
        rows=cohorts.take(old.rows, 1),
        shape=cohorts.take(old.shape, 1),
        windows=cohorts.take(old.windows, 1),
        owed=cohorts.take(old.owed, 0),
        dispersion=cohorts.take(old.dispersion, 0, 1),
        compared=cohorts.take(old.compared, 0),
        unrest=cohorts.take(old.unrest, 0),
        rerouting=Rerouting(*(cohorts.take(each, 0) for each in vars(old.rerouting).values())),
        gaps=Gaps(*(cohorts.take(each, 0) for each in vars(old.gaps).values())),
        late=cohorts.take(old.late, 0),
        prior=cohorts.take(old.prior, 0),
    )


def _with_lags(track: Track, model: Model) -> Track:
    """As many lags as today's persistence has. A level is held even if the scores that raised it go."""
    thresholds = quality_thresholds(model)
    return replace(
        track,
        scores=widen(track.scores[: thresholds.k], thresholds.k, 0, UNSEEN),
        smoothed=widen(track.smoothed[: thresholds.stabilisation], thresholds.stabilisation, 0, UNSEEN),
        stored=np.maximum(track.stored, track.level),
    )
