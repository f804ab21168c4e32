"""`encoders: warn`: the signals that moved most get the higher of their own score and the encoders'.

So persistence, hysteresis, episodes and the rules treat a pre-emergent warning as any other. The encoders'
threshold comes from their training and not from the model's reference, so their share of the budget is
enforced by counting: after a warning they wait, until the detectors bear it out or their share has paid.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, logistic, ratio, smooth
from daews.checkpoint.component import (
    COHORT,
    SIGNAL,
    Axes,
    Component,
)
from daews.config.schema import Model
from daews.drift.baseline import drift_thresholds
from daews.drift.calibration.budget import score_at
from daews.drift.stage import DriftStep
from daews.drift.tuning import OFF_RATE
from daews.encoders.records import ScoreOverrideRecord
from daews.levels.persistence import Thresholds

SHARE = 0.5  # of the false-alert budget
_DOWN, _FORESEEN, _CONFIRMED = range(3)


@dataclass
class ScoreOverride(Component, record=ScoreOverrideRecord):
    """Arrays are [cohort, signal]."""

    smoothed: Annotated[Floats, Axes(COHORT, SIGNAL)]  # the encoders' scores
    own: Annotated[Ints, Axes(COHORT, SIGNAL)]  # a bit for each of the last k windows: the detectors breached
    either: Annotated[Ints, Axes(COHORT, SIGNAL)]  # likewise: they or the encoders did
    standing: Annotated[Ints, Axes(COHORT, SIGNAL)]
    owed: int = 0  # windows until the encoders may warn again

    @classmethod
    def empty(cls, signals: int) -> Self:
        return cls(np.zeros((0, signals)), *np.zeros((3, 0, signals), np.int32))

    def clear_evidence(self, cells: Bools) -> None:
        """Forgets what these cells, [cohort, signal], have shown."""
        self.resize(len(cells))
        self.smoothed = self.smoothed * ~cells
        self.own = self.own * ~cells
        self.either = self.either * ~cells
        self.standing = self.standing * ~cells

    def apply(
        self, model: Model, budget: float, step: DriftStep, rarity: Floats, leading: Bools
    ) -> tuple[DriftStep, Bools]:
        """Gives the step with its new scores, and the cells whose own would not pass for persistent.

        `rarity` is minus the log of the false warnings per window that each cohort's probability stands for.
        """
        self.resize(step.scores.shape[1])
        policy, own = drift_thresholds(model), _within(step.scores, 1 - SHARE)
        foreseen = _within(logistic((rarity - np.log(budget)).clip(-12, 12)), SHARE)[..., None] * leading
        foreseen *= foreseen > score_at(OFF_RATE)  # a faint doubt must not keep a level from ending
        early = np.empty(own.shape, bool)
        for window, scored in enumerate(step.scored):
            early[window] = self._hear(policy, own[window], foreseen[window], scored, round(budget / SHARE))
        smoothed = smooth(foreseen, step.scored, self.smoothed, model.persistence.smoothing)
        self.smoothed = smoothed[-1].copy()
        lifted = replace(
            step,
            scores=np.maximum(own, foreseen),
            smoothed=np.maximum(_within(step.smoothed, 1 - SHARE), smoothed),
            agreed=step.agreed | (smoothed > policy.on[1]),
        )
        return lifted, early

    def _hear(self, policy: Thresholds, own: Floats, foreseen: Floats, scored: Bools, price: int) -> Bools:
        """Takes in one window, and clears in `foreseen` what the encoders may not say."""
        told = self.standing == _CONFIRMED
        told = told.any(axis=0, keepdims=True) | told.any(axis=1, keepdims=True)  # by the detectors, already
        foreseen *= (self.standing == _FORESEEN) | (~told & (self.owed == 0))
        self.own, self.either = (
            np.where(scored, (bits << 1 | (score > policy.breach[1])) % 2**policy.k, bits)
            for bits, score in ((self.own, own), (self.either, np.maximum(own, foreseen)))
        )
        confirmed, raised = (np.bitwise_count(bits) >= policy.q for bits in (self.own, self.either))
        risen = raised & ~confirmed & (self.standing == _DOWN)
        if (confirmed.any(axis=0) & (self.standing == _FORESEEN)).any():
            self.owed = 0
        # Cells that rise together in one signal, or in one cohort, are one episode.
        warnings = min(np.count_nonzero(risen.any(axis=axis)) for axis in (0, 1))
        self.owed = max(self.owed - 1, 0) + price * int(warnings)
        reached = np.select([confirmed, raised], [_CONFIRMED, _FORESEEN], _DOWN)
        self.standing = np.maximum(self.standing, reached) * (self.either % 2**policy.stabilisation > 0)
        return ~confirmed


def _within(scores: Floats, share: float) -> Floats:
    """The scores of one who has only a share of the budget: their odds shrink by it."""
    return ratio(share * scores, 1 - (1 - share) * scores)
