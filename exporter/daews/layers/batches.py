"""Puts the columns that a layer has computed into the form of a batch, which a monitor reads."""

from collections.abc import Collection

import polars as pl

from daews.config.schema import Model
from daews.ingest.batch import ID, TIME, Flaw, cohort_column, flaw_column, value_column


def keys_of(model: Model) -> list[str]:
    """The columns that a layer's rows take over from the model's: the time, the id and the cohorts."""
    return [TIME, *([ID] if model.id else []), *map(cohort_column, model.cohorts)]


def as_batch(rows: pl.DataFrame, features: Collection[str]) -> pl.DataFrame:
    """Adds a batch's value and flaw columns for each feature. `rows` has a column of each feature's name."""
    values = [pl.col(name).alias(value_column(name)) for name in features]
    flaws = [
        (pl.col(name).is_null().cast(pl.UInt8) * int(Flaw.MISSING)).alias(flaw_column(name))
        for name in features
    ]
    return rows.with_columns(*values, *flaws)
