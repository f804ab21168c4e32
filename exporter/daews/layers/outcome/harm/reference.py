"""The loss of the reference's labelled rows in each cohort, and how much it varies."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from daews.arrays import Floats
from daews.config.schema import Model
from daews.layers.outcome import tuning
from daews.layers.outcome.harm.losses import WindowLosses
from daews.windows.cohorts import ALL, CohortIndex
from daews.windows.grid import WINDOW, Grid, cut, without_strays
from daews.windows.pauses import Exemptions, spans_of


class UsualLoss(NamedTuple):
    """Of one cohort. The variances and the error are relative to the mean."""

    mean: float
    row_variance: float
    window_variance: float  # what all rows of a window share, in the long run
    standard_error: float  # of the mean


@dataclass(frozen=True)
class ReferenceLoss:
    cohorts: dict[str, UsualLoss]  # those with enough labels
    # By split, for a cohort without enough: the whole model's loss, as uncertain as the cohorts differ.
    fallbacks: dict[int, UsualLoss]
    window_length: float  # the usual time from one window to the next, or 0 without a clock

    @classmethod
    def fit(cls, model: Model, rows: pl.DataFrame, *, timed: bool) -> Self:
        """`rows` are the layer's, and some of them have labels."""
        cohort_index = CohortIndex()
        cohort_index.admit_largest(rows, model)
        length = float(model.window.micros)
        if timed:
            rows, windows = cut(without_strays(rows, model)[0], model.window, Grid.of(model), 0)
            losses = WindowLosses.of(rows, model, cohort_index, len(windows))
            pauses, retired = spans_of(model.pauses, model.timezone), np.zeros(losses.rows.shape, bool)
            counted = ~Exemptions.of(pauses, windows, cohort_index, retired).quality[:, 0]
            if losses.labelled[counted, 0].sum() < tuning.FEWEST_LABELS:
                counted[:] = True
            if not length and len(windows) > 1:
                length = float(np.median(np.diff(windows.ends)))
        else:
            losses = WindowLosses.of(rows.with_columns(pl.lit(0).alias(WINDOW)), model, cohort_index, 1)
            counted = np.ones(1, bool)

        sums = np.stack([losses.labelled, losses.total, losses.squares])[:, counted]
        cohorts = {
            name: _usual_loss(model, *sums[..., position])
            for position, name in enumerate(cohort_index.names)
            if name == ALL or sums[0, :, position].sum() >= max(tuning.FEWEST_COHORT_LABELS, model.min_rows)
        }
        whole, fallbacks = cohorts[ALL], {}
        for split in range(len(model.cohorts)):
            names = [cohort_index.names[position] for position in cohort_index.members(split)]
            gaps = [cohorts[name].mean / whole.mean - 1 for name in names if name in cohorts]
            spread = float(np.sqrt(np.mean(np.square(gaps or [0]))))
            fallbacks[split] = whole._replace(standard_error=max(spread, whole.standard_error))
        return cls(cohorts, fallbacks, length)

    def of(self, cohort_index: CohortIndex) -> Floats:
        """The fields of `UsualLoss`, as [field, cohort]."""
        named = zip(cohort_index.names, cohort_index.splits, strict=True)
        return np.array([self.cohorts.get(name) or self.fallbacks[split] for name, split in named]).T


def _usual_loss(model: Model, labelled: Floats, total: Floats, squares: Floats) -> UsualLoss:
    rows, loss, squared = labelled.sum(), total.sum(), squares.sum()
    # Few rows may happen to hold no bad miss, so a classifier's spread allows for one more.
    if model.task != "regression" or not loss:
        squared += 1
    loss = loss or 1
    mean = loss / rows
    row_variance = max(squared / rows / mean**2 - 1, tuning.SMALLEST_ROW_VARIANCE)
    filled = labelled > 0
    if filled.sum() < tuning.FEWEST_VARIANCE_WINDOWS:
        window_variance = tuning.ASSUMED_WINDOW_SD**2
    else:
        excess, sizes = total[filled] / mean - labelled[filled], labelled[filled]
        unexplained = _long_run_variance(excess) - row_variance * sizes.mean()
        window_variance = max(unexplained, 0) / np.mean(sizes**2)
    return UsualLoss(*map(float, (mean, row_variance, window_variance, np.sqrt(row_variance / rows))))


def _long_run_variance(values: Floats) -> float:
    """The variance that each value adds to a long sum, by overlapping batch means of several lengths."""
    limit = tuning.LOSS_CLIP * values.std()
    values = values.clip(-limit, limit)
    sums = np.append(0, np.cumsum(values - values.mean()))
    shortest, *longer = tuning.BATCH_MEAN_SPANS
    spans = [1, shortest, *(span for span in longer if len(values) >= tuning.FEWEST_BATCH_MEANS * span)]
    return float(max((sums[span:] - sums[:-span]).var() / span for span in spans))
