"""`encoders: warn`: the signals that moved most get the higher of their own score and the encoders'.
Persistence, hysteresis, episodes and the rules therefore treat an early warning like any other. The
encoders' threshold comes from their training and not from the model's reference, so their share of the
budget is enforced by counting. After they raise an episode, they may raise no other until the detectors
confirm it, or until as many windows have passed as their share of the budget allows for one false alert.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, logistic, ratio, smooth
from daews.checkpoint.component import COHORT, SIGNAL, Axes, Component
from daews.config.schema import Model
from daews.drift.baseline import drift_thresholds
from daews.drift.calibration.budget import score_at
from daews.drift.step import DriftStep
from daews.drift.tuning import OFF_RATE
from daews.encoders.records import ScoreOverrideRecord
from daews.encoders.tuning import MAX_LOG_ODDS, SHARE
from daews.levels.persistence import Thresholds

# A cell is not raised, raised only with the encoders' help, or raised by the detectors alone.
_NOT_RAISED, _EARLY, _CONFIRMED = range(3)


@dataclass
class ScoreOverride(Component, record=ScoreOverrideRecord):
    """Tracks which cells the encoders have raised, and when they may next. Arrays are [cohort, signal]."""

    # The encoders' smoothed scores.
    smoothed: Annotated[Floats, Axes(COHORT, SIGNAL)]
    # One bit for each of the last k windows, set if the detectors' score exceeded the threshold.
    own: Annotated[Ints, Axes(COHORT, SIGNAL)]
    # The same bits, set if the detectors' or the encoders' score did.
    either: Annotated[Ints, Axes(COHORT, SIGNAL)]
    # Each cell's state: `_NOT_RAISED`, `_EARLY` or `_CONFIRMED`.
    cell_states: Annotated[Ints, Axes(COHORT, SIGNAL)]
    # The number of windows until the encoders may raise another episode.
    cooldown_left: int = 0

    @classmethod
    def empty(cls, signals: int) -> Self:
        return cls(np.zeros((0, signals)), *np.zeros((3, 0, signals), np.int32))

    def clear_evidence(self, cells: Bools) -> None:
        """Forgets what these cells, [cohort, signal], have shown."""
        self.resize(len(cells))
        self.smoothed = self.smoothed * ~cells
        self.own = self.own * ~cells
        self.either = self.either * ~cells
        self.cell_states = self.cell_states * ~cells

    def apply(
        self, model: Model, budget: float, step: DriftStep, rarity: Floats, leading: Bools
    ) -> tuple[DriftStep, Bools]:
        """Returns the step with its new scores, and the cells that the detectors alone would not raise.

        `rarity` is minus the log of the false alerts per window that each cohort's probability stands for.
        Only the `leading` signals get the encoders' score.
        """
        self.resize(step.scores.shape[1])
        thresholds = drift_thresholds(model)
        detector_scores = _at_budget_share(step.scores, 1 - SHARE)
        log_odds = (rarity - np.log(budget)).clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)
        encoder_scores = _at_budget_share(logistic(log_odds), SHARE)[..., None] * leading
        encoder_scores *= encoder_scores > score_at(OFF_RATE)  # a low score must not keep a level from ending
        cooldown = round(budget / SHARE)
        early = np.empty(detector_scores.shape, bool)
        for window, scored in enumerate(step.scored):
            encoder_scores[window] *= self._may_raise()
            early[window] = self._add_window(
                thresholds, detector_scores[window], encoder_scores[window], scored, cooldown
            )
        smoothed = smooth(encoder_scores, step.scored, self.smoothed, model.persistence.smoothing)
        self.smoothed = smoothed[-1].copy()
        combined = replace(
            step,
            scores=np.maximum(detector_scores, encoder_scores),
            smoothed=np.maximum(_at_budget_share(step.smoothed, 1 - SHARE), smoothed),
            agreed=step.agreed | (smoothed > thresholds.on[1]),
        )
        return combined, early

    def _may_raise(self) -> Bools:
        """Marks the cells in which the encoders' score counts in the next window."""
        confirmed = self.cell_states == _CONFIRMED
        # The detectors already report this signal or this cohort.
        reported = confirmed.any(axis=0, keepdims=True) | confirmed.any(axis=1, keepdims=True)
        return np.asarray((self.cell_states == _EARLY) | (~reported & (self.cooldown_left == 0)))

    def _add_window(
        self,
        thresholds: Thresholds,
        detector_scores: Floats,
        encoder_scores: Floats,
        scored: Bools,
        cooldown: int,
    ) -> Bools:
        """Takes in one window's scores. Returns the cells that the detectors alone would not raise."""

        def shifted(history: Ints, scores: Floats) -> Ints:
            breached = scores > thresholds.breach[1]
            return np.where(scored, (history << 1 | breached) % 2**thresholds.k, history)

        self.own = shifted(self.own, detector_scores)
        self.either = shifted(self.either, np.maximum(detector_scores, encoder_scores))
        confirmed = np.bitwise_count(self.own) >= thresholds.q
        raised = np.bitwise_count(self.either) >= thresholds.q

        if (confirmed.any(axis=0) & (self.cell_states == _EARLY)).any():
            self.cooldown_left = 0  # the detectors confirmed an early warning, so it was no false alert
        newly_early = raised & ~confirmed & (self.cell_states == _NOT_RAISED)
        # Cells that rise together in one signal, or in one cohort, are one episode.
        episodes = min(np.count_nonzero(newly_early.any(axis=axis)) for axis in (0, 1))
        self.cooldown_left = max(self.cooldown_left - 1, 0) + cooldown * int(episodes)

        reached = np.select([confirmed, raised], [_CONFIRMED, _EARLY], _NOT_RAISED)
        breached_lately = self.either % 2**thresholds.stabilisation > 0
        self.cell_states = np.maximum(self.cell_states, reached) * breached_lately
        return np.asarray(~confirmed)


def _at_budget_share(scores: Floats, share: float) -> Floats:
    """Restates scores for a share of the budget, by multiplying their odds by that share."""
    return ratio(share * scores, 1 - (1 - share) * scores)
