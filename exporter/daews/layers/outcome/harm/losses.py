"""Sums the loss of labelled rows by window and cohort."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints, ratio
from daews.config.schema import Model
from daews.layers.outcome.columns import COHORT, ESTIMATE, LABEL, expected_loss_of, loss_of
from daews.windows.cohorts import CohortIndex, at_positions
from daews.windows.grid import WINDOW

LOSS_NAMES = {"brier": "Brier score", "error_rate": "error rate", "mae": "MAE"}
_LOSS, _EXPECTED = "loss", "expected_loss"


@dataclass(frozen=True)
class WindowLosses:
    """Arrays are [window, cohort]."""

    rows: Floats  # with or without a label
    labelled: Floats
    total: Floats  # the loss of the labelled rows, corrected for which rows they are
    squares: Floats
    estimated: Floats  # the rows whose loss can be estimated without a label
    estimated_total: Floats

    @classmethod
    def of(cls, rows: pl.DataFrame, model: Model, cohort_index: CohortIndex, windows: int) -> Self:
        """`rows` are the layer's.

        Where hard rows are the likelier to get a label, their loss overstates that of all rows. So it is
        scaled by the ratio of the loss that the reference expects of all rows to that of the labelled ones.
        """
        placed = cohort_index.place(rows, model)
        table = rows.select(WINDOW, loss_of(model).alias(_LOSS), _expected_loss(rows, model).alias(_EXPECTED))
        splits = [table.with_columns(pl.Series(COHORT, each)).filter(each > 0) for each in placed]
        table = pl.concat([table.with_columns(pl.lit(0, pl.Int64).alias(COHORT)), *splits])
        shape = windows, len(cohort_index)
        cells = table[WINDOW].to_numpy() * shape[1] + table[COHORT].to_numpy()

        def summed(values: np.ndarray) -> Floats:
            return np.bincount(cells, values, windows * shape[1]).reshape(shape).astype(float)

        def mean_expected(chosen: np.ndarray) -> Floats:
            return ratio(summed(np.where(chosen, expected, 0)), summed(chosen))

        loss, expected = table[_LOSS].to_numpy(), table[_EXPECTED].to_numpy()
        has_loss, has_expected = np.isfinite(loss), np.isfinite(expected)
        loss = np.where(has_loss, loss, 0)
        correction = ratio(mean_expected(has_expected), mean_expected(has_expected & has_loss), 1)
        return cls(
            summed(np.ones(len(cells))),
            summed(has_loss),
            summed(loss) * correction,
            summed(loss**2) * correction**2,
            summed(has_expected),
            summed(np.where(has_expected, expected, 0)),
        )

    def placed(self, positions: Ints, cohorts: int) -> Self:
        return type(self)(*(at_positions(each, positions, cohorts) for each in vars(self).values()))


def _expected_loss(rows: pl.DataFrame, model: Model) -> pl.Expr:
    if ESTIMATE not in rows or LABEL not in rows:
        return pl.lit(None, pl.Float64)
    return expected_loss_of(model)
