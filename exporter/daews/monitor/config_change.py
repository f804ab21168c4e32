"""Carries the evidence of drift that still holds from the state under one baseline to that under the next."""

from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np

from daews.arrays import Ints
from daews.checkpoint import codec
from daews.checkpoint.component import (
    BIN,
    CELL,
    CONTRAST,
    NUMERIC_COLUMN,
    SIGNAL,
    Remapping,
    matching_positions,
    renumbering,
)
from daews.drift.baseline import DriftBaseline
from daews.episodes.episode import Episode
from daews.episodes.tracker import EpisodeTracker
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.settings import SettingChanges
from daews.monitor.state import MonitorState


def same_traffic(old: MonitorState, before: Baseline, new: MonitorState, after: Baseline) -> bool:
    """Says whether both references have the same cycles, and every cohort keeps its position."""
    names = zip(old.cohort_index.names, new.cohort_index.names, strict=False)
    if before.calendar != after.calendar or any(old_name != new_name for old_name, new_name in names):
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
    """Moves to the new state all that is known of the signals whose settings and reference are unchanged.

    `boundaries` is their number if they are unchanged, and otherwise 0. Returns the episodes that end.
    """
    kept_cells: dict[int, int] = {}
    altered = changes.columns
    if old.drift and before.drift and after.drift and same_detectors(before.drift, after.drift):
        signals = matching_positions(
            _signal_keys(before.drift, altered, by_name=changes.keep_meanings),
            _signal_keys(after.drift, (), by_name=changes.keep_meanings),
        )
        new.drift = old.drift.remapped(drift_remapping(before.drift, after.drift, signals))
        if altered:
            new.drift.stage.forget_dependence(after.drift)
        kept_cells = renumbering(signals)
    if boundaries:
        new.boundaries = old.boundaries
        # Among the cells of drift, the boundaries follow the signals.
        old_first, new_first = _signal_count(before), _signal_count(after)
        kept_cells |= {old_first + boundary: new_first + boundary for boundary in range(boundaries)}
    _carry_devices(old, before, new, after, altered)
    new.take_unscored_windows(old)
    new.drift_episodes = old.drift_episodes
    old.drift_episodes = EpisodeTracker()
    return new.drift_episodes.renumber_signals(kept_cells, old.end)


def _signal_count(baseline: Baseline) -> int:
    return len(baseline.drift.anchor.signals) if baseline.drift else 0


def same_detectors(before: DriftBaseline, after: DriftBaseline) -> bool:
    """Says whether the same detectors compare with the same references, so that their memories fit."""
    same_references = len(before.standardisers) == len(after.standardisers)
    return same_references and before.detector_names == after.detector_names


def _signal_keys(drift: DriftBaseline, altered: Collection[str], *, by_name: bool) -> list[Hashable]:
    """Returns a key for each signal that is equal under two baselines if the signal's state still holds.

    Equal bins show that a column's reference is the same. An altered signal has None, which matches nothing.
    """
    signals = drift.anchor.signals
    keys: list[Hashable] = []
    for signal, is_joint in zip(signals.each, signals.joint, strict=True):
        if signal.column in altered or (altered and is_joint):
            keys.append(None)
        elif by_name:
            keys.append(signal.name)
        else:
            keys.append((signal.name, codec.encode(signal.bins)))
    return keys


def drift_remapping(before: DriftBaseline, after: DriftBaseline, signals: Ints) -> Remapping:
    """`signals` holds the old position of each signal. A contrast moves with its signal."""
    contrasts = matching_positions(
        list(zip(before.design.signal_of.tolist(), before.design.names, strict=True)),
        list(zip(signals[after.design.signal_of].tolist(), after.design.names, strict=True)),
    )
    return {SIGNAL: signals, CELL: signals, CONTRAST: contrasts, BIN: np.arange(after.anchor.signals.width)}


def _carry_devices(
    old: MonitorState, before: Baseline, new: MonitorState, after: Baseline, altered: Collection[str]
) -> None:
    unaltered = [None if name in altered else name for name in _numeric_columns(before)]
    new.fleet = old.fleet.remapped({NUMERIC_COLUMN: matching_positions(unaltered, _numeric_columns(after))})
    new.summariser = replace(old.summariser, cohort_index=new.cohort_index, streams=new.summariser.streams)


def _numeric_columns(baseline: Baseline) -> list[str]:
    return [baseline.basis.names[column] for column in baseline.basis.numeric]


def carry_breaks(old: MonitorState, new: MonitorState, *, unchanged: bool) -> list[Episode]:
    """Keeps the break detectors if their columns are `unchanged`. Otherwise, returns the episodes that end.

    The new detectors start from the reference's last rows, so they find a gross break that goes on again.
    """
    if not old.breaks:
        return []
    if unchanged and new.breaks and old.breaks.columns == new.breaks.columns:
        new.breaks = old.breaks
        return []
    return old.breaks.end_episodes(np.ones(len(old.cohort_index), bool), old.end, "reset")
