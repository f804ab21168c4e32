"""Persistence and hysteresis. rules/ holds the same definition in PromQL."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, widen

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
class Track:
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
    track: Track, thresholds: Thresholds, scores: Floats, smoothed: Floats, material: Bools, scored: Bools
) -> tuple[Track, Ints]:
    """Takes in windows along the first axis, and gives the level after each.

    An unscored window shifts nothing, so being unable to look never releases a level.
    """
    levels = np.empty(scores.shape, np.int8)
    for window in range(len(scores)):
        track = _step(track, thresholds, scores[window], smoothed[window], material[window], scored[window])
        levels[window] = track.level
    return track, levels


def _step(
    track: Track, thresholds: Thresholds, score: Floats, smoothed: Floats, material: Bools, scored: Bools
) -> Track:
    scores = np.where(scored, np.concatenate([score[None], track.scores[:-1]]), track.scores)
    recent = np.where(scored, np.concatenate([smoothed[None], track.smoothed[:-1]]), track.smoothed)
    material = np.where(scored, material, track.material)
    stored = np.where(scored, track.level, track.stored)
    weak, emerging = (
        (recent[0] > on) & ((scores > breach).sum(axis=0) >= thresholds.q)
        for breach, on in zip(thresholds.breach, thresholds.on, strict=True)
    )
    held = stored * (recent.max(axis=0) >= thresholds.off)
    level = np.maximum(np.where(emerging & material, np.int8(2), weak), held)
    return Track(scores, recent, material, stored, level)


def leaders(track: Track, among: Bools | bool = True) -> Ints:
    """The signal that speaks for each cohort: of those with the highest level, the highest in score."""
    return cast(Ints, np.argmax(np.where(among, 4 * track.level + track.scores[0], -np.inf), axis=-1))
