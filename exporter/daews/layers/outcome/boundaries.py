"""Boundaries on the outcome layer's quantities, such as an accuracy below 0.7, which give level 4.

The crossings, levels, episodes and wording are those of the model's own boundaries. Particular to this layer
are the pooling of thin cohorts, and the allowance for which rows happen to have labels.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats
from daews.checkpoint.component import Component
from daews.config.outcome import ESTIMATED
from daews.config.schema import Boundary, Model
from daews.episodes import disclosure, wording
from daews.episodes.attribution.crossed_boundary import boundary_finding, crossed_limit
from daews.episodes.boundary_periods import BoundaryPeriods
from daews.episodes.current_reading import CurrentReading
from daews.episodes.episode import Episode, Finding, Impact, instant
from daews.episodes.tracker import Cell, EpisodeTracker, OpenEpisode
from daews.layers.outcome.columns import COHORT
from daews.layers.outcome.diagnosis import summarised
from daews.layers.outcome.performance import CELL
from daews.layers.outcome.records import OutcomeBoundaryStateRecord
from daews.layers.outcome.tuning import FEWEST_BOUNDARY_ROWS
from daews.levels import boundaries, persistence
from daews.levels.boundaries import Reading
from daews.levels.persistence import LevelState
from daews.metrics import catalog
from daews.metrics.samples import Sample, open_episode_samples
from daews.metrics.status import EpisodeMember
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW, Windows

# With a measure's name after it: how much the choice of labelled rows is expected to move the measure.
SELECTION = "selection:"


@dataclass
class OutcomeBoundaryState(Component, record=OutcomeBoundaryStateRecord):
    """What `OutcomeBoundaries` stores."""

    settings: str  # the boundaries that the levels belong to
    level_state: LevelState
    windows: int = 0
    tracker: EpisodeTracker = field(default_factory=EpisodeTracker)
    boundary_periods: BoundaryPeriods = field(default_factory=BoundaryPeriods)


def merge_thin(
    rows: pl.DataFrame, held: pl.DataFrame | None, shape: tuple[int, int]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Moves a thin cohort's rows to the first window by which there are enough, and gives the rest."""
    if held is not None:
        rows = pl.concat([held.with_columns(pl.lit(0, pl.Int64).alias(WINDOW)), rows], how="diagonal_relaxed")
    windows, cohorts = shape
    window_of_row, cohort_of_row = rows[WINDOW].to_numpy(), rows[COHORT].to_numpy()
    counts = np.bincount(window_of_row * cohorts + cohort_of_row, minlength=windows * cohorts).reshape(shape)
    due = np.full(shape, windows)  # a window's own number where the cohort's rows are enough by then
    waiting = np.zeros(cohorts, int)
    for window, count in enumerate(counts):
        waiting += count
        enough = waiting >= FEWEST_BOUNDARY_ROWS
        due[window, enough] = window
        waiting[enough] = 0
    next_due = np.minimum.accumulate(due[::-1])[::-1]
    moved = rows.with_columns(pl.Series(WINDOW, next_due[window_of_row, cohort_of_row]))
    return moved.filter(pl.col(WINDOW) < windows), moved.filter(pl.col(WINDOW) == windows)


