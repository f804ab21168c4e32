"""A parsed table becomes a model's batch. A bad row is refused; a bad value is only marked."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Bools, Ints
from daews.config.durations import SECOND
from daews.config.grounding import ANSWERED
from daews.config.nearest import listing
from daews.config.schema import Feature, Model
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
from daews.ingest.columns import find_columns, named_columns
from daews.ingest.limits import MAX_TEXT_BYTES
from daews.ingest.parsed import MAX_EXAMPLES, NESTED, DecimalMark, Parsed, RejectionReason
from daews.ingest.values.answers import answered
from daews.ingest.values.categories import as_text, has_nested, spell
from daews.ingest.values.embeddings import read_vectors
from daews.ingest.values.numbers import judge_numbers, read_numbers
from daews.ingest.values.sensitive import veiled
from daews.ingest.values.timestamps import UNREAD, read_times

NO_VALUE = "(missing)"  # the cohort of rows that have no usable value for a split

Columns = dict[str, pl.Series]


@dataclass(frozen=True)
class Conformed:
    batch: pl.DataFrame
    rejected: dict[str, int]  # includes what the parser refused
    examples: list[str]


@dataclass(frozen=True)
class _Refusal:
    reason: RejectionReason
    rows: Bools
    cause: str
    values: pl.Series | None = None  # shown before the cause


def conform(parsed: Parsed, model: Model, arrival: int | None) -> Conformed:
    """`arrival` is the time in microseconds at which live rows came in, and None for a file."""
    height = parsed.table.height
    named = named_columns(model)
    columns = find_columns(parsed, named)
    times, refusals = _event_times(parsed, columns, model, arrival)
    if not columns:
        cause = f"has none of the model's columns ({listing(named, 5)}); rows must be flat, with those keys"
        refusals = [_Refusal(RejectionReason.UNKNOWN_COLUMNS, np.ones(height, bool), cause)]
    elif parsed.table.estimated_size() > MAX_TEXT_BYTES:
        refusals += _too_long(columns, named)
    if model.grounding:
        columns[ANSWERED] = answered(columns, model.grounding, height)
    watched = _numeric(columns, model, parsed) | _others(columns, model, parsed)
    pairs = (column for name in model.ingested for column in watched[name])
    batch = pl.Series(TIME, times).to_frame().hstack([*_keys(columns, model, parsed), *pairs])
    batch = veiled(batch, model, parsed.veiled)
    rejected = Counter(parsed.rejected)
    examples = list(parsed.examples)
    kept = np.ones(height, bool)
    for refusal in refusals:
        if count := int(np.count_nonzero(refusal.rows & kept)):  # a row is refused for its first reason
            rejected[refusal.reason.value] += count
            examples += _examples(refusal, parsed)
            kept &= ~refusal.rows
    return Conformed(batch if kept.all() else batch.filter(kept), dict(rejected), examples)


def _too_long(columns: Columns, named: dict[str, str]) -> Iterator[_Refusal]:
    for name, column in columns.items():
        is_bound = named[name] != "grounding" and column.estimated_size() > MAX_TEXT_BYTES
        if is_bound and column.dtype == pl.String:
            rows = (column.str.len_bytes() > MAX_TEXT_BYTES).fill_null(False).to_numpy()
            cause = f"its value of {name!r} is longer than the limit of {MAX_TEXT_BYTES >> 20} MiB"
            yield _Refusal(RejectionReason.TOO_LONG, rows, cause)


def _examples(refusal: _Refusal, parsed: Parsed) -> Iterator[str]:
    for index in np.flatnonzero(refusal.rows)[: MAX_EXAMPLES // 2].tolist():
        value = "" if refusal.values is None else as_text(refusal.values.slice(index, 1))[0]
        shown = (
            "a list or object " if value and value.startswith(NESTED) else f"{value[:40]!r} " if value else ""
        )
        yield f"row {parsed.row_number(index)}: {shown}{refusal.cause}"


def _event_times(
    parsed: Parsed, columns: Columns, model: Model, arrival: int | None
) -> tuple[Ints, list[_Refusal]]:
    height, name = parsed.table.height, model.timestamp
    if name is None:
        return np.arange(height) * SECOND if arrival is None else np.full(height, arrival), []
    missing = f"has no value for the timestamp {name!r}"
    if name not in columns:
        untimed = _Refusal(RejectionReason.MISSING_TIMESTAMP, np.full(height, arrival is None), missing)
        return np.full(height, arrival or 0), [untimed]
    times = read_times(columns[name], model.timezone, model.timestamp_format, parsed.is_csv)
    unread = times.micros == UNREAD
    if not unread.any():
        return times.micros, []
    fix = (
        f"it does not fit timestamp_format {model.timestamp_format!r}"
        if model.timestamp_format
        else "use ISO 8601 or an epoch, from 1900 to 2199, or set `timestamp_format`"
    )
    reason = RejectionReason.AMBIGUOUS_TIMESTAMP if times.ambiguity else RejectionReason.BAD_TIMESTAMP
    cause = f"in {name!r} " + (times.ambiguity or f"is not a time; {fix}")
    return np.where(times.absent, arrival or 0, times.micros), [
        _Refusal(reason, unread & ~times.absent, cause, columns[name]),
        _Refusal(RejectionReason.MISSING_TIMESTAMP, times.absent & (arrival is None), missing),
    ]


def _nulls(height: int) -> pl.Series:
    return pl.Series(dtype=pl.String).clear(height)


def _keys(columns: Columns, model: Model, parsed: Parsed) -> Iterator[pl.Series]:
    """The id, the device, the version and the cohorts."""

    def key(name: str, keep_zero: bool = False) -> pl.Series:
        if name not in columns:
            return _nulls(parsed.table.height)
        text = spell(columns[name], parsed.decimal_mark, keep_zero=keep_zero)
        return text.replace(NESTED, None) if has_nested(text, columns[name]) else text

    for alias, name in ((ID, model.id), (DEVICE, model.device)):
        if name:
            yield key(name).alias(alias)
    if model.version:
        yield key(model.version, keep_zero=True).alias(VERSION)
    for name in model.cohorts:
        values = key(name, keep_zero=True).alias(cohort_column(name))
        yield values.fill_null(NO_VALUE) if values.has_nulls() else values


def _numeric(columns: Columns, model: Model, parsed: Parsed) -> dict[str, tuple[pl.Series, pl.Series]]:
    features = {name: feature for name, feature in model.ingested.items() if feature.type == "numeric"}
    values = np.empty((len(features), parsed.table.height))
    for index, (name, feature) in enumerate(features.items()):
        markers = [marker for marker in feature.missing if isinstance(marker, str)]
        values[index] = (
            read_numbers(columns[name], parsed.decimal_mark, markers) if name in columns else np.nan
        )
    flaws = judge_numbers(values, list(features.values()))
    # Making a Series costs more than judging a thousand values, so a flawless column makes none.
    flawless = pl.Series(np.zeros(parsed.table.height, np.uint8))
    watched = {}
    for name, numbers, own, is_flawed in zip(
        features, values, flaws, np.logical_or.reduce(flaws, axis=1), strict=True
    ):
        column, marks = columns.get(name), flawless
        if is_flawed:
            marks = pl.Series(own if name in columns else np.full_like(own, Flaw.ABSENT))
            column = pl.Series(np.where(own, np.nan, numbers), nan_to_null=True)
        elif column is None or not isinstance(column.dtype, pl.Float64):
            column = pl.Series(numbers)
        watched[name] = column.alias(value_column(name)), marks.alias(flaw_column(name))
    return watched


def _others(columns: Columns, model: Model, parsed: Parsed) -> dict[str, tuple[pl.Series, pl.Series]]:
    watched = {}
    height = parsed.table.height
    for name, feature in model.ingested.items():
        if feature.type == "numeric":
            continue
        flaws: Ints
        if name not in columns:
            values, flaws = (
                pl.Series(dtype=DTYPES[feature.type]).clear(height),
                np.full(height, Flaw.ABSENT, np.uint8),
            )
        elif feature.type == "embedding":
            values, flaws = read_vectors(columns[name])
        else:
            values, flaws = _categories(columns[name], feature, parsed.decimal_mark)
        watched[name] = values.alias(value_column(name)), pl.Series(flaw_column(name), flaws)
    return watched


def _categories(column: pl.Series, feature: Feature, mark: DecimalMark | None) -> tuple[pl.Series, Ints]:
    values = spell(column, mark)
    flaws = np.zeros(len(values), np.uint8)
    if values.has_nulls():
        flaws[values.is_null().to_numpy()] = Flaw.MISSING
    if feature.missing:
        markers = spell(pl.Series([str(marker) for marker in feature.missing]))
        flaws[values.is_in(markers.to_list()).fill_null(False).to_numpy()] = Flaw.MISSING
    if has_nested(values, column):
        flaws[values.eq_missing(NESTED).to_numpy()] = Flaw.TYPE
    return values.set(pl.Series(flaws != Flaw.NONE), None) if flaws.any() else values, flaws


def complete(batch: pl.DataFrame, model: Model) -> pl.DataFrame:
    """A batch from before a change of config, with the columns that the model has now."""
    wanted = {ID: pl.lit(None, pl.String)} if model.id else {}
    wanted |= {DEVICE: pl.lit(None, pl.String)} if model.device else {}
    wanted |= {VERSION: pl.lit(None, pl.String)} if model.version else {}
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
