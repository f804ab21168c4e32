"""A log record or span with the attribute `daews.model` is a row, and its attributes are the columns."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from daews.config.schema import Model
from daews.ingest.columns import JOINER, named_columns
from daews.ingest.otlp_wire import MODEL_ATTRIBUTE, Attributes, Group, Record
from daews.ingest.parsed import Parsed, Reason
from daews.ingest.records import from_records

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
            inherited = {key: shared[key] for key in named_columns(models[name]) if key in shared}
            by_model[name] += [(inherited | each[0], *each[1:]) for each in own] if inherited else own
    misplaced = not by_model and any(MODEL_ATTRIBUTE in shared for shared, _ in groups)
    return Export(dict(by_model), unknown, misplaced)


def is_unique(records: Sequence[Record]) -> bool:
    """Whether equal requests must be retries. Without times or ids, they may be two sets of real rows."""
    return all(time or span for _, time, span, _ in records)


def whole_rows(records: Sequence[Record], model: Model) -> list[Attributes]:
    """Leaves out truncated records. A row without a timestamp gets its record's, and likewise a span's id."""
    watched, named = model.columns.keys(), named_columns(model).keys()
    whole = [record for record in records if not record[3] or watched <= record[0].keys()]

    def lacking(column: str) -> list[Record]:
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


def parse_records(records: Sequence[Record], model: Model) -> Parsed:
    rows = whole_rows(records, model)
    if truncated := len(records) - len(rows):
        return replace(
            from_records(rows), rejected={Reason.TRUNCATED.value: truncated}, examples=(_TRUNCATED,)
        )
    return from_records(rows)