class OutcomeBoundaries:
    """Tracks some boundaries in every cohort. `changed` gathers the episodes that began or ended."""

    def __init__(
        self, model: Model, name: str, limits: tuple[Boundary, ...], stored: OutcomeBoundaryState | None
    ) -> None:
        self._model, self._name, self.limits = model, name, limits
        self._thresholds = boundaries.thresholds(model.persistence.stabilisation)
        described = [limit.model_dump(exclude_none=True) for limit in limits]
        settings = json.dumps(
            {"boundaries": described, "stabilisation": model.persistence.stabilisation}, sort_keys=True
        )
        self.state = OutcomeBoundaryState(settings, LevelState.empty(self._thresholds, (0, len(limits))))
        self.changed: list[Episode] = []
        if stored and stored.settings == settings:
            self.state = stored
            self._fire_open_episodes()
        elif stored:
            ends = (each.episode.raised_at.timestamp() for each in stored.tracker.open)
            self.changed = stored.tracker.drop_signals_from(0, int(max(ends, default=0) * 1e6))

    def advance(self, windows: Windows, table: pl.DataFrame, cohort_index: CohortIndex) -> None:
        """`table` has a column for each quantity, by window and cohort."""
        state, shape = self.state, (len(windows), len(cohort_index))

        def values_of(name: str) -> Floats:
            values = np.full(shape, np.nan)
            if name in table:
                values[tuple(table[key].to_numpy() for key in CELL)] = table[name].to_numpy()
            return values

        values, known, crossed = zip(
            *(self._cross(each, values_of, cohort_index) for each in self.limits), strict=True
        )
        seen, over = np.stack(known, axis=-1) > 0, np.stack(crossed, axis=-1)
        state.level_state.resize(len(cohort_index))
        before = 2 * state.level_state.level  # a crossing persists as level 2, and is shown as level 4
        state.level_state, raised = persistence.advance(
            state.level_state, self._thresholds, over, over, seen, seen
        )
        readings = np.stack(values, axis=-1)

        def attribution_at(window: int) -> _BoundaryAttribution:
            start, end = int(windows.starts[window]), int(windows.ends[window])
            return _BoundaryAttribution(
                self._model, self.limits, cohort_index, readings[window], state.boundary_periods, start, end
            )

        for window, levels in enumerate(2 * raised):
            state.boundary_periods.add(int(windows.starts[window]), seen[window])
            if (levels != before).any():
                attribution = attribution_at(window)
                self.changed += state.tracker.update(
                    before, levels, attribution, state.windows + window, attribution.end, self._name
                )
                self._fire_open_episodes()
            before = levels
            # A thin cohort has a value only in some windows, and keeps its reading between them.
            for opened in state.tracker.open:
                if cells := [cell for cell in opened.members if seen[window, *cell]]:
                    opened.current = attribution_at(window).reading(opened, cells, over[window] > 0)
        state.windows += len(windows)

    def _fire_open_episodes(self) -> None:
        """A crossed boundary fires from when it is raised until it ends."""
        for opened in self.state.tracker.open:
            if not opened.episode.firing:
                opened.episode = opened.episode.fired(opened.episode.raised_at, "raised", Impact())
                self.changed.append(opened.episode)

    def retire(self, cohorts: Bools, end: int) -> None:
        """Ends the crossings of these cohorts."""
        state = self.state
        state.level_state.reset(cohorts)
        gone = {cell for each in state.tracker.open for cell in each.members if cohorts[cell[0]]}
        self.changed += state.tracker.remove_cells(gone, end, "retired")

    def samples(self, cohort_index: CohortIndex, retired: Bools) -> Iterator[Sample]:
        name = self._model.name
        for cohort, level, gone in zip(
            cohort_index.names, self.state.level_state.level, retired, strict=False
        ):
            if self.limits and not gone:
                yield Sample(catalog.BOUNDARY_CROSSED, (name, cohort), float(level.any()))
        for open_episode in self.state.tracker.open:
            yield from open_episode_samples(name, open_episode, cohort_index.names, lambda _: ("boundary", 4))

    def members(self, cohort_index: CohortIndex) -> Iterator[EpisodeMember]:
        for open_episode in self.state.tracker.open:
            for cohort in dict.fromkeys(cohort for cohort, _ in open_episode.members):
                yield EpisodeMember(open_episode.episode.id, cohort_index.names[cohort], "boundary", 4, None)

    @staticmethod
    def _cross(
        limit: Boundary, values_of: Callable[[str], Floats], cohort_index: CohortIndex
    ) -> tuple[Floats, Floats, Floats]:
        """The values, and where they are known and crossed, by window and cohort.

        A crossing only counts if it remains once the choice of labelled rows is allowed for.
        """
        values = values_of(_column(limit))
        both = np.stack([values, values - np.nan_to_num(values_of(SELECTION + _column(limit)))])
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
    return ":".join(filter(None, [limit.quantity.removeprefix("daews_"), limit.check, limit.class_name]))


@dataclass(frozen=True)
class _BoundaryAttribution:
    model: Model
    limits: tuple[Boundary, ...]
    cohort_index: CohortIndex
    values: Floats  # [cohort, boundary]
    periods: BoundaryPeriods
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

    def reading(self, opened: OpenEpisode, cells: list[Cell], crossed: Bools) -> CurrentReading:
        beyond = [cell for cell in cells if crossed[cell]]
        described, _, _ = self.describe(beyond or cells, opened.episode.id, opened.episode.level)
        return CurrentReading.of(described, self.end, "ongoing" if beyond else "subsiding", described.level)

    def _finding(self, cell: Cell) -> Finding:
        boundary = self.limits[cell[1]]
        signal = _column(boundary)
        name = signal.replace(ESTIMATED, "estimated ", 1).replace(":", " of ", 1)
        cohort = self.cohort_index.names[cell[0]]
        period = self.periods.period(self.model, *cell, self.end)
        return boundary_finding(
            boundary, float(self.values[cell]), period, cohort=cohort, signal=signal, name=name
        )
