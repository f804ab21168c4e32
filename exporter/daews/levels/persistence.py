"""Persistence and hysteresis. rules/ holds the same definition in PromQL."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, widen
from daews.checkpoint.record import Storable
from daews.levels.records import LevelStateRecord

UNSEEN = -1.0  # stands in a lag that no scored window has reached yet; never exported


@dataclass(frozen=True)
class Thresholds:
    """When scores raise and release a level. Pairs hold the values for levels 1 and 2."""

    q: int
    k: int
    stabilisation: int
    breach: tuple[float, float]
    on: tuple[float, float]
    off: float


@dataclass(frozen=True)
class LevelState(Storable, record=LevelStateRecord):
    """The recent past of any array of signals. Lag is the first axis, and lag 0 the newest."""

    scores: Floats  # the last k scored windows
    smoothed: Floats  # the last `stabilisation` of them, smoothed
    material: Bools  # whether, in the newest, detectors agreed on an effect that matters
    stored: Ints  # the level before the newest
    level: Ints

    @classmethod
    def empty(cls, thresholds: Thresholds, shape: tuple[int, ...]) -> Self:
        return cls(
            scores=np.full((thresholds.k, *shape), UNSEEN),
            smoothed=np.full((thresholds.stabilisation, *shape), UNSEEN),
            material=np.zeros(shape, bool),
            stored=np.zeros(shape, np.int8),
            level=np.zeros(shape, np.int8),
        )

    def widened(self, cohorts: int) -> Self:
        scores, smoothed = (widen(lags, cohorts, 1, UNSEEN) for lags in (self.scores, self.smoothed))
        material, stored, level = self.material, self.stored, self.level
        return type(self)(
            scores, smoothed, widen(material, cohorts), widen(stored, cohorts), widen(level, cohorts)
        )

    def without(self, cells: Bools) -> Self:
        """As if these cells had never been scored."""
        whole, kept = self.widened(len(cells)), ~cells
        scores, smoothed = (np.where(kept, lags, UNSEEN) for lags in (whole.scores, whole.smoothed))
        return type(self)(scores, smoothed, whole.material & kept, whole.stored * kept, whole.level * kept)


def advance(
    level_state: LevelState,
    thresholds: Thresholds,
    scores: Floats,
    smoothed: Floats,
    material: Bools,
    scored: Bools,
) -> tuple[LevelState, Ints]:
    """Takes in windows along the first axis, and gives the level after each.

    An unscored window shifts nothing, so being unable to look never releases a level.
    """
    levels = np.empty(scores.shape, np.int8)
    for window in range(len(scores)):
        level_state = _step(
            level_state, thresholds, scores[window], smoothed[window], material[window], scored[window]
        )
        levels[window] = level_state.level
    return level_state, levels


def _step(
    level_state: LevelState,
    thresholds: Thresholds,
    score: Floats,
    smoothed: Floats,
    material: Bools,
    scored: Bools,
) -> LevelState:
    scores = np.where(scored, np.concatenate([score[None], level_state.scores[:-1]]), level_state.scores)
    recent = np.where(
        scored, np.concatenate([smoothed[None], level_state.smoothed[:-1]]), level_state.smoothed
    )
    material = np.where(scored, material, level_state.material)
    stored = np.where(scored, level_state.level, level_state.stored)
    weak, emerging = (
        (recent[0] > on) & ((scores > breach).sum(axis=0) >= thresholds.q)
        for breach, on in zip(thresholds.breach, thresholds.on, strict=True)
    )
    held = stored * (recent.max(axis=0) >= thresholds.off)
    level = np.maximum(np.where(emerging & material, np.int8(2), weak), held)
    return LevelState(scores, recent, material, stored, level)


def leaders(level_state: LevelState, among: Bools | bool = True) -> Ints:
    """The signal that speaks for each cohort: of those with the highest level, the highest in score."""
    return cast(
        Ints, np.argmax(np.where(among, 4 * level_state.level + level_state.scores[0], -np.inf), axis=-1)
    )
