"""The break detectors of one model, and what they take from the rows of closing windows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Bools, widen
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
    stage: BreakStage
    cohort_index: CohortIndex
    window_count: int
    _thinned: list[pl.DataFrame] = field(default_factory=list)
    segment_sums: SegmentSums | None = None

    def observe(self, chunks: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for chunk in chunks:
            yield chunk  # first, so that new cohorts have their positions
            if not chunk.is_empty():
                self._add(add_missing_columns(chunk, self.model))

    def sampled_rows(self) -> SampledRows | None:
        if not self.stage.gross:
            return None
        return SampledRows.of(self._thinned, self.model, self.stage.gross.columns, self.cohort_index)

    def _add(self, rows: pl.DataFrame) -> None:
        if self.stage.gross:
            self._thinned.append(thinned(rows, self.model, self.stage.gross.columns))
        if self.stage.segments:
            split = self.model.cohorts[0] if self.model.cohorts else None
            cohorts, shape = (
                self.cohort_index.positions_of(rows, split).clip(0),
                (self.window_count, len(self.cohort_index)),
            )
            sums = self.stage.segments.detector.sums(
                self.model, rows, rows[WINDOW].to_numpy(), cohorts, shape
            )
            if self.segment_sums:
                pairs = zip(self.segment_sums, sums, strict=True)
                sums = SegmentSums(*(widen(earlier, new.shape[1], 1) + new for earlier, new in pairs))
            self.segment_sums = sums
