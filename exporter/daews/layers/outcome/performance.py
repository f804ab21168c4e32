"""Performance by window and cohort. Every measure is exact, and null where it is undefined.

The same sums give a label-free estimate when each row's chance of being positive stands in for its label.
"""

from math import log

import polars as pl

from daews.config.outcome import CLASS_MEASURES, DISAGREEMENT, ESTIMATED, ESTIMATES, INCONSISTENT, UNCERTAINTY
from daews.config.schema import Model
from daews.layers.outcome.columns import (
    CHECK,
    COHORT,
    CONFIDENCE,
    ESTIMATE,
    LABEL,
    PREDICTED,
    SQUARED,
    STRAY_LABEL,
    by_class,
    chances_of,
    multiclass_brier,
)
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW

CELL = [WINDOW, COHORT]
_CLASS = "class"  # its position among the model's classes
_CLASS_CELL = [*CELL, _CLASS]
_CALIBRATION_BINS = 10
_SUREST = 1e-15  # bounds the log loss of a certain, wrong answer


def by_cohort(rows: pl.DataFrame, cohort_index: CohortIndex, model: Model) -> pl.DataFrame:
    """Each row once for `all`, and once for each cohort that it is in."""
    splits = [
        rows.with_columns(pl.Series(COHORT, each)).filter(each > 0)
        for each in cohort_index.place(rows, model)
    ]
    return pl.concat([rows.with_columns(pl.lit(0, pl.Int64).alias(COHORT)), *splits])


def of_class(measure: str, name: str) -> str:
    """The column of one class's measure."""
    return f"{measure}:{name}"


def realised(rows: pl.DataFrame, model: Model) -> pl.DataFrame:
    known, predicted, label = rows.lazy().drop_nulls([PREDICTED, LABEL]), pl.col(PREDICTED), pl.col(LABEL)
    if model.task == "regression":
        gap = predicted - label
        return known.group_by(CELL).agg(mae=gap.abs().mean(), rmse=(gap**2).mean().sqrt()).collect()
    if model.task == "binary":
        return _joined(
            _binary(known, label, model), _auroc(known, label), _miscalibration(known, predicted, label)
        )
    parts = [known.group_by(CELL).agg(accuracy=(predicted == label).mean()), _macro_f1(known)]
    if CONFIDENCE in rows:
        right = (predicted == label).cast(pl.Float64)
        parts.append(_miscalibration(known.drop_nulls(CONFIDENCE), pl.col(CONFIDENCE), right))
    if model.classes:
        truths = [is_label for _, _, is_label in by_class(model)]
        classes = _one_against_the_rest(known, truths, model)
        parts += [_of_probabilities(known, truths, classes, model), _side_by_side(classes, model)]
    return _joined(*parts)


def estimated(rows: pl.DataFrame, model: Model) -> pl.DataFrame:
    """The columns are named `estimated_<measure>`; there are none without a labelled reference."""
    if ESTIMATE not in rows or not model.task:
        return rows.select(CELL).clear()
    known, estimate = rows.lazy().drop_nulls(ESTIMATE), pl.col(ESTIMATE)
    if model.task == "regression":
        table = known.group_by(CELL).agg(mae=estimate.mean(), rmse=pl.col(SQUARED).mean().sqrt()).collect()
    elif model.task == "binary":
        table = _joined(_binary(known, estimate, model), _auroc(known, estimate))
    else:
        parts = [known.group_by(CELL).agg(accuracy=estimate.mean())]
        if model.classes:
            classes = _one_against_the_rest(known, chances_of(model), model)
            parts += [
                classes.group_by(CELL).agg(pl.mean("f1")),
                _of_probabilities(known, chances_of(model), classes, model),
            ]
        table = _joined(*parts)
    return table.rename({name: ESTIMATED + name for name in ESTIMATES[model.task]}, strict=False)


def label_free(rows: pl.DataFrame, model: Model) -> pl.DataFrame:
    def mean(column: str) -> pl.Expr:
        return pl.when(pl.col(column).count() >= model.min_rows).then(pl.col(column).mean())

    means = [mean(name) for name in (UNCERTAINTY, DISAGREEMENT) if name in rows]
    means += [pl.sum(STRAY_LABEL)] if STRAY_LABEL in rows else []
    means += [mean(CHECK + name).alias(f"{INCONSISTENT}:{name}") for name in model.consistency]
    predicted = pl.col(PREDICTED).count() if PREDICTED in rows else pl.len()
    return rows.group_by(CELL).agg(*means, rows=predicted).join(estimated(rows, model), CELL, how="left")


def of_all_rows(rows: pl.DataFrame, model: Model) -> pl.DataFrame:
    """The performance of the whole model, with a row for each window that has any."""
    rows = rows.with_columns(pl.lit(0).alias(COHORT))
    table = rows.group_by(CELL).agg(rows=pl.len(), labels=pl.col(LABEL).count())
    for measure in (realised, estimated):
        table = table.join(measure(rows, model), CELL, how="left")
    return table.sort(WINDOW).drop(COHORT)


def _joined(first: pl.LazyFrame, *others: pl.LazyFrame) -> pl.DataFrame:
    for other in others:
        first = first.join(other, CELL, how="left")
    return first.collect().fill_nan(None)


