"""The largest model that is fitted. Blocks bound the rest of a fit's memory, but not these two sizes."""

from daews.config.schema import Model
from daews.errors import InputError

MAX_BINS_OF_MODEL = 8_000_000  # cohorts x columns x bins: the baseline and the state grow with them
MAX_BINS_OF_COLUMN = 170_000  # cohorts x bins: the smallest block is one column in all cohorts


def refuse_too_large(model: Model, cohorts: int) -> None:
    """`cohorts` counts those of the reference, with `all`."""
    columns, bins = len(model.columns), model.bins
    if (size := cohorts * columns * bins) > MAX_BINS_OF_MODEL:
        raise InputError(
            f"model {model.name}: {cohorts:,} cohorts x {columns:,} columns x {bins} bins is {size:,}, "
            f"above the limit of {MAX_BINS_OF_MODEL:,}; lower `max_cohorts` or `bins`, or split the model"
        )
    if (size := cohorts * bins) > MAX_BINS_OF_COLUMN:
        raise InputError(
            f"model {model.name}: {cohorts:,} cohorts x {bins} bins is {size:,}, above the limit of "
            f"{MAX_BINS_OF_COLUMN:,}; lower `max_cohorts` or `bins`"
        )
