"""A log record or span with the attribute `daews.model` is a row, and its attributes are the columns."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from daews.config.schema import Model
from daews.ingest.columns import JOINER, named_columns, source_columns
from daews.ingest.formats.python_records import from_records
from daews.ingest.limits import check_size
from daews.ingest.parsed import Parsed, RejectionReason
from daews.ingest.protocols.otlp_wire import MODEL_ATTRIBUTE, Attributes, Group, OtlpRecord

_TRUNCATED = "the SDK dropped attributes that the model watches; raise OTEL_ATTRIBUTE_COUNT_LIMIT"


@dataclass(frozen=True)
class Export:
    records: dict[str, list[OtlpRecord]]  # by model
    unknown: Counter[str]  # records, by the name that no model has
    misplaced: bool  # only a resource or scope names a model


def sort_records(groups: Sequence[Group], models: Mapping[str, Model]) -> Export:
    """Records inherit the columns that they lack from their scope and resource."""
    by_model: defaultdict[str, list[OtlpRecord]] = defaultdict(list)
    unknown: Counter[str] = Counter()
    columns_of = cache(lambda name: list(named_columns(models[name])))
    inherited_bytes = 0
    for shared, records in groups:
        named: defaultdict[str, list[OtlpRecord]] = defaultdict(list)
        for record in records:
            named[str(record[0].pop(MODEL_ATTRIBUTE))].append(record)
        for name, own in named.items():
            if name not in models:
                unknown[name] += len(own)
                continue
            inherited = {key: shared[key] for key in columns_of(name) if key in shared} if shared else {}
            inherited_bytes += len(own) * sum(map(_spelt_out_bytes, inherited.items()))
            check_size(inherited_bytes, what="what the records inherit from their resource and scope")
            by_model[name] += [(inherited | each[0], *each[1:]) for each in own] if inherited else own
    misplaced = not by_model and any(MODEL_ATTRIBUTE in shared for shared, _ in groups)
    return Export(dict(by_model), unknown, misplaced)


def _spelt_out_bytes(attribute: tuple[str, object]) -> int:
    """About what the attribute would take in each record, if the sender had put it there."""
    key, value = attribute
    return (
        16
        + len(key)
        + (len(value) if isinstance(value, str) else 8 * len(value) if isinstance(value, list) else 0)
    )


def is_unique(records: Sequence[OtlpRecord]) -> bool:
    """Whether equal requests must be retries. Without times or ids, they may be two sets of real rows."""
    return all(time or span for _, time, span, _ in records)


def is_repeatable(records: Sequence[OtlpRecord], model: Model) -> bool:
    """Whether the journal would know these records if their request came again."""
    return is_unique(records) or all(model.id and record[0].get(model.id) for record in records)


def whole_rows(records: Sequence[OtlpRecord], model: Model) -> list[Attributes]:
    """Leaves out truncated records. A row without a timestamp gets its record's, and likewise a span's id."""
    watched, named = model.columns.keys(), named_columns(model).keys()
    whole = [record for record in records if not record[3] or watched <= record[0].keys()]

    def lacking(column: str) -> list[OtlpRecord]:
        """A row with none of the model's columns is to be refused, and so gets nothing."""
        return [each for each in whole if each[0].get(column) is None and not named.isdisjoint(each[0])]

    if model.timestamp and JOINER not in model.timestamp:
        undated = [record for record in lacking(model.timestamp) if 0 < record[1] < 2**63]
        times = np.array([record[1] // 1000 for record in undated], "datetime64[us]")
        for record, text in zip(undated, np.datetime_as_string(times, timezone="UTC").tolist(), strict=True):
            record[0][model.timestamp] = text
    if model.id:
        for row, _, span, _ in lacking(model.id):
            row[model.id] = span or None
    return [record[0] for record in whole]


def parse_records(records: Sequence[OtlpRecord], model: Model) -> Parsed:
    rows = whole_rows(records, model)
    parsed = from_records(rows, source_columns(model))
    if truncated := len(records) - len(rows):
        return replace(parsed, rejected={RejectionReason.TRUNCATED.value: truncated}, examples=(_TRUNCATED,))
    return parsed
