"""Reads the labels that are sent apart from their rows."""

from collections import Counter

import polars as pl

from daews.config.durations import WindowSize
from daews.config.schema import Derived, Model
from daews.errors import InputError
from daews.ingest.batch import ID, TIME
from daews.ingest.columns import find_columns, no_such_column, source_columns
from daews.ingest.input_table import InputTable
from daews.ingest.validation import add_missing_columns, validate_rows
from daews.layers.interface import derive_model
from daews.layers.outcome.columns import LABEL, OUTCOME, label_of, value
from daews.layers.outcome.labels.binary import BinaryLabels
from daews.layers.outcome.labels.join import ARRIVED

REFUSALS = ("missing_id", "bad_label")


def inbox_model(parent: Model) -> Derived:
    """How labels are read into the layer's journal. They have no window, so none is late or early."""
    if not (parent.label and parent.id):
        raise InputError(
            f"model {parent.name!r} cannot join labels; give it both `label` and `id` in the config"
        )
    column = parent.label.column
    features = {column: parent.ingested[column]}
    return derive_model(
        parent,
        OUTCOME,
        features,
        id=parent.id,
        timestamp=None,
        cohorts=(),
        version=None,
        window=WindowSize(rows=1),
    )


def label_columns(parent: Model) -> frozenset[str]:
    """The names under which a body may carry the id and the label."""
    return source_columns(inbox_model(parent)) | {"id", "label"}


def usable_labels(parsed: InputTable, parent: Model, binary: BinaryLabels) -> InputTable:
    """The id and the label under the model's names for them, which `id` and `label` may stand for."""
    inbox = inbox_model(parent)
    (column,) = inbox.features
    wanted = {str(parent.id): "id", column: "label"}
    found = find_columns(parsed, [*wanted, *wanted.values()])
    for name, plain in wanted.items():
        if parsed.table.height and not (name in found or plain in found):
            raise InputError(f"the body {no_such_column(name, parsed)}")
    if parsed.table.is_empty():
        return parsed
    table = pl.DataFrame({name: found[name if name in found else plain] for name, plain in wanted.items()})
    # Ids are pseudonymised as those of the rows are: here, and not again by the inbox.
    pseudonymising = inbox.model_copy(update={"sensitive": tuple(parent.hidden & {parent.id})})
    batch = validate_rows(InputTable(table, decimal_mark=parsed.decimal_mark), pseudonymising, 0).batch
    anonymous, unusable = batch[ID].is_null(), batch.select(label_of(parent, binary).is_null()).to_series()
    kind = {"binary": binary.expected, "multiclass": "a class", "regression": "a number"}[str(parent.task)]
    rejected, examples = Counter(parsed.rejected), list(parsed.examples)
    causes = "has no id", f"its label is not {kind}"
    for reason, bad, cause in zip(REFUSALS, (anonymous, unusable & ~anonymous), causes, strict=True):
        if bad.any():
            rejected[reason] += int(bad.sum())
            examples.append(f"row {parsed.row_number(bad.arg_true()[0])}: {cause}")
    clean = batch.filter(~anonymous & ~unusable).select(
        pl.col(ID).alias(str(parent.id)), value(column).alias(column)
    )
    return InputTable(clean, dict(rejected), tuple(examples))


def arrivals(batch: pl.DataFrame, parent: Model, binary: BinaryLabels) -> pl.DataFrame:
    """Turns a batch of labels from the journal into the rows that `LabelJoin` takes."""
    labels = add_missing_columns(batch, inbox_model(parent)).select(
        ID, label_of(parent, binary), pl.col(TIME).alias(ARRIVED)
    )
    return labels.drop_nulls([ID, LABEL])
