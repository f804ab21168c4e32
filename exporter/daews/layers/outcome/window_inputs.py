"""What the outcome layer needs of whole windows' rows, whether it or another process reads them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints
from daews.config.schema import Model
from daews.ingest.batch import value_column
from daews.layers.batches import as_batch
from daews.layers.outcome import performance
from daews.layers.outcome.columns import COHORT, LABEL, PREDICTED, proxies_of
from daews.layers.outcome.estimation.expectation import Expectation
from daews.layers.outcome.estimation.residuals import features_for, with_residuals
from daews.layers.outcome.harm.losses import WindowLosses
from daews.layers.outcome.label_sums import LabelSums
from daews.layers.outcome.labels.binary import BinaryLabels, StrayLabels
from daews.monitor.window_inputs import SummarySpec, WindowPart
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW, once_by_id
from daews.windows.summaries.partial import with_room

IS_LABELLED = pl.all_horizontal(pl.col(PREDICTED, LABEL).is_not_null())


def rows_by_cell(by_cohort: pl.DataFrame, windows: int, cohorts: int) -> Floats:
    """Counts the result of `performance.by_cohort`, as [window, cohort]."""
    cells = by_cohort[WINDOW].to_numpy() * cohorts + by_cohort[COHORT].to_numpy()
    return np.bincount(cells, minlength=windows * cohorts).reshape(windows, cohorts).astype(float)


def rows_of_proxies(rows: pl.DataFrame, model: Model) -> pl.DataFrame:
    return as_batch(rows, proxies_of(model))


def rows_of_residuals(rows: pl.DataFrame, model: Model, expectation: Expectation, first: int) -> pl.DataFrame:
    """`first` is the number of the rows' first window among all that the layer has scored."""
    return as_batch(with_residuals(_usable(rows, expectation), expectation, first), features_for(model.task))


def _usable(rows: pl.DataFrame, expectation: Expectation) -> pl.DataFrame:
    return rows.filter(IS_LABELLED, pl.col(expectation.column).is_not_null())


@dataclass(frozen=True)
class OutcomeSums:
    """What harm and the diagnoses are found from."""

    losses: WindowLosses
    labels: LabelSums

    @classmethod
    def of(
        cls,
        rows: pl.DataFrame,
        by_cohort: pl.DataFrame,
        model: Model,
        expectation: Expectation,
        cohort_index: CohortIndex,
        windows: int,
    ) -> Self:
        losses = WindowLosses.of(rows, model, cohort_index, windows)
        return cls(
            losses, LabelSums.of(_usable(by_cohort, expectation), expectation, windows, len(cohort_index))
        )

    def placed(self, positions: Ints, cohorts: int) -> Self:
        return type(self)(self.losses.placed(positions, cohorts), self.labels.placed(positions, cohorts))


@dataclass(frozen=True)
class OutcomePart:
    """It stands for the rows of some whole windows, and has positions of its own for their cohorts."""

    cohort_index: CohortIndex
    rows: Floats  # [window, cohort]
    proxies: WindowPart | None
    residuals: WindowPart | None
    sums: OutcomeSums | None
    performance: pl.DataFrame | None
    strays: StrayLabels


@dataclass(frozen=True)
class OutcomeSpec:
    """What the reference has fixed about reducing the layer's rows."""

    model: Model
    expectation: Expectation | None
    binary_labels: BinaryLabels
    of_proxies: SummarySpec | None
    of_residuals: SummarySpec | None

    def summarise(self, first: int, count: int, rows: pl.DataFrame) -> OutcomePart:
        """`rows` are the layer's, with the model's column of labels."""
        model, cohort_index = with_room(self.model, self.model.max_cohorts), CohortIndex()
        strays = StrayLabels.of(rows, model, self.binary_labels)
        rows = once_by_id(rows.drop(value_column(model.label.column)) if model.label else rows)
        by_cohort = performance.by_cohort(rows, cohort_index, model)
        proxies = (
            self.of_proxies.summarise(count, [rows_of_proxies(rows, model)]) if self.of_proxies else None
        )
        residuals, sums = None, None
        if self.expectation and self.of_residuals:
            sums = OutcomeSums.of(rows, by_cohort, model, self.expectation, cohort_index, count)
            if len(labelled := rows_of_residuals(rows, model, self.expectation, first)):
                residuals = self.of_residuals.summarise(count, [labelled])
        sizes = rows_by_cell(by_cohort, count, len(cohort_index))
        table = performance.of_all_rows(rows, model) if model.label else None
        return OutcomePart(cohort_index, sizes, proxies, residuals, sums, table, strays)
