"""Level 4 for this layer's quantities, such as an accuracy below 0.7."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats
from daews.checkpoint.record import Storable
from daews.config.outcome import ESTIMATED
from daews.config.schema import Boundary, Model
from daews.episodes import disclosure, wording
from daews.episodes.attribution.crossed_boundary import boundary_finding, crossed_limit
from daews.episodes.episode import Episode, Finding, instant
from daews.episodes.tracker import Cell, EpisodeTracker, OpenEpisode
from daews.layers.outcome.columns import COHORT
from daews.layers.outcome.diagnosis import summarised
from daews.layers.outcome.performance import CELL
from daews.layers.outcome.records import OutcomeBoundaryStateRecord
from daews.levels import boundaries, persistence
from daews.levels.boundaries import Reading
from daews.levels.persistence import LevelState
from daews.metrics import catalog
from daews.metrics.samples import Sample, open_episode_samples
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW, Windows

FEWEST_ROWS = 100  # on fewer, chance alone would cross most boundaries on a rate
SELECTION = "selection:"  # and a measure: how much the choice of labelled rows is expected to move it


@dataclass
class OutcomeBoundaryState(Storable, record=OutcomeBoundaryStateRecord):
    """What a guard stores."""

    settings: str
    level_state: LevelState
    windows: int = 0
    tracker: EpisodeTracker = field(default_factory=EpisodeTracker)


def merge_thin(
    rows: pl.DataFrame, held: pl.DataFrame | None, shape: tuple[int, int]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Moves a thin cohort's rows to the first window by which there are enough, and gives the rest."""
    if held is not None:
        rows = pl.concat([held.with_columns(pl.lit(0, pl.Int64).alias(WINDOW)), rows], how="diagonal_relaxed")
    at = rows[WINDOW].to_numpy(), rows[COHORT].to_numpy()
    counts = np.bincount(at[0] * shape[1] + at[1], minlength=shape[0] * shape[1]).reshape(shape)
    due, waiting = np.full(shape, shape[0]), np.zeros(shape[1], int)
    for window, count in enumerate(counts):
        waiting += count
        due[window, waiting >= FEWEST_ROWS] = window
        waiting[waiting >= FEWEST_ROWS] = 0
    moved = rows.with_columns(pl.Series(WINDOW, np.minimum.accumulate(due[::-1])[::-1][at]))
    return moved.filter(pl.col(WINDOW) < shape[0]), moved.filter(pl.col(WINDOW) == shape[0])


