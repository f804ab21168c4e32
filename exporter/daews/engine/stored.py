"""A monitor at rest: the parts that it is stored in, and what a changed config makes of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daews.config.schema import Derived, Model
from daews.engine import amnesty, carry, codec
from daews.engine.baseline import Baseline
from daews.engine.fit import Past
from daews.engine.publish import LastWindow
from daews.engine.rebudget import can_rebudget
from daews.engine.settings import BUDGET, REFERENCE, Changes, settings_of
from daews.engine.state import State, no_crossings
from daews.engine.versions import Approved
from daews.policy.episode import Episode

STATE, BASELINE, LESSONS = "state", "baseline", "lessons"


@dataclass(frozen=True)
class Saved:
    """The part that changes with every window."""

    settings: dict[str, str]
    boundaries: str
    state: State
    last: LastWindow | None


@dataclass(frozen=True)
class Periods:
    periods: list[Past]


@dataclass(frozen=True)
class Loss:
    """What a new config would cost a stored monitor."""

    everything: list[str]  # the settings behind it, if no state is kept
    columns: list[str]  # otherwise, those whose state goes
    learned_calibration: bool
    episodes: list[Episode]  # open ones that concern what is lost
    windows: int


@dataclass(frozen=True)
class Stored:
    """A stored monitor, as the model of today's config finds it."""

    model: Model
    saved: Saved
    baseline: Baseline
    changes: Changes

    @classmethod
    def read(cls, model: Model, parts: Mapping[str, bytes], settings: Mapping[str, str]) -> Self | None:
        if STATE not in parts:
            return None
        saved = codec.decode(Saved, parts[STATE])
        baseline = codec.decode(Baseline, parts[BASELINE])
        return cls(model, saved, baseline, Changes.between(saved.settings, settings))

    @property
    def stands(self) -> bool:
        """Whether the baseline needs no new fit."""
        keys = self.changes.keys
        return not keys or (keys == {BUDGET} and can_rebudget(self.baseline, self.model))

    def resume(self, parts: Mapping[str, bytes]) -> list[Episode]:
        """Completes the saved state. Gives the episodes that changed boundaries end."""
        state = self.saved.state
        state.lessons.periods = codec.decode(Periods, parts[LESSONS]).periods
        if self.saved.boundaries == boundaries_of(self.model):
            return []
        state.boundaries = no_crossings(self.model)
        return state.drift_episodes.forget(state.drift.track.level.shape[1] if state.drift else 0, state.end)

    def bequeath(self, new: State, after: Baseline) -> list[Episode]:
        """Hands on what a new baseline leaves true. Gives the episodes of the rest, which end."""
        old, before, changes, ended = self.saved.state, self.baseline, self.changes, []
        new.windows, new.end = old.windows, old.end
        if carry.same_traffic(old, before, new, after):
            if not changes.sweeping:
                boundaries = len(self.model.boundaries) * (self.saved.boundaries == boundaries_of(self.model))
                ended += carry.carry_drift(old, before, new, after, changes, boundaries)
            if not changes.sweeping or (changes.only_the_reference and _same_volume(before, after)):
                ended += carry.carry_quality(old, before, new, after, changes.columns)
        if new.releases and old.releases and not changes.keys & {"version", "prediction"}:
            same = new.register.roster is old.register.roster and not changes.sweeping
            new.releases.inherit(old.releases, self.model, before, after, same_cohorts=same)
        return ended + old.drift_episodes.forget(0, old.end) + old.quality_episodes.forget(0, old.end)


def loss_of(model: Model, parts: Mapping[str, bytes], approved: Approved | None = None) -> Loss | None:
    """None if opening these parts with this config keeps everything."""
    if not (stored := Stored.read(model, parts, settings_of(model, approved))):
        return None
    if isinstance(model, Derived) and not approved:  # its reference is its parent's, and is told of there
        stored = replace(stored, changes=Changes(stored.changes.keys - {REFERENCE}))
    sweeping, state = stored.changes.sweeping, stored.saved.state
    if "recipe" in stored.changes.keys:
        sweeping = [*sweeping, "what its columns are computed from"]
    columns = [name for name in stored.changes.columns if name in stored.baseline.basis.names]
    learned = stored.baseline.learned_live and not stored.stands
    if not (sweeping or columns or learned):
        return None
    hit = [each for each in state.open_episodes() if sweeping or set(each.features) & set(columns)]
    return Loss(sweeping, columns, learned, hit, state.windows)


def retired_state(parts: Mapping[str, bytes]) -> bytes:
    """The part "state" of a model that is no longer watched, so that a return resumes no episode."""
    saved = codec.decode(Saved, parts[STATE])
    amnesty.retire_model(saved.state, codec.decode(Baseline, parts[BASELINE]))
    return codec.encode(saved)


def boundaries_of(model: Model) -> str:
    return model.model_dump_json(include={"boundaries"}, exclude_defaults=True)


def _same_volume(before: Baseline, after: Baseline) -> bool:
    return not (before.volume and after.volume) or np.array_equal(before.volume.mean, after.volume.mean)
