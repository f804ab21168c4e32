"""Reorders arrays when the cohorts, columns or signals along one of their axes change."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from daews.arrays import Array, Ints, widen
from daews.levels.persistence import UNSEEN, LevelState


@dataclass(frozen=True)
class Sources:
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
        size = max(old.shape[axis], int(self.positions.max(initial=-1)) + 1)
        return cast(Array, widen(old, size + 1, axis, fill).take(self.positions, axis))

    def level_state(self, old: LevelState, axis: int = -1) -> LevelState:
        """The axis is counted from the last, because only some of a track's arrays have lags."""
        scores, smoothed = (self.take(each, axis, UNSEEN) for each in (old.scores, old.smoothed))
        stored, level = (self.take(each, axis) for each in (old.stored, old.level))
        return LevelState(scores, smoothed, self.take(old.material, axis), stored, level)
