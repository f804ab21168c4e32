"""A monitor at rest: the parts that it is stored in, and what a changed config makes of them."""

import json
from collections.abc import Mapping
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

STATE, BASELINE, LESSONS, ARRIVALS = "state", "baseline", "lessons", "arrivals"


@dataclass(frozen=True)
class Checkpoint(Storable, record=CheckpointRecord):
    """The part that changes with every window."""

    settings: dict[str, str]
    boundaries: str
    state: MonitorState
    last: LastWindow | None


@dataclass(frozen=True)
class WarmUpPeriods(Storable, record=WarmUpPeriodsRecord):
    periods: list[ReferenceWindows]


@dataclass(frozen=True)
class StateLoss:
    """What a new config would cost a stored monitor."""

    everything: list[str]  # the settings behind it, if no evidence of drift is kept
    columns: list[str]  # otherwise, those whose state goes
    learned_calibration: bool
    episodes: list[Episode]  # open ones that concern what is lost
    windows: int


@dataclass(frozen=True)
class StoredMonitor:
    """A stored monitor, as the model of today's config finds it."""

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
    def stands(self) -> bool:
        """Whether the baseline needs no new fit."""
        keys = self.changes.keys - LIMITS
        if self._admits_more_of_the_reference:
            return False
        return not keys or (keys == {BUDGET} and can_rebudget(self.baseline, self.model))

    @property
    def _admits_more_of_the_reference(self) -> bool:
        """Whether a raised limit lets a fit take in cohorts that it had to leave out, and displace none."""
        if COHORT_LIMIT not in self.changes.keys or not self.baseline.drift or self.baseline.learned_live:
            return False
        given = self.saved.settings.get(COHORT_LIMIT)
        limit: int = json.loads(given) if given else Model.model_fields[COHORT_LIMIT].default
        fitted = len(self.baseline.drift.anchor.windows)  # with `all`
        return limit < min(fitted, self.model.max_cohorts) and fitted == len(
            self.saved.state.summariser.cohort_index
        )

    def resume(self, parts: Mapping[str, bytes]) -> list[Episode]:
        """Completes the saved state. Gives the episodes that changed boundaries end."""
        state = self.saved.state
        state.warm_up.periods = codec.decode(WarmUpPeriods, parts[LESSONS]).periods
        if self.saved.boundaries == boundaries_of(self.model):
            return []
        state.boundaries = no_crossings(self.model)
        return state.drift_episodes.forget(state.signal_count, state.end)

    def bequeath(self, new: MonitorState, after: Baseline, grouping: Grouping) -> list[Episode]:
        """Hands on what a new baseline leaves true. Gives the episodes of the rest, which end."""
        old, before, changes = self.saved.state, self.baseline, self.changes
        same_traffic = config_change.same_traffic(old, before, new, after)
        spared = same_traffic and not changes.sweeping
        same_rows = same_traffic and changes.only_the_reference and _same_volume(before, after)
        altered = changes.columns if spared or same_rows else before.basis.names
        ended = self.arrivals.restore(new, self.model, after, grouping, altered)
        if spared:
            boundaries = len(self.model.boundaries) * (self.saved.boundaries == boundaries_of(self.model))
            ended += config_change.carry_drift(old, before, new, after, changes, boundaries)
        if new.releases and old.releases and not changes.keys & {"version", "prediction"}:
            new.releases.inherit(old.releases, self.model, before, after, same_cohorts=spared)
        return ended + old.drift_episodes.forget(0, old.end)

    @property
    def arrivals(self) -> Arrivals:
        return Arrivals.of(self.saved.state, self.baseline, Grouping.of(self.saved.settings))


def loss_of(
    model: Model, parts: Mapping[str, bytes], approved: ApprovedReference | None = None
) -> StateLoss | None:
    """None if opening these parts with this config keeps everything."""
    if not (stored := StoredMonitor.read(model, parts, settings_of(model, approved))):
        return None
    if isinstance(model, Derived) and not approved:  # its reference is its parent's, and is told of there
        stored = replace(stored, changes=SettingChanges(stored.changes.keys - {REFERENCE}))
    sweeping, state = stored.changes.sweeping, stored.saved.state
    if "recipe" in stored.changes.keys:
        sweeping = [*sweeping, "what its columns are computed from"]
    columns = [name for name in stored.changes.columns if name in stored.baseline.basis.names]
    learned = stored.baseline.learned_live and not stored.stands
    if not (sweeping or columns or learned):
        return None
    lasting = stored.arrivals.with_columns(())[0].incidents.open
    ending = (each for each in state.open_episodes() if all(each.id != kept.episode.id for kept in lasting))
    hit = [each for each in ending if sweeping or set(each.features) & set(columns)]
    return StateLoss(sweeping, columns, learned, hit, state.windows)


def retired_state(parts: Mapping[str, bytes]) -> bytes:
    """The part "state" of a model that is no longer watched, so that a return resumes no episode."""
    saved = codec.decode(Checkpoint, parts[STATE])
    resets.retire_model(saved.state, codec.decode(Baseline, parts[BASELINE]))
    return codec.encode(saved)


def boundaries_of(model: Model) -> str:
    return model.model_dump_json(include={"boundaries"}, exclude_defaults=True)


def _same_volume(before: Baseline, after: Baseline) -> bool:
    return not (before.volume and after.volume) or np.array_equal(before.volume.mean, after.volume.mean)
