"""The layer's tables of measures as samples. What is undefined is absent, and has a reason."""

from collections.abc import Iterator
from itertools import product

import polars as pl

from daews.config import outcome
from daews.config.durations import SECOND
from daews.config.schema import Model
from daews.ingest.batch import TIME
from daews.layers.outcome.columns import COHORT, LABEL, PREDICTED, STRAY_LABEL
from daews.layers.outcome.labels.join import ARRIVED
from daews.layers.outcome.performance import CELL, estimated, of_class, realised
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.windows.cohorts import CohortIndex

_WHY_UNDEFINED = {"auroc": "one_class", "f1": "no_positives", "calibration_error": "no_probabilities"}


def scored_table(rows: pl.DataFrame, model: Model) -> pl.DataFrame:
    """The estimates here are for the labelled rows only, so that they compare with what was realised."""
    has_label = pl.col(LABEL).is_not_null()
    arrived = pl.col(ARRIVED) if ARRIVED in rows else pl.col(TIME)
    delay = ((arrived - pl.col(TIME)).fill_null(0).clip(0) / SECOND).filter(has_label)
    table = rows.group_by(CELL).agg(
        coverage=has_label.mean(),
        usable=(has_label & pl.col(PREDICTED).is_not_null()).sum(),
        median=delay.median(),
        slow=delay.quantile(0.95),
    )
    for more in (realised(rows, model), estimated(rows.filter(has_label), model)):
        table = table.join(more, CELL, how="left")
    return table


def scored_samples(table: pl.DataFrame, model: Model, cohort_index: CohortIndex) -> Iterator[Sample]:
    for cell in table.sort(COHORT).iter_rows(named=True):
        labels = model.name, cohort_index.names[cell[COHORT]]
        yield Sample(catalog.LABELLED_ROWS, labels, cell["usable"])
        yield Sample(catalog.LABEL_COVERAGE, labels, cell["coverage"])
        if cell["median"] is not None:
            yield Sample(catalog.LABEL_DELAY, (*labels, "50"), cell["median"])
            yield Sample(catalog.LABEL_DELAY, (*labels, "95"), cell["slow"])
        for name in outcome.MEASURES[model.task or ""]:
            if cell.get(name) is not None:
                yield Sample(catalog.PERFORMANCE, (*labels, name), cell[name])
            else:
                reason = _WHY_UNDEFINED.get(name, "overflow") if name in cell else "no_probabilities"
                yield Sample(catalog.UNDEFINED, (*labels, name, reason if cell["usable"] else "no_labels"), 1)
            if (expected := cell.get(outcome.ESTIMATED + name)) is not None:
                yield Sample(catalog.EXPECTED_PERFORMANCE, (*labels, name), expected)
    # These come last, so that `max_series` drops them first.
    for cell in table.sort(COHORT).iter_rows(named=True):
        for name, measure in product(model.classes, outcome.CLASS_MEASURES):
            if (value := cell.get(of_class(measure, name))) is not None:
                cohort = cohort_index.names[cell[COHORT]]
                yield Sample(catalog.CLASS_PERFORMANCE, (model.name, cohort, name, measure), value)


def label_free_samples(table: pl.DataFrame, model: Model, cohort_index: CohortIndex) -> Iterator[Sample]:
    metrics = {
        "rows": (catalog.PREDICTED_ROWS, ()),
        STRAY_LABEL: (catalog.STRAY_LABELS, ()),
        outcome.UNCERTAINTY: (catalog.PREDICTION_UNCERTAINTY, ()),
        outcome.DISAGREEMENT: (catalog.DISAGREEMENT, ()),
        **{f"{outcome.INCONSISTENT}:{name}": (catalog.INCONSISTENT, (name,)) for name in model.consistency},
        **{
            outcome.ESTIMATED + name: (catalog.ESTIMATED_PERFORMANCE, (name,))
            for name in outcome.ESTIMATES.get(model.task or "", ())
        },
    }
    for cell in table.sort(COHORT).iter_rows(named=True):
        for column, (metric, more) in metrics.items():
            if cell.get(column) is not None:
                yield Sample(metric, (model.name, cohort_index.names[cell[COHORT]], *more), cell[column])
