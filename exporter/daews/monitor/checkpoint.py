"""The parts in which a monitor is stored, and how much of them still holds under a changed config."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daews.checkpoint import codec
from daews.checkpoint.record import Storable
from daews.config.schema import Derived, Model
from daews.episodes.episode import Episode
from daews.monitor import config_change, resets
from daews.monitor.arrivals import Arrivals
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.fitting.budget_change import can_rebudget
from daews.monitor.fitting.fit import ReferenceWindows
from daews.monitor.outputs.snapshot import LastWindow
from daews.monitor.records import CheckpointRecord, WarmUpPeriodsRecord
from daews.monitor.reference_change import LastingEpisodes
from daews.monitor.settings import (
    BUDGET,
    COHORT_LIMIT,
    LIMITS,
    REFERENCE,
    Grouping,
    SettingChanges,
    settings_of,
)
from daews.monitor.state import MonitorState, no_crossings

# The names under which the store keeps the parts. They belong to the stored format.
STATE = "state"
BASELINE = "baseline"
WARM_UP = "lessons"
ARRIVALS = "arrivals"


@dataclass(frozen=True)
class Checkpoint(Storable, record=CheckpointRecord):
    """The part that changes with every window."""

    settings: dict[str, str]
    boundaries: str  # as `boundaries_of` gives them
    state: MonitorState
    last: LastWindow | None


@dataclass(frozen=True)
class WarmUpPeriods(Storable, record=WarmUpPeriodsRecord):
    """The finished periods of the warm-up. They are large and seldom change, so they are stored apart."""

    periods: list[ReferenceWindows]


@dataclass(frozen=True)
class StateLoss:
    """What a new config would cost a stored monitor."""

    everything: list[str]  # the changed settings that no evidence of drift survives
    columns: list[str]  # the columns whose state is lost
    learned_calibration: bool  # a calibration from live windows is lost
    episodes: list[Episode]  # the open ones that concern what is lost
    windows: int  # that the monitor has closed


@dataclass(frozen=True)
class StoredMonitor:
    """A stored monitor, together with the changes to its config since it was saved."""

    model: Model
    saved: Checkpoint
    baseline: Baseline
    changes: SettingChanges

    @classmethod
    def read(cls, model: Model, parts: Mapping[str, bytes], settings: Mapping[str, str]) -> Self | None:
        if STATE not in parts:
            return None
        saved = codec.decode(Checkpoint, parts[STATE])
        baseline = codec.decode(Baseline, parts[BASELINE])
        return cls(model, saved, baseline, SettingChanges.between(saved.settings, settings))

    @property
    def baseline_holds(self) -> bool:
        """Says whether the baseline needs no new fit."""
        keys = self.changes.keys - LIMITS
        if self._admits_more_of_the_reference:
            return False
        return not keys or (keys == {BUDGET} and can_rebudget(self.baseline, self.model))

    @property
    def _admits_more_of_the_reference(self) -> bool:
        """Says whether a raised limit lets a new fit add the cohorts that it left out, and displace none."""
        if COHORT_LIMIT not in self.changes.keys or not self.baseline.drift or self.baseline.learned_live:
            return False
        given = self.saved.settings.get(COHORT_LIMIT)
        limit: int = json.loads(given) if given else Model.model_fields[COHORT_LIMIT].default
        fitted = len(self.baseline.drift.anchor.windows)  # with `all`
        no_live_cohorts = fitted == len(self.saved.state.cohort_index)
        return limit < min(fitted, self.model.max_cohorts) and no_live_cohorts

    def resume(self, parts: Mapping[str, bytes]) -> list[Episode]:
        """Completes the saved state for use. Returns the episodes that end because boundaries changed."""
        state = self.saved.state
        state.warm_up.periods = codec.decode(WarmUpPeriods, parts[WARM_UP]).periods
        if self.saved.boundaries == boundaries_of(self.model):
            return []
        state.boundaries = no_crossings(self.model)
        return state.drift_episodes.drop_signals_from(state.signal_count, state.end)

    def carry_over(
        self, new: MonitorState, new_baseline: Baseline, grouping: Grouping, unexplained: Collection[str] = ()
    ) -> list[Episode]:
        """Moves to a new state what still holds under a new baseline. Returns the episodes that end.

        `unexplained` has the ids of the episodes that outlast a change of the reference.
        """
        old, old_baseline, changes = self.saved.state, self.baseline, self.changes
        same_traffic = config_change.same_traffic(old, old_baseline, new, new_baseline)
        drift_holds = same_traffic and not changes.sweeping
        same_rows = same_traffic and changes.only_the_reference and _same_volume(old_baseline, new_baseline)
        altered = changes.columns if drift_holds or same_rows else old_baseline.basis.names
        lasting = unexplained if changes.only_the_reference else ()
        incidents = [opened.episode for opened in old.quality_episodes.open if opened.episode.id in lasting]
        altered = [name for name in altered if not any(name in each.features for each in incidents)]
        ended = self.arrivals.restore(new, self.model, new_baseline, grouping, altered)
        if lasting:
            LastingEpisodes(lasting, old, old_baseline, new, new_baseline).carry()
        if drift_holds:
            same_boundaries = self.saved.boundaries == boundaries_of(self.model)
            boundaries = len(self.model.boundaries) if same_boundaries else 0
            ended += config_change.carry_drift(old, old_baseline, new, new_baseline, changes, boundaries)
        if new.releases and old.releases and not changes.keys & {"version", "prediction"}:
            new.releases.inherit(
                old.releases, self.model, old_baseline, new_baseline, same_cohorts=drift_holds
            )
        ended += config_change.carry_breaks(old, new, unchanged=drift_holds and not changes.columns)
        still_new = any(opened.episode.id in lasting for opened in old.new_categories.episodes.open)
        if (drift_holds and not changes.columns) or (same_traffic and still_new):
            new.new_categories = old.new_categories
        else:  # a category that the new reference lacks too is found, and told, again
            ended += old.new_categories.episodes.drop_signals_from(0, old.end)
        new.notifications = replace(old.notifications, importance=new.notifications.importance)
        return ended + old.drift_episodes.drop_signals_from(0, old.end)

    @property
    def arrivals(self) -> Arrivals:
        return Arrivals.of(self.saved.state, self.baseline, Grouping.of(self.saved.settings))


def loss_of(
    model: Model, parts: Mapping[str, bytes], approved: ApprovedReference | None = None
) -> StateLoss | None:
    """Returns what opening these parts with this config would lose, or None if it keeps everything."""
    stored = StoredMonitor.read(model, parts, settings_of(model, approved))
    if not stored:
        return None
    if isinstance(model, Derived) and not approved:  # a change of reference is reported for its model
        stored = replace(stored, changes=SettingChanges(stored.changes.keys - {REFERENCE}))
    sweeping, state = stored.changes.sweeping, stored.saved.state
    if "recipe" in stored.changes.keys:
        sweeping = [*sweeping, "what its columns are computed from"]
    columns = [name for name in stored.changes.columns if name in stored.baseline.basis.names]
    learned = stored.baseline.learned_live and not stored.baseline_holds
    if not (sweeping or columns or learned):
        return None
    without_columns, _ = stored.arrivals.with_columns(())
    lasting = {opened.episode.id for opened in without_columns.incidents.open}  # the incidents of rows
    ending = [
        episode
        for episode in state.open_episodes()
        if episode.id not in lasting and (sweeping or set(episode.features) & set(columns))
    ]
    return StateLoss(sweeping, columns, learned, ending, state.windows)


def retired_state(parts: Mapping[str, bytes]) -> bytes:
    """Returns the state of a retired model with its episodes ended, so that none resumes if it returns."""
    saved = codec.decode(Checkpoint, parts[STATE])
    resets.retire_model(saved.state, codec.decode(Baseline, parts[BASELINE]))
    return codec.encode(saved)


def boundaries_of(model: Model) -> str:
    """Returns the boundaries as text, which is stored so that a change to them is noticed."""
    return model.model_dump_json(include={"boundaries"}, exclude_defaults=True)


def _same_volume(before: Baseline, after: Baseline) -> bool:
    if not (before.volume and after.volume):
        return True
    return np.array_equal(before.volume.mean, after.volume.mean)
