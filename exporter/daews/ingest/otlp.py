"""A log record or span with the attribute `daews.model` is a row, and its attributes are the columns."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from daews.config.schema import Model
from daews.ingest.columns import find_columns, named_columns
from daews.ingest.otlp_wire import MODEL_ATTRIBUTE, Group, Record
from daews.ingest.parsed import Parsed, Reason
from daews.ingest.records import from_records
from daews.ingest.spelling import as_text

_TRUNCATED = "the SDK dropped attributes that the model watches; raise OTEL_ATTRIBUTE_COUNT_LIMIT"


@dataclass(frozen=True)
class Export:
    records: dict[str, list[Record]]  # by model
    unknown: Counter[str]  # records, by the name that no model has
    misplaced: bool  # only a resource or scope names a model


def sort_records(groups: Sequence[Group], models: Mapping[str, Model]) -> Export:
    """Records inherit the columns that they lack from their scope and resource."""
    by_model: defaultdict[str, list[Record]] = defaultdict(list)
    unknown: Counter[str] = Counter()
    for shared, records in groups:
        named: defaultdict[str, list[Record]] = defaultdict(list)
        for record in records:
            named[str(record[0].pop(MODEL_ATTRIBUTE))].append(record)
        for name, own in named.items():
            if name not in models:
                unknown[name] += len(own)
                continue
            inherited = {key: shared[key] for key in shared.keys() & named_columns(models[name]).keys()}
            by_model[name] += [(inherited | each[0], *each[1:]) for each in own] if inherited else own
    misplaced = not by_model and any(MODEL_ATTRIBUTE in shared for shared, _ in groups)
    return Export(dict(by_model), unknown, misplaced)


def is_unique(records: Sequence[Record]) -> bool:
    """Whether equal requests must be retries. Without times or ids, they may be two sets of real rows."""
    return all(time or span for _, time, span, _ in records)


def parse_records(records: Sequence[Record], model: Model) -> Parsed:
    """A row without a timestamp gets its record's time, and one without an id its span's."""
    watched = model.columns.keys()
    whole = [record for record in records if not record[3] or watched <= record[0].keys()]
    parsed = from_records([record[0] for record in whole])
    if find_columns(parsed, named_columns(model)):  # or else the rows are to be refused
        if model.timestamp and _has_gaps(parsed, model.timestamp):
            nanos = pl.Series([record[1] or None for record in whole], dtype=pl.Int64, strict=False)
            parsed = _filled(parsed, model.timestamp, nanos.cast(pl.Datetime("ns", "UTC")))
        if model.id and _has_gaps(parsed, model.id):
            spans = pl.Series([record[2] or None for record in whole], dtype=pl.String)
            parsed = _filled(parsed, model.id, spans)
    if truncated := len(records) - len(whole):
        return replace(parsed, rejected={Reason.TRUNCATED.value: truncated}, examples=(_TRUNCATED,))
    return parsed


def _has_gaps(parsed: Parsed, name: str) -> bool:
    column = find_columns(parsed, [name]).get(name)
    return column is None or column.has_nulls()


def _filled(parsed: Parsed, name: str, fallback: pl.Series) -> Parsed:
    if (own := find_columns(parsed, [name]).get(name)) is not None:
        fallback = as_text(own).zip_with(own.is_not_null(), as_text(fallback))
    return replace(parsed, table=parsed.table.with_columns(fallback.alias(name)))
