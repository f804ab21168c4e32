"""The columns that are watched for drift. Their distribution stays put while P(label | inputs) does."""

from statistics import NormalDist

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints, run_starts
from daews.config.schema import Feature
from daews.layers.outcome.estimation.expectation import Expectation, NumericExpectation
from daews.layers.outcome.tuning import LOWER_BIN_EDGES, SURPRISE_QUANTILE
from daews.windows.grid import WINDOW

RESIDUAL, ERROR, SURPRISE = "residual", "error", "surprise"
_LOWER = np.array(LOWER_BIN_EDGES)
_EDGES = np.concatenate([[0], _LOWER, [0.5], 1 - _LOWER[::-1], [1]])
_SCORES = np.array([NormalDist().inv_cdf(middle) for middle in (_EDGES[1:] + _EDGES[:-1]) / 2])


def features_for(task: str | None) -> dict[str, Feature]:
    numeric = Feature(type="numeric")
    of_classes = {ERROR: numeric, SURPRISE: Feature(type="categorical")}
    return {RESIDUAL: numeric} | ({} if task == "regression" else of_classes)


def with_residuals(rows: pl.DataFrame, expectation: Expectation, first_window: int) -> pl.DataFrame:
    """`rows` have a label and an expectation, and are ordered by window.

    A class becomes a point drawn from its share of the unit interval (a randomised probability integral
    transform). That is uniform whatever the predictions are, as long as the expectation holds.
    """
    if isinstance(expectation, NumericExpectation):
        return rows.with_columns(pl.Series(RESIDUAL, expectation.residuals(rows)))
    chances, every_row = rows[expectation.column].to_numpy(), np.arange(rows.height)
    actual, predicted = expectation.actual(rows), expectation.predicted(rows)
    draws = _draws(rows[WINDOW].to_numpy(), first_window)
    residual = chances.cumsum(axis=1)[every_row, actual] - draws * chances[every_row, actual]
    right = chances[every_row, predicted]
    error = np.where(actual == predicted, draws * right, right + draws * (1 - right))
    return rows.with_columns(pl.Series(SURPRISE, error > SURPRISE_QUANTILE).cast(pl.String)).with_columns(
        pl.Series(name, _SCORES[np.searchsorted(_EDGES[1:-1], points)])
        for name, points in ((RESIDUAL, residual), (ERROR, error))
    )


def _draws(windows: Ints, first_window: int) -> Floats:
    """Seeded by window, so that a result does not depend on how many windows close at once."""
    starts = run_starts(windows)[: len(windows)]
    runs = zip(windows[starts].tolist(), np.diff(starts, append=len(windows)).tolist(), strict=True)
    return np.concatenate(
        [
            [],
            *(
                np.random.default_rng(first_window + window).random(rows_in_window)
                for window, rows_in_window in runs
            ),
        ]
    )
