"""Makes a model's batch of a table. A bad row is rejected, while a bad value is only marked with a flaw."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Bools, Ints
from daews.config.durations import SECOND
from daews.config.grounding import ANSWERED
from daews.config.nearest import listing
from daews.config.schema import LIKELIEST_CLASS, Feature, Model, descriptors_of
from daews.ingest.batch import (
    DEVICE,
    DTYPES,
    ID,
    NO_COHORT,
    TIME,
    VERSION,
    Flaw,
    cohort_column,
    flaw_column,
    value_column,
)
from daews.ingest.columns import model_columns, named_columns
from daews.ingest.input_table import MAX_EXAMPLES, NESTED, DecimalMark, InputTable, RejectionReason
from daews.ingest.limits import MAX_TEXT_BYTES
from daews.ingest.values.answers import answered
from daews.ingest.values.categories import as_text, has_nested, normalise_categories
from daews.ingest.values.embeddings import read_vectors
from daews.ingest.values.numbers import find_flaws, read_numbers
from daews.ingest.values.probabilities import flaws_of_rows, likeliest_class
from daews.ingest.values.sensitive import key_of_words, pseudonymise
from daews.ingest.values.texts import describe_texts
from daews.ingest.values.timestamps import UNREAD, read_times

NO_VALUE = "(missing)"  # The cohort of rows that have no usable value for a split.

Columns = dict[str, pl.Series]
_Features = dict[str, tuple[pl.Series, pl.Series]]  # It has each feature's values and flaws.


@dataclass(frozen=True)
class ValidatedRows:
    """The batch of the accepted rows, with counts and examples of the rejected ones."""

    batch: pl.DataFrame
    rejected: dict[str, int]  # The counts by reason include the lines that the reader rejected.
    examples: list[str]
    kept: Bools  # Which of the table's rows the batch has.


@dataclass(frozen=True)
class _Rejection:
    """The rows that are rejected for one reason."""

    reason: RejectionReason
    rows: Bools
    cause: str
    values: pl.Series | None = None  # A message quotes the row's value before the cause.


def validate_rows(parsed: InputTable, model: Model, arrival: int | None) -> ValidatedRows:
    """Validates the table. `arrival` is when live rows came in, in microseconds, and is None for a file."""
    height = parsed.table.height
    named = named_columns(model)
    columns = model_columns(parsed, model)
    times, rejections = _event_times(parsed, columns, model, arrival)
    if not columns:
        cause = (
            f"has none of the model's columns ({listing(named, 5)}); the config names a nested field as a.b"
        )
        rejections = [_Rejection(RejectionReason.UNKNOWN_COLUMNS, np.ones(height, bool), cause)]
    elif parsed.table.estimated_size() > MAX_TEXT_BYTES:
        rejections += _too_long(columns, named)
    if model.grounding:
        columns[ANSWERED] = answered(columns, model.grounding, height)
    features = _other_features(columns, model, parsed) | _numeric_features(columns, model, parsed)
    features |= _text_features(columns, model, height)
    feature_columns = [column for name in model.ingested for column in features[name]]
    batch = (
        pl.Series(TIME, times).to_frame().hstack([*_key_columns(columns, model, parsed), *feature_columns])
    )
    batch = pseudonymise(batch, model, parsed.pseudonymised)
    rejected = Counter(parsed.rejected)
    examples = list(parsed.examples)
    kept = np.ones(height, bool)
    for rejection in rejections:
        if count := int(np.count_nonzero(rejection.rows & kept)):  # A row counts under its first reason only.
            rejected[rejection.reason.value] += count
            examples += _examples(rejection, parsed)
            kept &= ~rejection.rows
    return ValidatedRows(batch if kept.all() else batch.filter(kept), dict(rejected), examples, kept)


def _too_long(columns: Columns, named: dict[str, str]) -> Iterator[_Rejection]:
    for name, column in columns.items():
        is_limited = named[name] != "grounding" and column.dtype == pl.String
        if is_limited and column.estimated_size() > MAX_TEXT_BYTES:
            rows = (column.str.len_bytes() > MAX_TEXT_BYTES).fill_null(False).to_numpy()
            cause = f"its value of {name!r} is longer than the limit of {MAX_TEXT_BYTES >> 20} MiB"
            yield _Rejection(RejectionReason.TOO_LONG, rows, cause)


def _examples(rejection: _Rejection, parsed: InputTable) -> Iterator[str]:
    for index in np.flatnonzero(rejection.rows)[: MAX_EXAMPLES // 2].tolist():
        value = "" if rejection.values is None else as_text(rejection.values.slice(index, 1))[0]
        if not value:
            shown = ""
        elif value.startswith(NESTED):
            shown = "a list or object "
        else:
            shown = f"{value[:40]!r} "
        yield f"row {parsed.row_number(index)}: {shown}{rejection.cause}"


def _event_times(
    parsed: InputTable, columns: Columns, model: Model, arrival: int | None
) -> tuple[Ints, list[_Rejection]]:
    """Returns each row's time. A live row without one gets `arrival`, and a file's row is rejected."""
    height = parsed.table.height
    name = model.timestamp
    undated_time = (arrival or 0) if parsed.arrivals is None else parsed.arrivals
    if name is None:
        if arrival is None:
            return np.arange(height) * SECOND, []
        return np.full(height, undated_time), []
    missing = f"has no value for the timestamp {name!r}"
    if name not in columns:
        undated = _Rejection(RejectionReason.MISSING_TIMESTAMP, np.full(height, arrival is None), missing)
        return np.full(height, undated_time), [undated]
    times = read_times(columns[name], model.timezone, model.timestamp_format, parsed.is_csv)
    unread = times.micros == UNREAD
    if not unread.any():
        return times.micros, []
    fix = (
        f"it does not fit timestamp_format {model.timestamp_format!r}"
        if model.timestamp_format
        else "use ISO 8601 or an epoch, from 1700 to 2199, or set `timestamp_format`"
    )
    reason = RejectionReason.AMBIGUOUS_TIMESTAMP if times.ambiguity else RejectionReason.BAD_TIMESTAMP
    cause = f"in {name!r} " + (times.ambiguity or f"is not a time; {fix}")
    return np.where(times.absent, undated_time, times.micros), [
        _Rejection(reason, unread & ~times.absent, cause, columns[name]),
        _Rejection(RejectionReason.MISSING_TIMESTAMP, times.absent & (arrival is None), missing),
    ]


def _key_columns(columns: Columns, model: Model, parsed: InputTable) -> Iterator[pl.Series]:
    """Yields the batch's columns for the id, the device, the version and the cohorts."""

    def key(name: str, keep_zero: bool = False) -> pl.Series:
        if name not in columns:
            return pl.Series(dtype=pl.String).clear(parsed.table.height)
        text = normalise_categories(columns[name], parsed.decimal_mark, keep_zero=keep_zero)
        return text.replace(NESTED, None) if has_nested(text, columns[name]) else text

    for alias, name in ((ID, model.id), (DEVICE, model.device)):
        if name:
            yield key(name).alias(alias)
    if model.version:
        yield key(model.version, keep_zero=True).alias(VERSION)
    for name in model.cohorts:
        values = key(name, keep_zero=True).alias(cohort_column(name))
        yield values.fill_null(NO_VALUE) if values.has_nulls() else values


