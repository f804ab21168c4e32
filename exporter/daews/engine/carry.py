"""Moves what still holds from the state under one baseline to the state under the next."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from daews.arrays import Array, Ints, widen
from daews.detectors.references import Backlog, Local
from daews.encoders.inputs import Filters
from daews.engine import codec
from daews.engine.baseline import Baseline, DriftBaseline
from daews.engine.recent import Recent
from daews.engine.settings import Changes
from daews.engine.state import DriftState, State
from daews.policy.episode import Episode
from daews.policy.levels import UNSEEN, Track
from daews.policy.tracker import Tracker
from daews.quality.checks import Checklist
from daews.quality.recurrence import Recurrence


@dataclass(frozen=True)
class _Sources:
    """For each new position along an axis, the old one; -1 where there is none."""

    positions: Ints

    @classmethod
    def matching(cls, old: Sequence[Hashable | None], new: Sequence[Hashable]) -> Self:
        found = {key: at for at, key in enumerate(old)}
        return cls(np.array([found.get(key, -1) for key in new], np.int64))

    @property
    def renumbering(self) -> dict[int, int]:
        return {old: new for new, old in enumerate(self.positions.tolist()) if old >= 0}

    def take(self, old: Array, axis: int, fill: float = 0) -> Array:
        return cast(Array, widen(old, old.shape[axis] + 1, axis, fill).take(self.positions, axis))

    def track(self, old: Track) -> Track:
        scores, smoothed = (self.take(each, -1, UNSEEN) for each in (old.scores, old.smoothed))
        stored, level = (self.take(each, -1) for each in (old.stored, old.level))
        return Track(scores, smoothed, self.take(old.material, -1), stored, level)


def same_traffic(old: State, before: Baseline, new: State, after: Baseline) -> bool:
    """Whether both references have the same cohorts and cycles."""
    names = new.register.roster.names
    if before.calendar != after.calendar or old.register.roster.names[: len(names)] != names:
        return False
    return (before.volume is None) == (after.volume is None)


def carry_quality(
    old: State, before: Baseline, new: State, after: Baseline, altered: Collection[str]
) -> list[Episode]:
    """A new baseline must not make a silent source look well. Gives the episodes that end."""
    was, now = Checklist(before.basis.names), Checklist(after.basis.names)
    kept = [None if name in altered else name for name in was.columns]
    columns = _Sources.matching(kept, now.columns)
    checks = _Sources.matching(
        [
            None if was.feature(at) in altered else (was.feature(at), each)
            for at, each in enumerate(was.checks)
        ],
        [(now.feature(at), each) for at, each in enumerate(now.checks)],
    )
    recurrence = Recurrence(*(columns.take(each, -1) for each in vars(old.quality.recurrence).values()))
    new.quality = replace(
        old.quality,
        recurrence=recurrence,
        track=checks.track(old.quality.track),
        varied=checks.take(old.quality.varied, -1),
    )
    new.register.roster, new.absence, new.pauses = old.register.roster, old.absence, old.pauses
    new.newest, new.blind, new.starts, new.habits = old.newest, old.blind, old.starts, old.habits
    new.quality_episodes, old.quality_episodes = old.quality_episodes, Tracker()
    return new.quality_episodes.renumber(checks.renumbering, old.end)


def carry_drift(
    old: State, before: Baseline, new: State, after: Baseline, changes: Changes, boundaries: int
) -> list[Episode]:
    """Of the signals whose settings and reference are as they were, and of so many `boundaries`."""
    kept: dict[int, int] = {}
    altered, by_name = changes.columns, changes.keep_meanings
    if old.drift and before.drift and after.drift and len(before.drift.lenses) == len(after.drift.lenses):
        signals = _Sources.matching(
            _identities(before.drift, altered, by_name), _identities(after.drift, (), by_name)
        )
        new.drift, kept = _moved(old.drift, before.drift, after.drift, signals, altered), signals.renumbering
    firsts = [len(each.drift.anchor.signals) if each.drift else 0 for each in (before, after)]
    if boundaries:
        new.boundaries = old.boundaries
        kept |= {firsts[0] + at: firsts[1] + at for at in range(boundaries)}
    _carry_devices(old, before, new, after, altered)
    new.drift_episodes, old.drift_episodes = old.drift_episodes, Tracker()
    return new.drift_episodes.renumber(kept, old.end)


def _identities(drift: DriftBaseline, altered: Collection[str], by_name: bool) -> list[Hashable]:
    """The same bins show that a column's reference is the same."""
    signals = drift.anchor.signals
    return [
        None
        if each.column in altered or (altered and joint)
        else (each.name, by_name or codec.encode(each.bins))
        for each, joint in zip(signals.each, signals.joint, strict=True)
    ]


def _moved(
    old: DriftState, before: DriftBaseline, after: DriftBaseline, signals: _Sources, altered: Collection[str]
) -> DriftState:
    width, stage = after.anchor.signals.width, old.stage
    contrasts = _Sources.matching(
        list(zip(before.design.signal_of.tolist(), before.design.names, strict=True)),
        list(zip(signals.positions[after.design.signal_of].tolist(), after.design.names, strict=True)),
    )

    def by_signal(array: Array, axis: int = 1) -> Array:
        moved = signals.take(array, axis)
        is_histogram = moved.ndim > axis + 1 and moved.shape[-1] == before.anchor.signals.width
        return cast(Array, widen(moved, width, -1)[..., :width]) if is_histogram else moved

    fresh = type(stage).start(after)
    moved = replace(
        fresh,
        backlog=Backlog([by_signal(each) for each in stage.backlog.parts]),
        local=Local(*map(by_signal, vars(stage.local).values())),
        sums=contrasts.take(stage.sums, -1),
        trends=contrasts.take(stage.trends, -1),
        lately=signals.take(stage.lately, 1, 0.5),
        smoothed=by_signal(stage.smoothed),
        shift=by_signal(stage.shift),
        blame=fresh.blame if altered else stage.blame,
        lasting=type(stage.lasting)(*map(by_signal, vars(stage.lasting).values())),
    )
    recent = Recent(
        contrasts.take(old.recent.scores, -1, np.nan),
        signals.take(old.recent.means, 2, np.nan),
        by_signal(old.recent.histograms, 2),
    )
    foresight = replace(
        old.foresight,
        filters=Filters(contrasts.take(old.foresight.filters.means, -1)),
        lift=old.foresight.lift.mapped(by_signal),
    )
    return replace(old, stage=moved, recent=recent, track=signals.track(old.track), foresight=foresight)


def _carry_devices(
    old: State, before: Baseline, new: State, after: Baseline, altered: Collection[str]
) -> None:
    was, now = ([each.basis.names[at] for at in each.basis.numeric] for each in (before, after))
    columns = _Sources.matching([None if name in altered else name for name in was], now)
    by_column = ("windows", "mean", "squares", "trend", "own_trend")
    new.fleet = replace(old.fleet, **{name: columns.take(getattr(old.fleet, name), 0) for name in by_column})
    new.register = replace(old.register, streams=new.register.streams)
