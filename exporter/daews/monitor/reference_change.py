"""Keeps open the episodes that a newly approved reference does not explain, with the evidence behind them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from daews.arrays import Bools, Ints
from daews.checkpoint.component import COHORT, matching_positions, renumbering
from daews.episodes.tracker import EpisodeTracker
from daews.monitor.config_change import drift_remapping, same_detectors
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.state import MonitorState


@dataclass(frozen=True)
class LastingEpisodes:
    """Moves episodes from the old state to the new one. Whatever stays in the old state ends with it."""

    ids: Collection[str]
    old: MonitorState
    before: Baseline
    new: MonitorState  # it has all its cohorts
    after: Baseline

    def carry(self) -> None:
        self._carry_drift()
        self._carry_breaks()

    @cached_property
    def _cohorts(self) -> Ints:
        return matching_positions(self.old.cohort_index.names, self.new.cohort_index.names)

    def _carry_drift(self) -> None:
        old, new, before, after = self.old, self.new, self.before.drift, self.after.drift
        if not (old.drift and new.drift and before and after):
            return
        names = ([signal.name for signal in drift.anchor.signals.each] for drift in (before, after))
        signals = matching_positions(*names)
        # Among the cells of drift, the boundaries follow the signals.
        boundaries = old.signal_count + np.arange(old.boundaries.level.shape[1])
        new.drift_episodes = self._take(old.drift_episodes, np.concatenate([signals, boundaries]))
        if not new.drift_episodes.open:
            return
        others = ~self._cells_of(new.drift_episodes, len(signals) + len(boundaries))
        new.boundaries = old.boundaries.remapped({COHORT: self._cohorts})
        new.boundaries.clear(others[:, len(signals) :])
        carried = old.drift.remapped({**drift_remapping(before, after, signals), COHORT: self._cohorts})
        new.drift.level_state = carried.level_state
        if same_detectors(before, after):
            # What is kept by bin starts anew, since the new reference has other bins.
            new.drift.stage = replace(
                carried.stage,
                thin_windows=new.drift.stage.thin_windows,
                local=new.drift.stage.local,
                provisional=new.drift.stage.provisional,
                correlation_gaps=new.drift.stage.correlation_gaps,
            )
        new.drift.clear_evidence(others[:, : len(signals)], after)

    def _carry_breaks(self) -> None:
        old, new = self.old.breaks, self.new.breaks
        if not (old and new and old.columns == new.columns):
            return
        new.step_episodes = self._take(old.step_episodes, np.arange(len(self.after.basis.numeric)))
        if new.step_episodes.open:
            stepped = self._cells_of(new.step_episodes, len(self.after.basis.numeric)).any(axis=1)
            steps = old.steps.remapped({COHORT: np.where(stepped, self._cohorts, -1)})
            new.steps = replace(steps, threshold=new.steps.threshold)
        if old.gross and new.gross:
            new.gross.episodes = self._take(old.gross.episodes, np.arange(len(new.gross.columns)))
            if new.gross.episodes.open:
                learned = new.gross.detector
                new.gross.detector = replace(
                    old.gross.detector.remapped({COHORT: self._cohorts}),
                    known=learned.known,
                    in_window=learned.in_window,
                    spreads=learned.spreads,
                    seldom_repeats=learned.seldom_repeats,
                )
                new.gross.detector.close(~self._cells_of(new.gross.episodes, len(new.gross.columns)))
        if old.segments:
            # A segment is compared with its own past, so its detector holds under any reference.
            lasting = self._take(old.segments.episodes, np.arange(len(old.segments.detector.columns)))
            if told := [step for step in old.segments.steps if step.episode in self.ids]:
                new.segments = replace(old.segments, steps=told, episodes=lasting)

    def _take(self, tracker: EpisodeTracker, signals: Ints) -> EpisodeTracker:
        """Takes the lasting episodes out of a tracker. `signals` has the old position of each signal."""
        cohorts, kept_signals = renumbering(self._cohorts), renumbering(signals)
        taken = EpisodeTracker(
            [
                opened
                for opened in tracker.open
                if opened.episode.id in self.ids
                and any(cohort in cohorts and signal in kept_signals for cohort, signal in opened.members)
            ]
        )
        tracker.open = [opened for opened in tracker.open if opened not in taken.open]
        taken.renumber_cohorts(cohorts)
        taken.renumber_signals(kept_signals, self.old.end)
        return taken

    def _cells_of(self, tracker: EpisodeTracker, signals: int) -> Bools:
        cells = np.zeros((len(self._cohorts), signals), bool)
        for cell in (cell for opened in tracker.open for cell in opened.members):
            cells[cell] = True
        return cells
