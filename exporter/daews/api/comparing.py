"""`daews.compare`, which gives one verdict on two sets of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from daews.api.guessing import model_for_comparison
from daews.api.inputs import AnyData, as_source
from daews.api.report import Report
from daews.comparison.differences import STATES, ColumnDifference, DifferenceState, find_differences
from daews.comparison.summaries import pooled_sample, summarise_both
from daews.comparison.wording import describe
from daews.ingest.input_table import describe_rejected
from daews.ingest.sources.reading import OpenSource
from daews.ingest.sources.validated import ValidatedSource
from daews.ingest.traffic_file import Traffic
from daews.report.comparison_page import headline, render_comparison

_FRAME_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(("column", "cohort", "state"), pl.String()),
        **dict.fromkeys(("effect", "p_value", "psi", "reference_mean", "current_mean"), pl.Float64()),
        **dict.fromkeys(("reference_values", "current_values"), pl.Int64()),
        "finding": pl.String(),
    }
)


@dataclass(frozen=True, repr=False)
class ComparisonReport(Report):
    """The verdict on the current rows, and what each column showed."""

    differences: Sequence[ColumnDifference]  # the most changed first
    reference_rows: int
    current_rows: int
    notes: list[str]  # sentences on what was assumed or left out

    @property
    def state(self) -> DifferenceState:
        """The verdict, in the words of `daews send`: `fine`, `drift`, `fault` or `unjudged`."""
        return min((each.state for each in self.differences), key=STATES.index, default="unjudged")

    @property
    def drifted(self) -> list[str]:
        """The columns that differ from the reference, by drift or by a fault, most changed first."""
        columns = (each.signal.column for each in self.differences if each.differs)
        return list(dict.fromkeys(filter(None, columns)))

    def to_frame(self) -> pl.DataFrame:
        """Returns a row for each column in each cohort, most changed first."""
        rows = [
            (
                *(each.signal.name, each.cohort, each.state, each.effect, each.p_value, each.psi),
                *each.means.tolist(),
                *map(int, each.counts.sum(axis=1)),
                describe(each),
            )
            for each in self.differences
        ]
        return pl.DataFrame(rows, _FRAME_SCHEMA, orient="row").fill_nan(None)

    def to_html(self) -> str:
        rows = self.reference_rows, self.current_rows
        return render_comparison(self.state, self.differences, rows, self.notes)

    def __repr__(self) -> str:
        findings = (f"  {d.cohort}: {d.signal.name}: {describe(d)}" for d in self.differences if d.differs)
        notes = (f"  note: {note}" for note in self.notes)
        return "\n".join([headline(self.state, self.differences), *findings, *notes])


def compare(reference: AnyData, current: AnyData, **settings: Any) -> ComparisonReport:
    """Says whether the current rows differ from the reference, and in which columns.

    The rows need no timestamp. Two random samples of the same rows differ in at most 1% of comparisons,
    however many columns and cohorts they have.

    Args:
        reference: A pandas, Polars or Arrow frame; files, globs, folders or s3:// URLs; or a `daews.Query`.
        current: The rows to judge, in any of those forms.
        **settings: A model's config keys, such as `features`, `cohorts` and `min_effect`. The columns and
            their types are guessed from the reference, and there are no cohorts unless they are named.

    Raises:
        InputError: The data or the settings are unusable. The message names the cause.
    """
    sources = (
        as_source(reference, "reference", "the reference"),
        as_source(current, "current", "the current data"),
    )
    model, guesses = model_for_comparison(sources[0], settings)
    opened = list(map(OpenSource, sources))
    past, now = (Traffic(each, model) for each in opened)
    new_columns = [name for name in opened[1].first.table.columns if name not in opened[0].first.table]
    # The first pass over the rows fits the bins, and the second counts the rows into them.
    pooled = pooled_sample(past, now)
    both = summarise_both(model, pooled, *(ValidatedSource(each, model) for each in opened))

    notes = [*past.notes, *now.notes, *both.notes, *guesses]
    notes += [f"{name!r} is left out: the reference lacks it." for name in new_columns]
    for side in (past, now):
        if side.rejected:
            reasons = describe_rejected(side.rejected)
            notes.append(f"Rows of {side.source.name} were left out ({reasons}); {side.examples[0]}.")
    return ComparisonReport(find_differences(model, both), past.rows, now.rows, notes)
