"""Turns scores into levels, by persistence and hysteresis. rules/ holds the same definition in PromQL."""

from dataclasses import dataclass
from typing import Annotated, Self, cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, widen
from daews.checkpoint.component import CELL, COHORT, LAG, SMOOTHED_LAG, Axes, Component
from daews.levels.records import LevelStateRecord

UNSEEN = -1.0  # stands in a lag that no scored window has reached yet, and is never exported
_LEVEL_WEIGHT = 4  # more than any two scores differ by, so that a level outranks every score


@dataclass(frozen=True)
class Thresholds:
    """When scores raise a level and when they end it. Pairs hold the values for levels 1 and 2."""

    q: int  # a level rises when q of the last k scored windows have a score above `breach`
    k: int
    stabilisation: int  # a level ends when the smoothed score has been under `off` for this many windows
    breach: tuple[float, float]
    on: tuple[float, float]  # the smoothed score must be above this too for a level to rise
    off: float


@dataclass
class LevelState(Component, record=LevelStateRecord):
    """The levels of some cells, and the recent scores behind them. Lag 0 is the newest scored window."""

    scores: Annotated[Floats, Axes(LAG, COHORT, CELL, empty=UNSEEN)]
    smoothed: Annotated[Floats, Axes(SMOOTHED_LAG, COHORT, CELL, empty=UNSEEN)]
    # Whether, in the newest scored window, the detectors agreed on an effect that matters.
    material: Annotated[Bools, Axes(COHORT, CELL)]
    stored: Annotated[Ints, Axes(COHORT, CELL)]  # the level before the newest scored window
    level: Annotated[Ints, Axes(COHORT, CELL)]

    @classmethod
    def empty(cls, thresholds: Thresholds, shape: tuple[int, ...]) -> Self:
        return cls(
            scores=np.full((thresholds.k, *shape), UNSEEN),
            smoothed=np.full((thresholds.stabilisation, *shape), UNSEEN),
            material=np.zeros(shape, bool),
            stored=np.zeros(shape, np.int8),
            level=np.zeros(shape, np.int8),
        )

    def levels(self, cohorts: int) -> Ints:
        """Returns the levels of this many cohorts, as [cohort, cell]. A cohort not yet seen has level 0."""
        return widen(self.level, cohorts)

    def clear(self, cells: Bools) -> None:
        """Leaves these cells, [cohort, cell], as if they had never been scored."""
        self.resize(len(cells))
        self.scores = np.where(cells, UNSEEN, self.scores)
        self.smoothed = np.where(cells, UNSEEN, self.smoothed)
        self.material = self.material & ~cells
        self.stored = self.stored * ~cells
        self.level = self.level * ~cells

    def change_thresholds(self, thresholds: Thresholds) -> None:
        """Keeps as many lags as the thresholds need. A level is held even if the scores that raised it go."""
        self.remap({LAG: np.arange(thresholds.k), SMOOTHED_LAG: np.arange(thresholds.stabilisation)})
        self.stored = np.maximum(self.stored, self.level)


def advance(
    level_state: LevelState,
    thresholds: Thresholds,
    scores: Floats,
    smoothed: Floats,
    material: Bools,
    scored: Bools,
) -> tuple[LevelState, Ints]:
    """Takes in windows along the first axis. Returns the new state, and the levels after each window.

    A window that was not scored shifts no lag, so a lack of data never ends a level.
    """
    levels = np.empty(scores.shape, np.int8)
    for window in range(len(scores)):
        level_state = _advance_one_window(
            level_state, thresholds, scores[window], smoothed[window], material[window], scored[window]
        )
        levels[window] = level_state.level
    return level_state, levels


def _advance_one_window(
    before: LevelState,
    thresholds: Thresholds,
    score: Floats,
    smoothed_score: Floats,
    material: Bools,
    scored: Bools,
) -> LevelState:
    scores = _shift_in(score, before.scores, scored)
    smoothed = _shift_in(smoothed_score, before.smoothed, scored)
    material = np.where(scored, material, before.material)
    previous_level = np.where(scored, before.level, before.stored)

    def persists(level: int) -> Bools:
        breaches = (scores > thresholds.breach[level - 1]).sum(axis=0)
        return cast(Bools, (smoothed[0] > thresholds.on[level - 1]) & (breaches >= thresholds.q))

    raised = np.where(persists(2) & material, np.int8(2), persists(1))
    held = previous_level * (smoothed.max(axis=0) >= thresholds.off)
    return LevelState(scores, smoothed, material, previous_level, np.maximum(raised, held))


def _shift_in(newest: Floats, lags: Floats, scored: Bools) -> Floats:
    """Puts the newest values at lag 0 of the cells that were scored, and drops their oldest."""
    return np.where(scored, np.concatenate([newest[None], lags[:-1]]), lags)


def leaders(level_state: LevelState, among: Bools | bool = True) -> Ints:
    """Returns each cohort's leading cell: of those with the highest level, the one with the highest score."""
    rank = _LEVEL_WEIGHT * level_state.level + level_state.scores[0]
    return cast(Ints, np.argmax(np.where(among, rank, -np.inf), axis=-1))