def _numeric_features(columns: Columns, model: Model, parsed: InputTable) -> _Features:
    """Reads the numeric columns, and takes the likeliest class if rows have only probabilities."""
    features = {
        name: feature
        for name, feature in model.ingested.items()
        if feature.type == "numeric" and name not in model.descriptors
    }
    values = np.zeros((len(features), parsed.table.height))
    for index, (name, feature) in enumerate(features.items()):
        if name in columns:
            markers = [marker for marker in feature.missing if isinstance(marker, str)]
            values[index] = read_numbers(columns[name], parsed.decimal_mark, markers)
    flaws = find_flaws(values, list(features.values()))
    flaws[[name not in columns for name in features]] = Flaw.ABSENT
    result = {}
    if (prediction := model.prediction) and prediction.classes:
        of_classes = [list(features).index(name) for name in prediction.class_columns]
        flaws[of_classes] = of_rows = flaws_of_rows(values[of_classes], flaws[of_classes])
        if prediction.column == LIKELIEST_CLASS:
            likeliest = likeliest_class(values[of_classes], prediction)
            result[LIKELIEST_CLASS] = (
                likeliest.set(pl.Series(of_rows != Flaw.NONE), None).alias(value_column(LIKELIEST_CLASS)),
                pl.Series(flaw_column(LIKELIEST_CLASS), _flaws_of_computed(of_rows)),
            )
    has_flaws = np.logical_or.reduce(flaws, axis=1)
    no_flaws = pl.Series(np.zeros(parsed.table.height, np.uint8))
    for index, name in enumerate(features):
        if has_flaws[index] or name not in columns:
            usable = np.where(flaws[index] == Flaw.NONE, values[index], np.nan)
            value_series = pl.Series(usable, nan_to_null=True)
            flaw_series = pl.Series(flaws[index])
        else:  # Making a Series costs more than checking a thousand values, so existing ones are reused.
            is_float = isinstance(columns[name].dtype, pl.Float64)
            value_series = columns[name] if is_float else pl.Series(values[index])
            flaw_series = no_flaws
        result[name] = value_series.alias(value_column(name)), flaw_series.alias(flaw_column(name))
    return result


