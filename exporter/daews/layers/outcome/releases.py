"""What the layer does differently for a model with `version`."""

import polars as pl

from daews.config.schema import Model
from daews.ingest.batch import cohort_column
from daews.layers.outcome.columns import ESTIMATE, SQUARED, loss_of
from daews.monitor.monitor import Monitor
from daews.releases.comparison import LOSS, RELEASE, STRATUM
from daews.windows.grid import WINDOW
from daews.windows.sampling import in_cohorts
from daews.windows.summaries.summarise import buckets_of


def losses(rows: pl.DataFrame, model: Model) -> pl.DataFrame:
    """The rows as a comparison takes them. One without a label has no loss."""
    *splits, release = map(cohort_column, model.cohorts)
    return rows.select(
        WINDOW,
        pl.col(release).alias(RELEASE),
        (pl.struct(splits).hash() if splits else pl.lit(0)).alias(STRATUM),
        *buckets_of(rows),
        loss_of(model).alias(LOSS),
    )


def with_known_estimates(rows: pl.DataFrame, model: Model, labels: Monitor | None) -> pl.DataFrame:
    """The reference says nothing of how far another release's predictions can be trusted."""
    if not (model.version and labels) or None in labels.approved_releases:
        return rows
    known = in_cohorts((f"{model.version}={name}" for name in labels.approved_releases), model)
    return rows.with_columns(pl.when(known).then(name) for name in (ESTIMATE, SQUARED) if name in rows)
