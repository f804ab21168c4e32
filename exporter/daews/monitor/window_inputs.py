"""All that a monitor needs of the rows of some windows. Rows, Spark and posted summaries all pass here.

A monitor reads rows into `WindowInputs` as its windows close. Another process does the same with the
monitor's `SummarySpec`, and hands over the result as a `WindowPart`, which stands for those rows.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from daews.breaks.segments import SegmentDetector, SegmentSums
from daews.breaks.stage import BreakInputs
from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.validation import add_missing_columns
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW
from daews.windows.sampling import Sampler
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.partial import PartialSummariser, PartialSummary, RowsOrSummary, summarise_chunks
from daews.windows.summaries.summarise import SummariserState


@dataclass(frozen=True)
class WindowPart:
    """It stands for a run of rows in time order. Its size depends on windows, cohorts and devices alone."""

    summary: PartialSummary
    sample: pl.DataFrame  # for an episode's evidence, and for new references
    looks: pl.DataFrame  # the rows that the test for gross breaks takes
    segment_sums: SegmentSums | None

    def at(self, offset: int) -> Self:
        """Returns the part for windows among which its own first has this position."""
        return replace(self, summary=replace(self.summary, offset=offset))


RowsOrPart = pl.DataFrame | WindowPart


@dataclass(frozen=True)
class SummarySpec:
    """What a monitor's reference has fixed about reducing rows. It is enough to do that in any process."""

    model: Model
    basis: Basis
    cohort_index: CohortIndex
    look_columns: tuple[str, ...]  # of the test for gross breaks; none without that test
    segments: SegmentDetector | None
    sample_bytes: int  # of each window
    raised: Sequence[str]  # the cohorts with a level, of which more rows are sampled

    def summarise(self, count: int, chunks: Iterable[RowsOrPart]) -> WindowPart:
        """Reduces the rows of `count` windows, or merges parts of them. Both come in time order."""
        summariser = PartialSummariser(self.model, self.basis, self.cohort_index)

        def noted() -> Iterator[RowsOrPart]:
            for chunk in chunks:
                summariser.note_ends(chunk.summary if isinstance(chunk, WindowPart) else chunk)
                yield chunk

        # The monitor draws its own sample from this one, and estimates the size of a row for itself.
        spec = replace(self, model=summariser.model, sample_bytes=2 * self.sample_bytes)
        inputs = WindowInputs(spec, summariser.state, count, noted(), in_each_cohort=True)
        sample, breaks = inputs.sampler.kept_rows(), inputs.breaks
        return WindowPart(summariser.result(inputs.closed), sample, breaks.looks(), breaks.segment_sums)


def check_summarisable(model: Model) -> None:
    """Raises InputError if the model has a setting that needs every row in one process."""
    needs_rows = {
        "window": model.window.rows and "a window of N rows needs their order; use a duration or `batch`",
        "version": model.version and "releases are compared row by row; name the column in `cohorts` instead",
        "grounding": model.grounding and "answers are scored one by one",
        "outcome_boundaries": model.outcome_boundaries and "they pool the rows of thin cohorts",
    }
    for key, cause in needs_rows.items():
        if cause:
            raise InputError(
                f"model {model.name}: {key}: summaries cannot stand for the rows, because {cause}"
            )


class WindowInputs:
    """Reads the chunks of `count` windows once, and keeps their summary and their bounded samples."""

    def __init__(
        self,
        spec: SummarySpec,
        summariser: SummariserState,
        count: int,
        chunks: Iterable[RowsOrPart],
        on_rows: Callable[[pl.DataFrame], None] = lambda _: None,
        *,
        in_each_cohort: bool = False,
    ) -> None:
        """`in_each_cohort` has the sample keep enough rows of every cohort for an episode's evidence."""
        self._model, self._cohort_index = spec.model, summariser.cohort_index
        cohorts = self._cohort_index if in_each_cohort else None
        self.sampler = Sampler(spec.model, spec.sample_bytes, list(spec.raised), count, cohorts)
        self.breaks = BreakInputs(spec.model, spec.look_columns, spec.segments, self._cohort_index, count)
        self.closed = summarise_chunks(spec.model, spec.basis, summariser, count, self._read(chunks, on_rows))

    def _read(
        self, chunks: Iterable[RowsOrPart], on_rows: Callable[[pl.DataFrame], None]
    ) -> Iterator[RowsOrSummary]:
        """Each chunk is summarised first, so that new cohorts have their positions."""
        for chunk in chunks:
            if isinstance(chunk, WindowPart):
                summary = chunk.summary
                yield summary
                self.sampler.add(chunk.sample.with_columns(pl.col(WINDOW) + summary.offset))
                cohorts = summary.cohorts_in(self._cohort_index, self._model)
                self.breaks.add_part(chunk.looks, chunk.segment_sums, summary.windows, cohorts)
            elif not chunk.is_empty():
                rows = add_missing_columns(chunk, self._model)
                yield rows
                self.sampler.add(rows)
                self.breaks.add_rows(rows)
                on_rows(rows)
