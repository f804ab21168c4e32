"""The break detectors of one model, and what they take from the rows of closing windows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Bools, Ints, widen
from daews.breaks.column_steps import ColumnSteps
from daews.breaks.gross_episodes import GrossBreaks
from daews.breaks.looks import SampledRows, thinned
from daews.breaks.records import BreakStageRecord
from daews.breaks.segment_episodes import SegmentBreaks
from daews.breaks.segments import SegmentDetector, SegmentSums
from daews.checkpoint.component import Component
from daews.config.schema import Model
from daews.episodes.episode import Episode, Resolution
from daews.episodes.tracker import EpisodeTracker
from daews.ingest.batch import NO_COHORT, cohort_column
from daews.ingest.validation import add_missing_columns
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW
from daews.windows.pauses import PauseSpan
from daews.windows.summaries.basis import Basis


@dataclass
class BreakStage(Component, record=BreakStageRecord):
    gross: GrossBreaks | None
    segments: SegmentBreaks | None
    steps: ColumnSteps
    step_episodes: EpisodeTracker  # its cells are cohorts and numeric columns
    columns: tuple[str, ...]  # all of the model's, in the order that the detectors know

    @classmethod
    def start(
        cls,
        model: Model,
        basis: Basis,
        reference: pl.DataFrame,
        cohort_index: CohortIndex,
        step_threshold: float,
    ) -> Self:
        reference = add_missing_columns(reference, model)
        features = [name for name, feature in model.features.items() if feature.type == "numeric"]
        segments = SegmentDetector.fit(model, features, reference)
        return cls(
            GrossBreaks.start(model, reference, cohort_index),
            SegmentBreaks(segments) if segments else None,
            ColumnSteps.empty(len(basis.numeric), step_threshold),
            EpisodeTracker(),
            basis.names,
        )

    @property
    def trackers(self) -> dict[str, EpisodeTracker]:
        """By the layer under which their cells are exported."""
        parts = {"break": self.gross, "segment": self.segments}
        return {layer: part.episodes for layer, part in parts.items() if part} | {"step": self.step_episodes}

    def close_window(
        self,
        model: Model,
        basis: Basis,
        cohort_index: CohortIndex,
        start: int,
        end: int,
        rows: SampledRows | None,
        pauses: Sequence[PauseSpan],
    ) -> tuple[Bools, list[Episode]]:
        """Takes the remaining looks. Returns the broken cells, [cohort, column], and changed incidents."""
        broken = np.zeros((len(cohort_index), len(basis.names)), bool)
        if not (self.gross and rows):
            return broken, []
        changed = self.gross.look(model, cohort_index, rows.between(start, end), end, pauses)
        broken[:, basis.positions(self.gross.columns)], ended = self.gross.end_window(model, end)
        return broken, changed + ended

    def end_episodes(self, cohorts: Bools, end: int, resolution: Resolution) -> list[Episode]:
        """Ends the breaks in these cohorts. Those of segments belong to `all`."""
        cells = {cell for opened in self.step_episodes.open for cell in opened.members if cohorts[cell[0]]}
        ended = self.step_episodes.remove_cells(cells, end, resolution)
        self.steps.reset(cohorts)
        if self.gross:
            ended += self.gross.release(
                np.repeat(cohorts[:, None], len(self.gross.columns), 1), end, resolution
            )
        if self.segments and cohorts[0]:
            ended += self.segments.episodes.drop_signals_from(0, end, resolution)
            self.segments.steps = []
        return ended


@dataclass
class BreakInputs:
    """Collects, as the rows of closing windows go by, what the break detectors need of them."""

    model: Model
    look_columns: tuple[str, ...]  # none without the test for gross breaks
    segments: SegmentDetector | None
    cohort_index: CohortIndex
    window_count: int
    _thinned: list[pl.DataFrame] = field(default_factory=list)
    segment_sums: SegmentSums | None = None

    def add_rows(self, rows: pl.DataFrame) -> None:
        """Their cohorts have their positions already."""
        if self.look_columns:
            self._thinned.append(thinned(rows, self.model, self.look_columns))
        if self.segments:
            split = self.model.cohorts[0] if self.model.cohorts else None
            cohorts = self.cohort_index.positions_of(rows, split).clip(0)
            shape = self.window_count, len(self.cohort_index)
            self._add_sums(self.segments.sums(self.model, rows, rows[WINDOW].to_numpy(), cohorts, shape))

    def add_part(self, looks: pl.DataFrame, sums: SegmentSums | None, windows: slice, cohorts: Ints) -> None:
        """Takes what another collector has of some windows. `cohorts` are the positions here of its own."""
        if self.look_columns:
            self._thinned = [self.looks(looks)]
        if sums:
            placed = {}
            for name, part in sums._asdict().items():
                is_by_cohort = name.startswith("cohort_")
                positions = cohorts if is_by_cohort else np.arange(part.shape[1])
                size = len(self.cohort_index) if is_by_cohort else part.shape[1]
                placed[name] = np.zeros((self.window_count, size, *part.shape[2:]))
                np.add.at(placed[name][windows].swapaxes(0, 1), positions, part.swapaxes(0, 1))
            self._add_sums(SegmentSums(**placed))

    def looks(self, *more: pl.DataFrame) -> pl.DataFrame:
        """Returns the rows that the looks take. Cohorts without a position count as one."""
        if not self.look_columns:
            return pl.DataFrame()
        rows = pl.concat([*self._thinned, *more], how="diagonal")
        for split in self.model.cohorts:
            if (unplaced := self.cohort_index.positions_of(rows, split) < 0).any():
                rows = rows.with_columns(rows[cohort_column(split)].set(pl.Series(unplaced), NO_COHORT))
        return thinned(rows, self.model, self.look_columns)

    def sampled_rows(self) -> SampledRows | None:
        if not self.look_columns:
            return None
        return SampledRows.of(self._thinned, self.model, self.look_columns, self.cohort_index)

    def _add_sums(self, sums: SegmentSums) -> None:
        if self.segment_sums:
            pairs = zip(self.segment_sums, sums, strict=True)
            sums = SegmentSums(*(widen(earlier, new.shape[1], 1) + new for earlier, new in pairs))
        self.segment_sums = sums