def _binary(rows: pl.LazyFrame, label: pl.Expr, model: Model) -> pl.LazyFrame:
    assert model.prediction
    predicted = pl.col(PREDICTED)
    positive, bounded = predicted >= model.prediction.threshold, predicted.clip(_SUREST, 1 - _SUREST)
    sums = rows.group_by(CELL).agg(
        accuracy=pl.when(positive).then(label).otherwise(1 - label).mean(),
        log_loss=-(label * bounded.log() + (1 - label) * (1 - bounded).log()).mean(),
        brier=(label * (1 - predicted) ** 2 + (1 - label) * predicted**2).mean(),
        hits=(label * positive).sum(),
        either=(label + positive).sum(),
    )
    return sums.with_columns(f1=2 * pl.col("hits") / pl.col("either")).drop("hits", "either")


def _one_against_the_rest(rows: pl.LazyFrame, truths: list[pl.Expr], model: Model) -> pl.LazyFrame:
    """The measures of each class as a binary task. `truths` has each class's chance of being the label."""
    tasks = pl.concat(
        rows.select(
            *CELL,
            pl.lit(position).alias(_CLASS),
            probability.alias(PREDICTED),
            truth.alias(LABEL),
            chosen=chosen,
        )
        for position, ((probability, chosen, _), truth) in enumerate(
            zip(by_class(model), truths, strict=True)
        )
    )
    label, chosen = pl.col(LABEL), pl.col("chosen")
    hits = (label * chosen).sum()
    table = tasks.group_by(_CLASS_CELL).agg(
        labelled=label.sum(),
        predictions=chosen.sum(),
        precision=hits / chosen.sum(),
        recall=hits / label.sum(),
        f1=2 * hits / (label.sum() + chosen.sum()),
    )
    for more in (
        _auroc(tasks, label, _CLASS_CELL),
        _miscalibration(tasks, pl.col(PREDICTED), label, _CLASS_CELL),
    ):
        table = table.join(more, _CLASS_CELL)
    return table.fill_nan(None).collect().lazy()


def _of_probabilities(
    rows: pl.LazyFrame, truths: list[pl.Expr], classes: pl.LazyFrame, model: Model
) -> pl.LazyFrame:
    """The log loss, the Brier score, and the mean AUROC of the classes that have one."""
    # The sum is taken from the loss of a label that the model has no class for, which is the largest.
    pairs = zip(by_class(model), truths, strict=True)
    gains = (truth * (probability.clip(_SUREST) / _SUREST).log() for (probability, _, _), truth in pairs)
    losses = rows.group_by(CELL).agg(
        log_loss=(-log(_SUREST) - pl.sum_horizontal(gains)).clip(0).mean(),
        brier=multiclass_brier(model, truths).mean(),
    )
    return losses.join(classes.group_by(CELL).agg(pl.mean("auroc")), CELL)


def _side_by_side(classes: pl.LazyFrame, model: Model) -> pl.LazyFrame:
    """Gives each class's measures columns of their own. A measure that rests on few rows is null."""
    rests_on = {"precision": "predictions", "recall": "labelled", "f1": "labelled", "auroc": "labelled"}
    classes = classes.with_columns(
        pl.when(pl.col(rows) >= model.min_rows).then(measure) for measure, rows in rests_on.items()
    )
    return (
        classes.sort(_CLASS)
        .group_by(CELL)
        .agg(
            pl.col(measure).get(position).alias(of_class(measure, name))
            for position, name in enumerate(model.classes)
            for measure in CLASS_MEASURES
        )
    )


def _auroc(rows: pl.LazyFrame, label: pl.Expr, cell: list[str] = CELL) -> pl.LazyFrame:
    """A tie counts half. With one class there is no pair, and 0/0 marks it as undefined."""
    ties = rows.group_by(*cell, PREDICTED).agg(ones=label.sum(), zeros=(1 - label).sum()).sort(PREDICTED)
    ones, zeros = pl.col("ones"), pl.col("zeros")
    return ties.group_by(cell).agg(
        auroc=(ones * (zeros.cum_sum() - zeros / 2)).sum() / (ones.sum() * zeros.sum())
    )


def _miscalibration(
    rows: pl.LazyFrame, stated: pl.Expr, happened: pl.Expr, cell: list[str] = CELL
) -> pl.LazyFrame:
    band = (stated * _CALIBRATION_BINS).floor().clip(0, _CALIBRATION_BINS - 1).alias("band")
    bands = rows.group_by(*cell, band).agg(gap=(happened - stated).sum(), size=pl.len())
    return bands.group_by(cell).agg(calibration_error=pl.col("gap").abs().sum() / pl.col("size").sum())


def _macro_f1(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Over the classes that occur as a label or a prediction. A right row is a hit on both sides."""
    hit = pl.col(PREDICTED) == pl.col(LABEL)
    sides = pl.concat([rows.select(*CELL, name=side, hit=hit) for side in (PREDICTED, LABEL)])
    return sides.group_by(*CELL, "name").agg(pl.col("hit").mean()).group_by(CELL).agg(f1=pl.col("hit").mean())