def _flaws_of_computed(source_flaws: Ints) -> Ints:
    """A flaw counts in the column that rows carry, and not again in one that daews computes from it."""
    return np.where(source_flaws == Flaw.NONE, source_flaws, np.uint8(Flaw.UNREAD))


def _other_features(columns: Columns, model: Model, parsed: InputTable) -> _Features:
    watched = {}
    height = parsed.table.height
    for name, feature in model.ingested.items():
        if feature.type in ("numeric", "text") or name == LIKELIEST_CLASS or name in model.descriptors:
            continue
        flaws: Ints
        if name not in columns:
            values = pl.Series(dtype=DTYPES[feature.type]).clear(height)
            flaws = np.full(height, Flaw.ABSENT, np.uint8)
        elif feature.type == "embedding":
            values, flaws = read_vectors(columns[name])
        else:
            values, flaws = _read_categories(columns[name], feature, parsed.decimal_mark)
        watched[name] = values.alias(value_column(name)), pl.Series(flaw_column(name), flaws)
    return watched


def _text_features(columns: Columns, model: Model, height: int) -> _Features:
    watched = {}
    for name in model.texts:
        column = columns.get(name, pl.Series(dtype=pl.String).clear(height))
        texts = describe_texts(column, model.features[name], key_of_words(model, name))
        flaws = texts.flaws if name in columns else np.full(height, Flaw.ABSENT, np.uint8)
        watched[name] = texts.words.alias(value_column(name)), pl.Series(flaw_column(name), flaws)
        unread = _flaws_of_computed(flaws)
        for descriptor, values in zip(descriptors_of(name), (texts.lengths, texts.scripts), strict=True):
            watched[descriptor] = (
                values.alias(value_column(descriptor)),
                pl.Series(flaw_column(descriptor), unread),
            )
    return watched


def _read_categories(column: pl.Series, feature: Feature, mark: DecimalMark | None) -> tuple[pl.Series, Ints]:
    values = normalise_categories(column, mark)
    flaws = np.zeros(len(values), np.uint8)
    if values.has_nulls():
        flaws[values.is_null().to_numpy()] = Flaw.MISSING
    if feature.missing:
        markers = normalise_categories(pl.Series([str(marker) for marker in feature.missing]))
        flaws[values.is_in(markers.to_list()).fill_null(False).to_numpy()] = Flaw.MISSING
    if has_nested(values, column):
        flaws[values.eq_missing(NESTED).to_numpy()] = Flaw.TYPE
    if flaws.any():
        values = values.set(pl.Series(flaws != Flaw.NONE), None)
    return values, flaws


def add_missing_columns(batch: pl.DataFrame, model: Model) -> pl.DataFrame:
    """Adds the columns that the model has now to a batch from before a change of config."""
    keys = {ID: model.id, DEVICE: model.device, VERSION: model.version}
    wanted = {key: pl.lit(None, pl.String) for key, name in keys.items() if name}
    for name in model.cohorts:
        wanted[cohort_column(name)] = pl.lit(NO_VALUE if name == model.version else NO_COHORT)
    schema = batch.schema
    added = {name: value for name, value in wanted.items() if name not in schema}
    for name, feature in model.ingested.items():
        dtype = DTYPES[feature.type]
        if schema.get(value_column(name)) != dtype:
            added[value_column(name)] = pl.lit(None, dtype)
            added[flaw_column(name)] = pl.lit(Flaw.UNREAD.value, pl.UInt8)
    return batch.with_columns(**added) if added else batch
