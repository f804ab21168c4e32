"""Which cohorts and devices send rows, how many, and which of them are overdue.

This is learned from live traffic, so neither a new config nor a new reference makes it untrue. Every state
that replaces another starts from it. A copy is stored beside the state, so that it outlasts a repair too.
"""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from daews.arrays import Floats, Ints
from daews.checkpoint.component import (
    CELL,
    CHECK,
    COHORT,
    COLUMN,
    DEVICE,
    NUMERIC_COLUMN,
    OTHER,
    SPLIT,
    Axes,
    Component,
    matching_positions,
    renumbering,
)
from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.episodes.tracker import EpisodeTracker
from daews.ingest.values.categories import without_decimal_zero
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.records import ArrivalsRecord
from daews.monitor.resets import cells_in
from daews.monitor.settings import Grouping
from daews.monitor.state import MonitorState
from daews.quality.checks import SURGE, VOLUME, Checklist
from daews.quality.devices import DeviceState
from daews.quality.stage import QualityStage
from daews.quality.volume import VolumeShape
from daews.windows.cohorts import CohortIndex
from daews.windows.lateness import LatenessModel
from daews.windows.pauses import PauseSpan
from daews.windows.retirement import CohortActivity
from daews.windows.summaries.device_observations import DeviceIndex


@dataclass
class Arrivals(Component, record=ArrivalsRecord):
    """The part of a monitor's state that outlasts a new baseline. MonitorState explains the fields."""

    grouping: Grouping
    shape: VolumeShape
    cohort_index: CohortIndex
    devices: DeviceIndex
    fleet: DeviceState  # without the devices' values
    columns: tuple[str, ...]  # the columns whose checks are included
    quality: QualityStage
    incidents: EpisodeTracker
    lateness: LatenessModel
    activity: CohortActivity
    pauses: list[PauseSpan]
    newest: Annotated[Floats, Axes(COHORT, empty=np.nan)]
    starts: Annotated[Ints, Axes(OTHER)]
    windows: int
    end: int

    @classmethod
    def of(cls, state: MonitorState, baseline: Baseline, grouping: Grouping) -> Self:
        cohort_index = state.summariser.cohort_index
        return cls(
            grouping=grouping,
            shape=baseline.volume_shape(len(cohort_index), grouping.window_micros),
            cohort_index=cohort_index,
            devices=state.summariser.devices,
            fleet=state.fleet.remapped({NUMERIC_COLUMN: np.zeros(0, np.int64)}),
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
        """Returns a copy with the checks of these columns, and the incidents that end with the others.

        The checks of new and `altered` columns start empty.
        """
        columns = matching_positions([None if name in altered else name for name in self.columns], names)
        checks = matching_positions(_check_keys(self.columns, altered), _check_keys(names))
        quality = self.quality.remapped({COLUMN: columns, CHECK: checks, CELL: checks})
        incidents = EpisodeTracker([replace(opened) for opened in self.incidents.open])
        ended = incidents.renumber_signals(renumbering(checks), self.end)
        return replace(self, columns=names, quality=quality, incidents=incidents), ended

    def restore(
        self,
        state: MonitorState,
        model: Model,
        baseline: Baseline,
        grouping: Grouping,
        altered: Collection[str] = (),
    ) -> list[Episode]:
        """Fills in a state that has just started. Returns the incidents whose subject is gone, which end."""
        cohort_index = self._joined_cohort_index(state.cohort_index, model)
        cohorts = matching_positions(_cohort_keys(self.cohort_index), _cohort_keys(cohort_index))
        splits = matching_positions(self.grouping.cohorts, model.cohorts or [None])
        moved, ended = self.with_columns(baseline.basis.names, altered)
        moved = moved.remapped({COHORT: cohorts, SPLIT: splits})
        moved.incidents.renumber_cohorts(renumbering(cohorts))
        cohort_index.take_counts(moved.cohort_index)

        stretch = grouping.stretch_from(self.grouping)
        old_shape = self.shape.with_cohorts(cohorts)
        new_shape = baseline.volume_shape(len(cohort_index), grouping.window_micros)
        moved.quality.change_windows(model, old_shape, new_shape, self.end, stretch)
        moved.lateness.stretch_windows(stretch or 1)
        moved.activity.stretch_windows(stretch)

        state.summariser.cohort_index = cohort_index
        state.quality = moved.quality
        state.quality_episodes = moved.incidents
        state.lateness = moved.lateness
        state.activity = moved.activity
        state.pauses = moved.pauses
        state.newest = moved.newest
        state.starts = moved.starts
        state.windows = moved.windows
        state.end = moved.end
        state.grow(COHORT, len(cohort_index))

        # The checks whose meaning has changed lose their levels.
        outdated = np.zeros(state.quality_levels().shape, bool)
        if stretch is None:
            outdated[:, [VOLUME, SURGE]] = True
        if grouping.devices == self.grouping.devices:
            moved._restore_devices(state, model)
        else:
            outdated[:, Checklist(baseline.basis.names).named("silent_devices")] = True
        state.quality.level_state.clear(outdated)
        return ended + state.quality_episodes.remove_cells(cells_in(outdated), self.end, "reset")

    def _joined_cohort_index(self, of_reference: CohortIndex, model: Model) -> CohortIndex:
        """Returns an index of the reference's cohorts, and then of the others that are expected to send."""
        old = self.cohort_index
        if self.grouping.cohorts == model.cohorts and old.names[: len(of_reference)] == of_reference.names:
            joined = replace(old, names=[*old.names], splits=[*old.splits], vacant=[*old.vacant])
        else:
            joined = of_reference
            known = set(_cohort_keys(of_reference))
            self.activity.resize(len(old))
            for cohort, key in enumerate(_cohort_keys(old)):
                if key in known or self.activity.retired[cohort]:
                    continue
                column = self.grouping.cohorts[old.splits[cohort]]
                if column in model.cohorts:
                    joined.append(old.names[cohort], model.cohorts.index(column))
        joined.find_release_split(model)
        return joined

    def _restore_devices(self, state: MonitorState, model: Model) -> None:
        """Restores each device's cadence. What its values should be is learned from the new reference."""
        expected = self.fleet.expected_devices()
        devices = state.summariser.devices
        positions = devices.place(self.devices.names.gather(expected), len(devices.names) + len(expected))
        state.fleet.grow(DEVICE, len(devices.names))
        state.fleet.take_cadence(self.fleet.remapped({DEVICE: expected}), positions, model.window.micros)


def _check_keys(columns: tuple[str, ...], altered: Collection[str] = ()) -> list[Hashable]:
    """Returns a key for each check. The checks of an altered column have None, which matches nothing."""
    checklist = Checklist(columns)
    keys: list[Hashable] = []
    for position, check in enumerate(checklist.checks):
        column = checklist.feature(position)
        keys.append(None if column in altered else (column, check))
    return keys


def _cohort_keys(cohort_index: CohortIndex) -> list[tuple[str, str]]:
    """Returns a key for each cohort, as one index may have `firmware=2.0` where another has `firmware=2`."""
    parts = (name.partition("=") for name in cohort_index.names)
    return [(column, without_decimal_zero(value)) for column, _, value in parts]