class OutcomeBoundaries:
    def __init__(
        self, model: Model, name: str, limits: tuple[Boundary, ...], stored: OutcomeBoundaryState | None
    ) -> None:
        self._model, self._name, self.limits = model, name, limits
        self._thresholds = boundaries.thresholds(model.persistence.stabilisation)
        described = [limit.model_dump(exclude_none=True) for limit in limits]
        settings = json.dumps(
            {"boundaries": described, "stabilisation": model.persistence.stabilisation}, sort_keys=True
        )
        self.standing = OutcomeBoundaryState(settings, LevelState.empty(self._thresholds, (0, len(limits))))
        self.changed: list[Episode] = []
        if stored and stored.settings == settings:
            self.standing = stored
        elif stored:
            ends = (each.episode.raised_at.timestamp() for each in stored.tracker.open)
            self.changed = stored.tracker.forget(0, int(max(ends, default=0) * 1e6))

    def advance(self, windows: Windows, table: pl.DataFrame, cohort_index: CohortIndex) -> None:
        """`table` has a column for each quantity, by window and cohort."""
        standing, shape = self.standing, (len(windows), len(cohort_index))

        def spread(name: str) -> Floats:
            values = np.full(shape, np.nan)
            if name in table:
                values[tuple(table[key].to_numpy() for key in CELL)] = table[name].to_numpy()
            return values

        values, known, crossed = zip(
            *(self._cross(each, spread, cohort_index) for each in self.limits), strict=True
        )
        seen, over = np.stack(known, axis=-1) > 0, np.stack(crossed, axis=-1)
        before = 2 * (level_state := standing.level_state.widened(len(cohort_index))).level
        standing.level_state, raised = persistence.advance(
            level_state, self._thresholds, over, over, seen, seen
        )
        for window, now in enumerate(2 * raised):
            if (now != before).any():
                readings = np.stack([each[window] for each in values], axis=-1)
                start, end = int(windows.starts[window]), int(windows.ends[window])
                attribution = _BoundaryAttribution(
                    self._model, self.limits, cohort_index, readings, start, end
                )
                self.changed += standing.tracker.update(
                    before, now, attribution, standing.windows + window, end, self._name
                )
            before = now
        standing.windows += len(windows)

    def retire(self, cohorts: Bools, end: int) -> None:
        standing = self.standing
        standing.level_state = standing.level_state.without(cohorts[:, None])
        gone = {cell for each in standing.tracker.open for cell in each.members if cohorts[cell[0]]}
        self.changed += standing.tracker.release(gone, end, "retired")

    def samples(self, cohort_index: CohortIndex, retired: Bools) -> Iterator[Sample]:
        name = self._model.name
        for cohort, level, gone in zip(
            cohort_index.names, self.standing.level_state.level, retired, strict=False
        ):
            if self.limits and not gone:
                yield Sample(catalog.BOUNDARY_CROSSED, (name, cohort), float(level.any()))
        for open_episode in self.standing.tracker.open:
            yield from open_episode_samples(name, open_episode, cohort_index.names, lambda _: ("boundary", 4))

    @staticmethod
    def _cross(
        limit: Boundary, spread: Callable[[str], Floats], cohort_index: CohortIndex
    ) -> tuple[Floats, Floats, Floats]:
        """A crossing must remain once the choice of labelled rows is allowed for."""
        values = spread(_column(limit))
        both = np.stack([values, values - np.nan_to_num(spread(SELECTION + _column(limit)))])
        reading = Reading(
            both.reshape(-1, len(cohort_index), 1), ~np.isnan(both).reshape(-1, len(cohort_index), 1)
        )
        plain = limit.model_copy(update={"check": None})
        found = boundaries.cross(
            (plain,), {boundaries.quantity(limit): reading}, cohort_index, 2 * len(values)
        )
        known, crossed = (
            each.reshape(both.shape).all(axis=0).astype(float) for each in (found.known, found.crossed)
        )
        return values, known, crossed


def _column(limit: Boundary) -> str:
    return ":".join(filter(None, [limit.quantity.removeprefix("daews_"), limit.check]))


@dataclass(frozen=True)
class _BoundaryAttribution:
    model: Model
    limits: tuple[Boundary, ...]
    cohort_index: CohortIndex
    values: Floats  # [cohort, boundary]
    start: int
    end: int

    def strength(self, cell: Cell) -> float:
        limit = crossed_limit(self.limits[cell[1]], float(self.values[cell]))[1]
        return float(abs(self.values[cell] - limit) / (abs(limit) or 1))

    def belongs(self, cell: Cell, to: OpenEpisode) -> bool:
        return any(
            cell[1] == limit or self.cohort_index.overlap(cell[0], cohort) for cohort, limit in to.members
        )

    def describe(self, cells: list[Cell], episode_id: str, level: int) -> tuple[Episode, list[Cell], int]:
        named = sorted(cells, key=lambda cell: (-self.strength(cell), cell))
        findings = [self._finding(cell) for cell in named[: wording.MOST_FINDINGS]]
        cohorts = wording.distinct(self.cohort_index.names[cohort] for cohort, _ in named)
        episode = Episode(
            id=episode_id,
            model=self.model.name,
            kind="drift",
            level=level,
            diagnosis="boundary",
            layers=["outcome"],
            cohorts=cohorts,
            public_cohorts=disclosure.public_cohorts(self.model, self.cohort_index, cohorts),
            features=[],
            raised_at=instant(self.end),
            since=instant(self.start),
            summary="",
            next_step=wording.NEXT_STEPS["boundary"],
            evidence=findings,
        )
        return summarised(episode), named, named[0][0]

    def _finding(self, cell: Cell) -> Finding:
        boundary = self.limits[cell[1]]
        signal = _column(boundary)
        name = signal.replace(ESTIMATED, "estimated ", 1).replace(":", " of ", 1)
        cohort = self.cohort_index.names[cell[0]]
        return boundary_finding(boundary, float(self.values[cell]), cohort=cohort, signal=signal, name=name)
