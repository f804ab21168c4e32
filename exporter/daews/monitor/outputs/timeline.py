"""What a replay found, window by window."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, widen
from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.history.source import MemoryHistory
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
    probability: Floats = field(default_factory=lambda: np.empty(0))  # of drift; NaN without encoders
    classes: Floats = field(default_factory=lambda: np.empty(0))  # [..., class]; both only where scored
    harm: Floats = field(default_factory=lambda: np.empty(0))  # its probability; NaN without a forecast

    @classmethod
    def chain(cls, parts: list[Self]) -> Self:
        """Joins consecutive timelines. A later one may have more cohorts, or may have evicted some."""
        cohorts = tuple(dict.fromkeys(name for part in parts for name in part.cohorts))

        def aligned(part: Self, array: Any) -> Any:
            if array.ndim == 1:
                return array
            if part.cohorts == cohorts[: len(part.cohorts)]:
                return widen(array, len(cohorts), 1)
            positions = {name: position for position, name in enumerate(part.cohorts)}
            empty = len(positions)  # the column of zeros that `widen` adds
            return widen(array, empty + 1, 1)[:, [positions.get(name, empty) for name in cohorts]]

        def joined(name: str) -> Any:
            return np.concatenate([aligned(part, getattr(part, name)) for part in parts])

        return cls(cohorts, *(joined(array_field.name) for array_field in fields(cls)[1:]))


@dataclass(frozen=True)
class History:
    """The result of replaying one model."""

    model: Model
    timeline: Timeline
    episodes: list[Episode]
    calibration: str  # a state of `daews_calibration_info`
    budget_windows: float
    notes: list[str]  # what the user should know: a short reference, an unusable column, rows left out
    layers: dict[str, Timeline] = field(default_factory=dict)  # of the further layers
    performance: pl.DataFrame | None = None  # the whole model's by window: realised, and estimated
    releases: list[ReleaseComparison] = field(default_factory=list)
    columns: MemoryHistory = field(default_factory=MemoryHistory)  # and the loss, for the report's plots
    sensitivity: str | None = None  # how large a change could be seen, if the reference is brief

    def with_layer(self, name: str, layer: Self) -> Self:
        return replace(
            self,
            episodes=sorted([*self.episodes, *layer.episodes], key=lambda episode: episode.raised_at),
            notes=[*self.notes, *(f"Layer {name}: {note}" for note in layer.notes if note not in self.notes)],
            layers=self.layers | {name: layer.timeline},
            columns=self.columns.with_layer(layer.columns),
        )
