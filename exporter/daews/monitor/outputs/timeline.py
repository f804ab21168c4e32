"""What a replay found, window by window."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, widen
from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.releases.comparison import ReleaseComparison


@dataclass(frozen=True)
class Timeline:
    """Arrays are shaped [window, cohort]; cohort 0 is `all`."""

    cohorts: tuple[str, ...]
    starts: Ints
    ends: Ints
    rows: Ints
    levels: Ints  # the drift level, which an unscored window keeps
    scored: Bools
    scores: Floats  # the highest drift score among the features; meaningless where not scored
    faulty: Bools  # a data-quality incident is open
    paused: Bools  # the score is shown, but counts for nothing
    probability: Floats = field(default_factory=lambda: np.empty(0))  # of a warning; NaN without encoders
    classes: Floats = field(default_factory=lambda: np.empty(0))  # [..., class]; both only where scored

    @classmethod
    def chain(cls, parts: list[Self]) -> Self:
        """Later parts may know more cohorts, and may have given a place to another."""
        cohorts = tuple(dict.fromkeys(name for part in parts for name in part.cohorts))

        def spread(part: Self, array: Any) -> Any:
            if part.cohorts == cohorts[: len(part.cohorts)]:
                return widen(array, len(cohorts), 1)
            own = {name: at for at, name in enumerate(part.cohorts)}
            return widen(array, len(own) + 1, 1)[:, [own.get(name, len(own)) for name in cohorts]]

        def joined(name: str) -> Any:
            arrays = [(part, getattr(part, name)) for part in parts]
            return np.concatenate([spread(part, each) if each.ndim > 1 else each for part, each in arrays])

        return cls(cohorts, *(joined(each.name) for each in fields(cls)[1:]))


@dataclass(frozen=True)
class History:
    model: Model
    timeline: Timeline
    episodes: list[Episode]
    calibration: str  # a state of `daews_calibration_info`
    budget_windows: float
    notes: list[str]  # what the user should know: a short reference, an unusable column, rows left out
    layers: dict[str, Timeline] = field(default_factory=dict)  # of the further layers
    performance: pl.DataFrame | None = None  # the whole model's by window: realised, and estimated
    releases: list[ReleaseComparison] = field(default_factory=list)

    def with_layer(self, name: str, layer: Self) -> Self:
        return replace(
            self,
            episodes=sorted([*self.episodes, *layer.episodes], key=lambda episode: episode.raised_at),
            notes=[*self.notes, *(f"Layer {name}: {note}" for note in layer.notes if note not in self.notes)],
            layers=self.layers | {name: layer.timeline},
        )
