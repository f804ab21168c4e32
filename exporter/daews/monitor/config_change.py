"""Moves the evidence of drift that still holds from the state under one baseline to that under the next."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import cast

import numpy as np

from daews.arrays import Array, widen
from daews.checkpoint import codec
from daews.checkpoint.component import BIN, CONTRAST, SIGNAL
from daews.drift.baseline import DriftBaseline
from daews.encoders.inputs import InputFilters
from daews.episodes.episode import Episode
from daews.episodes.tracker import EpisodeTracker
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.positions import Sources
from daews.monitor.settings import SettingChanges
from daews.monitor.state import DriftState, MonitorState


def same_traffic(old: MonitorState, before: Baseline, new: MonitorState, after: Baseline) -> bool:
    """Whether both references have the same cycles, and every cohort stays in its place."""
    names = zip(old.summariser.cohort_index.names, new.summariser.cohort_index.names, strict=False)
    if before.calendar != after.calendar or any(was != now for was, now in names):
        return False
    return (before.volume is None) == (after.volume is None)


def carry_drift(
    old: MonitorState,
    before: Baseline,
    new: MonitorState,
    after: Baseline,
    changes: SettingChanges,
    boundaries: int,
) -> list[Episode]:
    """Of the signals whose settings and reference are as they were, and of so many `boundaries`."""
    kept: dict[int, int] = {}
    altered, by_name = changes.columns, changes.keep_meanings
    if old.drift and before.drift and after.drift and _same_detectors(before.drift, after.drift):
        signals = Sources.matching(
            _identities(before.drift, altered, by_name), _identities(after.drift, (), by_name)
        )
        new.drift, kept = _moved(old.drift, before.drift, after.drift, signals, altered), signals.renumbering
    firsts = [len(each.drift.anchor.signals) if each.drift else 0 for each in (before, after)]
    if boundaries:
        new.boundaries = old.boundaries
        kept |= {firsts[0] + at: firsts[1] + at for at in range(boundaries)}
    _carry_devices(old, before, new, after, altered)
    new.drift_episodes, old.drift_episodes = old.drift_episodes, EpisodeTracker()
    return new.drift_episodes.renumber(kept, old.end)


def _same_detectors(before: DriftBaseline, after: DriftBaseline) -> bool:
    """Whether the same detectors compare with the same references, so that their memories fit."""
    same_references = len(before.standardisers) == len(after.standardisers)
    return same_references and before.detector_names == after.detector_names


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
    old: DriftState, before: DriftBaseline, after: DriftBaseline, signals: Sources, altered: Collection[str]
) -> DriftState:
    width, stage = after.anchor.signals.width, old.stage
    contrasts = Sources.matching(
        list(zip(before.design.signal_of.tolist(), before.design.names, strict=True)),
        list(zip(signals.positions[after.design.signal_of].tolist(), after.design.names, strict=True)),
    )

    def by_signal(array: Array, axis: int = 1) -> Array:
        moved = signals.take(array, axis)
        is_histogram = moved.ndim > axis + 1 and moved.shape[-1] == before.anchor.signals.width
        return cast(Array, widen(moved, width, -1)[..., :width]) if is_histogram else moved

    remapping = {SIGNAL: signals.positions, CONTRAST: contrasts.positions, BIN: np.arange(width)}
    stage.remap(remapping)
    old.recent.remap(remapping)
    if altered:
        stage.blame = type(stage).start(after).blame
    encoders = replace(
        old.encoders,
        filters=InputFilters(contrasts.take(old.encoders.filters.means, -1)),
        override=old.encoders.override.mapped(by_signal),
    )
    return replace(old, level_state=signals.level_state(old.level_state), encoders=encoders)


def _carry_devices(
    old: MonitorState, before: Baseline, new: MonitorState, after: Baseline, altered: Collection[str]
) -> None:
    was, now = ([each.basis.names[at] for at in each.basis.numeric] for each in (before, after))
    columns = Sources.matching([None if name in altered else name for name in was], now)
    new.fleet = old.fleet.with_columns(columns.positions)
    new.summariser = replace(
        old.summariser, cohort_index=new.summariser.cohort_index, streams=new.summariser.streams
    )
